"""The training run that both algorithms share: budget, evaluation, checkpoints and resume."""

import dataclasses
import math
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ludo_agents.arena.entrants import entrant_of
from ludo_agents.arena.match import play_match
from ludo_agents.display.showing import save_figure, shortened
from ludo_agents.loading.registry import from_model
from ludo_agents.models.model_file import Model
from ludo_env.compiled.threads import available_cores
from ludo_env.errors import LudoError, located, require
from ludo_env.files.imports import STAND_INS
from ludo_env.files.storage import PathLike, derived_file
from ludo_training.algorithms import ALGORITHMS
from ludo_training.config import Config
from ludo_training.interrupts import deferred_interrupt
from ludo_training.learner import DivergedError, Learner
from ludo_training.runs import curve
from ludo_training.runs.folder import History, RunFolder
from ludo_training.runs.scalar_log import ScalarLog

Callback = Callable[[dict[str, float]], object]
"""Told the figures of each round of learning and of each evaluation."""

Report = Callable[[float, str], None]
"""Told the share of the budget that is spent, and a line of status."""

_LOG_EVERY_SECONDS = 1.0


def run_to_budget(
    config: Config,
    out: PathLike,
    resume: bool = False,
    report: Report | None = None,
    callback: Callback | None = None,
) -> History:
    """Train into a new run folder or, with `resume`, carry on there to `config`'s budget.

    Ctrl-C saves the run and then raises KeyboardInterrupt.
    """
    for module in ("torch", "tensorboard", "matplotlib"):
        if find_spec(module) is None:
            require(module, "train")
    folder = RunFolder(out)
    with folder.claimed(resume=resume), _out_of_memory_explained():
        config = config.pinned(first_release=resume and folder.is_from_first_release)
        config = _resolved(config, folder.read_config() if resume else None)
        saved = folder.read_checkpoint()
        folder.write_config(config)  # Before the slow imports, so that even a kill now resumes.
        try:
            run = _Run(config, folder, saved, report, callback)
        except LudoError:
            if not resume:
                folder.forget()
            raise
        with closing(run.learner):
            run.finish()
            return run.history


@contextmanager
def _out_of_memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:  # torch raises the second.
        signs = ("allocate memory", "out of memory", "bad_alloc", "can't start new thread")
        if not (isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)):
            raise
        raise LudoError(
            "out of memory: lower batch_size, the number of games or the layers' widths"
        ) from error


def _resolved(config: Config, earlier: Config | None) -> Config:
    if config.seed is None:
        seed = earlier.seed if earlier else secrets.randbelow(2**31)
        config = dataclasses.replace(config, seed=seed)
    if config.minutes is None and config.steps is None:
        config = dataclasses.replace(config, minutes=2.0 if config.rules.players == 2 else 5.0)
    for name in ("algo", "rules", "seed", "opponent", config.algo) if earlier else ():
        if _on_any_machine(getattr(config, name)) != _on_any_machine(getattr(earlier, name)):
            raise LudoError(f"a run cannot resume with a change to its {name} settings")
    return config


def _on_any_machine(settings: Any) -> Any:
    return dataclasses.replace(settings, device="cpu") if hasattr(settings, "device") else settings


def starting_point(name: str) -> tuple[Model, Model | None]:
    """The model that `init_from` names, with its run's checkpoint if that is there and sound."""
    if stand_in := STAND_INS.get(f"init_from {name}"):
        return stand_in
    path = Path(name).expanduser()
    if not path.is_dir():
        return Model.load(path), None
    try:
        checkpoint = Model.load(RunFolder(path).checkpoint_file)
    except LudoError:
        checkpoint = None
    return Model.load(RunFolder(path).best_model), checkpoint


def title_of(config: Config) -> tuple[str, str]:
    """Of a learning curve: the run, and whom it was measured against."""
    size = "two teams" if config.rules.teams else f"{config.rules.players} players"
    rival = config.measured_against
    return f"{config.algo.upper()}, {size}", "Hard" if rival == "hard" else shortened(rival, 30)


class _Run:
    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        saved: tuple[Model, History] | None,
        report: Report | None,
        callback: Callback | None,
    ) -> None:
        self._config, self._folder = config, folder
        self._report = report or (lambda fraction, status: None)
        self._callback = callback or (lambda figures: None)
        with located("opponent"):
            self._opponent = entrant_of(config.measured_against, trust_code=config.trust_code)
        algorithm = ALGORITHMS[config.algo]
        self.learner: Learner = algorithm.new_learner(config, config.workers or available_cores())
        self.history = saved[1] if saved else History()
        if saved:
            try:
                self.learner.restore(saved[0])
            except (LookupError, RuntimeError, ValueError) as error:
                cause = error if isinstance(error, LudoError) else "it does not fit the config"
                raise folder.unusable(f"{folder.checkpoint_file}: {cause}") from error
        elif config.init_from:
            with located("init_from"):
                model, checkpoint = starting_point(config.init_from)
                if model.kind != algorithm.model_kind:
                    raise LudoError(
                        f"it holds a {model.kind}, and {config.algo} needs a {algorithm.model_kind}"
                    )
                self.learner.start_from(model, checkpoint)
        if not self.history.curve:
            self._measure(self.learner.export(), games=12)  # So that a misfit leaves no run behind.
        self._log = ScalarLog(folder.tensorboard, self.history.steps)

    @property
    def _progress(self) -> float:
        if self._config.minutes is not None:
            return min(self.history.seconds / (60 * self._config.minutes), 1.0)
        return min(self.history.steps / (self._config.steps or 1), 1.0)

    def finish(self) -> None:
        history = self.history
        try:
            if not history.curve:
                self._evaluate()
            self._spend_budget()
            if history.curve[-1].steps != history.steps:
                self._evaluate()
            self._write_curve()
        except KeyboardInterrupt:
            self._save()
            raise
        except DivergedError as error:
            raise DivergedError(
                f"training diverged after {history.steps:,} steps: {error}. {self._folder.path} "
                "keeps its last good checkpoint and models; try a lower learning_rate"
            ) from None

    def _spend_budget(self) -> None:
        config, history = self._config, self.history
        origin = time.monotonic() - history.seconds
        logged = saved = history.seconds
        _, rival = title_of(config)
        evaluated = int(self._progress * config.evaluations)
        while self._progress < 1:
            with deferred_interrupt() as interrupted:
                figures = self.learner.learn(self._progress, interrupted)
                history.steps, history.seconds = self.learner.steps, time.monotonic() - origin
            if not all(map(math.isfinite, figures.values())):
                raise DivergedError("its loss is no longer finite")
            self._tell(figures)
            if history.seconds - logged >= _LOG_EVERY_SECONDS:
                logged = history.seconds
                self._log.write(history.steps, figures)
            if int(self._progress * config.evaluations) > evaluated:
                evaluated, saved = int(self._progress * config.evaluations), history.seconds
                self._evaluate()
            elif history.seconds - saved >= config.checkpoint_seconds:
                saved = history.seconds
                self._save()
            status = f"{history.steps:,} steps, {history.curve[-1].win_rate:.1%} against {rival}"
            self._report(self._progress, status)

    def _tell(self, figures: Mapping[str, float]) -> None:
        self._callback({"steps": self.history.steps, "seconds": self.history.seconds, **figures})

    def _sound_model(self) -> Model:
        model = self.learner.export()
        if not all(np.isfinite(tensor).all() for tensor in model.tensors.values()):
            raise DivergedError("its weights are no longer finite")
        return model

    def _measure(self, model: Model, games: int) -> Any:
        config, agent = self._config, from_model(model, "learner", trust_code=True)
        return play_match(
            entrant_of(agent),
            self._opponent,
            config.rules,
            games,
            config.seed or 0,
            config.workers,
            purpose="training",
        )

    def _evaluate(self) -> None:
        history, model = self.history, self._sound_model()
        result = self._measure(model, self._config.evaluation_games)
        point = curve.Point(
            history.steps, history.seconds, result.games, result.win_rate, *result.ci95
        )
        # Learning mostly improves, so a later model wins unless it is clearly below the peak.
        if all(point.high >= earlier.win_rate for earlier in history.curve):
            model.save(self._folder.best_model)
        history.curve.append(point)
        self._save()
        name = "hard" if self._config.measured_against == "hard" else "opponent"
        self._log.write(history.steps, {f"eval/win_rate_against_{name}": point.win_rate})
        self._write_curve()
        self._tell(
            {"eval/win_rate": point.win_rate, "eval/low": point.low, "eval/high": point.high}
        )

    def _save(self) -> None:
        with deferred_interrupt():
            self._folder.write_checkpoint(
                self._sound_model(), self.learner.checkpoint(), self.history
            )

    def _write_curve(self) -> None:
        points, config = self.history.curve, self._config
        with derived_file():
            curve.write_table(points, self._folder.curve_table)
        with derived_file():
            save_figure(
                curve.draw(points, config.rules.par, *title_of(config)), self._folder.curve_picture
            )
