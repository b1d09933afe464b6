"""The training run that both algorithms share: budget, evaluations, checkpoints and callback."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
from numba.core.event import install_timer

from ludo_agents import Agent, evaluate, load, play
from ludo_agents.arena.deals import head_to_head
from ludo_agents.arena.entrants import AgentLike, entrant_of
from ludo_agents.display.showing import save_figure, shortened
from ludo_agents.loading.names import parse_name
from ludo_agents.models.model_file import Model
from ludo_env.agent import BatchAgent
from ludo_env.errors import LudoError, located
from ludo_env.files.storage import derived_file
from ludo_env.game import Game
from ludo_training.config import Config
from ludo_training.interrupts import deferred_interrupt
from ludo_training.learner import DivergedError, Learner
from ludo_training.runs import curve, parts
from ludo_training.runs.folder import History, RunFolder
from ludo_training.runs.scalar_log import ScalarLog

_LOG_EVERY_SECONDS = 1.0
_DRAW_EVERY_SECONDS = 5.0  # Drawing the curve would take up much of a short run.


class Figures(dict[str, float]):
    """What a callback is given: a dict of numbers, which always has `steps` and `seconds`."""

    _loop: "Loop | None" = None

    @property
    def agent(self) -> Agent:
        """The agent as it is at this point. Further learning does not change it."""
        return self._running().current_agent()

    def stop(self) -> None:
        """End the run here, with an evaluation and a checkpoint. `train` returns as usual."""
        self._running().is_stopped = True

    def _running(self) -> "Loop":
        if self._loop is None:
            raise LudoError("the run has moved on: use agent and stop() inside the callback")
        return self._loop

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # A copy for a log or another process is the numbers alone.


Callback = Callable[[Figures], object]

Report = Callable[[float, str], None]
"""Told the share of the budget that is spent, and a line of status."""


def prepared(agent: AgentLike, trust_code: bool = False) -> AgentLike:
    """Loaded once for many matches. An object then stays in this process, whatever `workers` is."""
    return cast(AgentLike, entrant_of(agent, trust_code=trust_code))


class Loop:
    """Takes a learner from `history` to the end of the budget. With no folder it writes nothing."""

    def __init__(
        self,
        config: Config,
        learner: Learner,
        history: History,
        folder: RunFolder | None,
        report: Report | None,
        callback: Callback | None,
    ) -> None:
        self._config, self._learner, self._folder = config, learner, folder
        self._report, self._callback = report, callback
        self.history, self.is_stopped = history, False
        self._drawn = history.seconds
        self.best: Agent | None = None  # None in a resumed run, until it finds a better one.
        self.replays = [game for _, game in folder.replays()] if folder else []
        with located("opponent"):
            self._opponent = prepared(config.opponent, config.trust_code)
            self._replay_opponent: Agent | str = config.opponent
            if isinstance(config.opponent, str) and parse_name(config.opponent).kind != "shipped":
                self._replay_opponent = load(config.opponent, 0, trust_code=config.trust_code)
        self._log = folder and ScalarLog(folder.tensorboard, history.steps)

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
            self._write_curve(with_picture=True)
        except (KeyboardInterrupt, SystemExit):
            self._save(self._sound_model())
            raise
        except DivergedError as error:
            kept = self._folder and f"{self._folder.path} keeps its last good checkpoint and models"
            raise DivergedError(
                f"training diverged after {history.steps:,} steps: {error}. "
                f"{kept + '; try' if kept else 'Try'} a lower learning_rate"
            ) from None

    def _spend_budget(self) -> None:
        config, history = self._config, self.history
        origin = time.monotonic() - history.seconds
        logged = saved = history.seconds
        rival = shortened(config.opponent_name, 30)
        evaluated = int(self._progress * config.evaluations)
        while self._progress < 1 and not self.is_stopped:
            with self._mendable(), deferred_interrupt() as interrupted:
                compiling: list[float] = []  # A machine's first run would lose 20 seconds to it.
                with install_timer("numba:compile", compiling.append):
                    figures = self._learner.learn(self._progress, interrupted)
                origin += sum(compiling)
                history.steps, history.seconds = self._learner.steps, time.monotonic() - origin
            if not all(map(math.isfinite, figures.values())):
                raise DivergedError("its loss is no longer finite")
            if self._log and history.seconds - logged >= _LOG_EVERY_SECONDS:
                logged = history.seconds
                self._log.write(history.steps, figures)
            self._tell(figures)
            if int(self._progress * config.evaluations) > evaluated:
                evaluated, saved = int(self._progress * config.evaluations), history.seconds
                self._evaluate()
            elif history.seconds - saved >= config.checkpoint_seconds:
                saved = history.seconds
                self._save(self._sound_model())
            if self._report:
                win_rate = f"{history.curve[-1].win_rate:.1%} against {rival}"
                self._report(self._progress, f"{history.steps:,} steps, {win_rate}")

    @contextmanager
    def _mendable(self) -> Iterator[None]:
        """Around calls that reach the user's code, which must change if it fails."""
        try:
            yield
        except Exception as error:
            if self._folder and not isinstance(error, DivergedError):
                self._folder.allow_mending(parts.code_in(self._config))
            raise

    def _tell(self, figures: Mapping[str, float]) -> None:
        if self._callback:
            told = Figures(steps=self.history.steps, seconds=self.history.seconds, **figures)
            told._loop = self
            try:
                self._callback(told)
            finally:
                del told._loop

    def current_agent(self) -> Agent:
        return self._agent(self._sound_model())

    def _agent(self, model: Model) -> BatchAgent:
        agent = self._learner.agent(model)
        agent.name = "learner"
        return agent

    def _sound_model(self) -> Model:
        model = self._learner.export()
        if not all(np.isfinite(tensor).all() for tensor in model.tensors.values()):
            raise DivergedError("its weights are no longer finite")
        return model

    def _evaluate(self) -> None:
        config, history, model = self._config, self.history, self._sound_model()
        with self._mendable():
            agent = self._agent(model)
            result = evaluate(
                prepared(agent),
                self._opponent,
                config.rules,
                config.evaluation_games,
                config.seed,
                workers=config.workers,
                purpose="training",
            )
            replay = self._replay(agent)
        point = curve.Point(
            history.steps, history.seconds, result.games, result.win_rate, *result.ci95
        )
        # Learning mostly improves, so a later model wins unless it is clearly below the peak.
        is_best = all(point.high >= earlier.win_rate for earlier in history.curve)
        figures = {"eval/win_rate": point.win_rate, "eval/low": point.low, "eval/high": point.high}
        with deferred_interrupt():
            self.best = agent if is_best else self.best
            self.replays.append(replay)
            history.curve.append(point)
            self._save(model, is_best)
            if self._folder and self._log:
                self._log.write(history.steps, figures)
                with derived_file():
                    replay.save(self._folder.replay_file(history.steps))
        self._write_curve(with_picture=history.seconds - self._drawn >= _DRAW_EVERY_SECONDS)
        self._tell(figures)

    def _replay(self, agent: Agent) -> Game:
        """The same deal every time, so that what changes is the learner's play."""
        (sides,) = head_to_head(self._config.rules)
        seats = [self._replay_opponent if side else agent for side in sides]
        return play(seats, rules=self._config.rules, seed=self._config.seed)

    def _save(self, model: Model, is_best: bool = False) -> None:
        if self._folder:
            with deferred_interrupt():
                state = self._learner.checkpoint()
                self._folder.write_checkpoint(model, state, self.history, is_best)

    def _write_curve(self, with_picture: bool) -> None:
        if not self._folder:
            return
        points = self.history.curve
        with derived_file():
            curve.write_table(points, self._folder.curve_table)
        if with_picture:
            self._drawn = self.history.seconds
            with derived_file():
                save_figure(curve.draw(points, self._config), self._folder.curve_picture)
