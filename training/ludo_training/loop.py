"""The training run that both algorithms share: budget, evaluation, checkpoints and resume."""

import dataclasses
import secrets
import time
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec

import ludo_agents
from ludo_agents.arena.match import play_match
from ludo_agents.registry import from_model
from ludo_env.core.threads import available_cores
from ludo_env.errors import LudoError, require
from ludo_env.files.storage import PathLike
from ludo_training.algorithms import ALGORITHMS
from ludo_training.config import Config
from ludo_training.interrupts import deferred_interrupt
from ludo_training.learner import Learner
from ludo_training.runs import curve
from ludo_training.runs.folder import History, RunFolder
from ludo_training.runs.scalar_log import ScalarLog

Report = Callable[[float, str], None]
"""Told the share of the budget that is spent, and a line of status."""

_LOG_EVERY_SECONDS = 1.0


def train(
    config: Config, out: PathLike, resume: bool = False, report: Report | None = None
) -> History:
    """Train into a new run folder or, with `resume`, carry on there to `config`'s budget.

    Ctrl-C saves the run and then raises KeyboardInterrupt.
    """
    for module in ("torch", "sb3_contrib", "tensorboard", "matplotlib"):
        if find_spec(module) is None:
            require(module, "train")
    folder = RunFolder(out)
    with folder.claimed(resume=resume):
        config = _resolved(config, folder.read_config() if resume else None)
        saved = folder.read_checkpoint()
        folder.write_config(config)  # Before the slow imports, so that even a kill now resumes.
        try:
            learner = _new_learner(config)
        except LudoError:
            if not resume:
                folder.forget()
            raise
        with closing(learner):
            if saved:
                learner.restore(saved[0])
            history = saved[1] if saved else History()
            _Run(config, folder, learner, history, report).finish()
            return history


def _resolved(config: Config, earlier: Config | None) -> Config:
    if config.seed is None:
        seed = earlier.seed if earlier else secrets.randbelow(2**31)
        config = dataclasses.replace(config, seed=seed)
    if config.minutes is None and config.steps is None:
        config = dataclasses.replace(config, minutes=2.0 if config.rules.players == 2 else 5.0)
    for name in ("algo", "rules", "seed", config.algo) if earlier else ():
        if getattr(config, name) != getattr(earlier, name):
            raise LudoError(f"a run cannot resume with a change to its {name} settings")
    return config


def _new_learner(config: Config) -> Learner:
    return ALGORITHMS[config.algo].new_learner(config, config.workers or available_cores())


class _Run:
    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        learner: Learner,
        history: History,
        report: Report | None,
    ) -> None:
        self._config, self._folder, self._learner, self._history = config, folder, learner, history
        self._report = report or (lambda fraction, status: None)
        self._log = ScalarLog(folder.tensorboard, history.steps)

    @property
    def _progress(self) -> float:
        if self._config.minutes is not None:
            return min(self._history.seconds / (60 * self._config.minutes), 1.0)
        return min(self._history.steps / (self._config.steps or 1), 1.0)

    def finish(self) -> None:
        history = self._history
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

    def _spend_budget(self) -> None:
        config, history = self._config, self._history
        origin = time.monotonic() - history.seconds
        logged = saved = history.seconds
        evaluated = int(self._progress * config.evaluations)
        while self._progress < 1:
            with deferred_interrupt() as interrupted:
                figures = self._learner.learn(self._progress, interrupted)
                history.steps, history.seconds = self._learner.steps, time.monotonic() - origin
            if history.seconds - logged >= _LOG_EVERY_SECONDS:
                logged = history.seconds
                self._log.write(history.steps, figures)
            if int(self._progress * config.evaluations) > evaluated:
                evaluated, saved = int(self._progress * config.evaluations), history.seconds
                self._evaluate()
            elif history.seconds - saved >= config.checkpoint_seconds:
                saved = history.seconds
                self._save()
            status = f"{history.steps:,} steps, {history.curve[-1].win_rate:.1%} against Hard"
            self._report(self._progress, status)

    def _evaluate(self) -> None:
        config, history, model = self._config, self._history, self._learner.export()
        result = play_match(
            from_model(model, "learner"),
            ludo_agents.load("hard"),
            config.rules,
            config.evaluation_games,
            config.seed or 0,
            workers=config.workers,
            purpose="training",
        )
        point = curve.Point(
            history.steps, history.seconds, result.games, result.win_rate, *result.ci95
        )
        # Learning mostly improves, so a later model wins unless it is clearly below the peak.
        if all(point.high >= earlier.win_rate for earlier in history.curve):
            model.save(self._folder.best_model)
        history.curve.append(point)
        self._save()
        self._log.write(history.steps, {"eval/win_rate_against_hard": point.win_rate})
        self._write_curve()

    def _save(self) -> None:
        with deferred_interrupt():
            learner = self._learner
            self._folder.write_checkpoint(learner.export(), learner.checkpoint(), self._history)

    def _write_curve(self) -> None:
        players, points = self._config.rules.players, self._history.curve
        curve.write_table(points, self._folder.curve_table)
        title = f"{self._config.algo.upper()}, {players} players"
        curve.draw(points, players, title, self._folder.curve_picture)
