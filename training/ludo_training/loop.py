"""The training loop that both algorithms share: budget, evaluations, checkpoints and callback."""

import functools
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ludo_agents import Agent, play
from ludo_agents.arena.deals import head_to_head
from ludo_agents.arena.entrants import AgentLike, MatchOptions, entrant_of
from ludo_agents.arena.evaluation import evaluate_on
from ludo_agents.loading.names import parse_name
from ludo_agents.models.model_file import Model
from ludo_agents.reporting import (
    LearningCurve,
    Panel,
    plot_curves,
    rules_line,
    save_figure,
    shortened,
)
from ludo_env.agent import BatchAgent
from ludo_env.compiled.jit import compile_meanwhile, seconds_compiling
from ludo_env.compiled.threads import available_cores
from ludo_env.errors import LudoError, located, require
from ludo_env.files.storage import derived_file, write_all
from ludo_env.game import Game
from ludo_training.config import Config
from ludo_training.learner import DivergedError, Learner
from ludo_training.runs import parts
from ludo_training.runs.folder import CurvePoint, History, RunFolder, TensorBoardLog

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LOG_EVERY_SECONDS = 1.0
_PLOT_EVERY_SECONDS = 5.0  # Plotting the curve would take up much of a short run.


class Figures(dict[str, float]):
    """The metrics that a callback gets: a dict of numbers, always with `steps` and `seconds`.

    | Metric | In a healthy run |
    |---|---|
    | `eval/win_rate`, between `eval/low` and `eval/high` | Rises fast, then slowly |
    | `rollout/win_rate` | A little lower, as moves are sampled. Self-play has none |
    | `rollout/episode_steps` | Levels off. It counts the learner's decisions in a game |
    | `train/loss`, `train/policy_gradient_loss`, `train/value_loss` | Small and steady |
    | `train/explained_variance` | Soon above 0.5 |
    | `train/entropy_loss` | Rises slowly towards 0 |
    | `train/approx_kl`, `train/clip_fraction` | Under 0.05 and 0.2, or lower `learning_rate` |
    | `td/rms_error`, `lookahead/rms_error` | Falls, then levels off |
    | `train/learning_rate`, `td/learning_rate`, `lookahead/learning_rate` | Falls to 0 |
    | `lookahead/rolls` | Rises. It counts the rolls that the critic has played |
    """

    _loop: "Loop | None" = None

    @property
    def agent(self) -> Agent:
        """The agent as it is at this point. Further learning does not change it."""
        return self._running().current_agent()

    def stop(self) -> None:
        """End the run here, with an evaluation and a checkpoint. `train` returns as usual.

        The run's `to_dict()` then gives the steps trained as `budget`, and no `minutes`.
        """
        self._running().is_stopped = True

    def _running(self) -> "Loop":
        if self._loop is None:
            raise LudoError("the run has moved on: use agent and stop() inside the callback")
        return self._loop

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # A copy for a log or another process is the numbers alone.


Callback = Callable[[Figures], object]

Report = Callable[[float, str], None]
"""It is told the share of the budget that is spent, and a line of status."""


@contextmanager
def learner_for(config: Config) -> Iterator[Learner]:
    """The config's algorithm. Each is imported only here, as PPO needs torch."""
    workers = config.workers or available_cores()
    if config.algo == "td":
        from ludo_training.td.learner import TdLearner

        with closing(TdLearner(config, workers)) as td:
            yield td
    else:
        if config.ppo.lookahead and workers > 1:
            compile_meanwhile(_compile_later_kernels)
        require("torch", "train")
        from ludo_training.ppo.learner import PpoLearner, set_for_training

        threads = config.ppo.torch_threads
        with set_for_training(threads), closing(PpoLearner(config, workers)) as ppo:
            yield ppo


def _compile_later_kernels() -> None:
    """Use what a PPO run needs after its environment: lookahead's TD critic, and a replay."""
    settings = {"algo": "td", "seed": 0, "rules": {"players": 2}, "workers": 1}
    config = Config.from_dict(settings | {"td": {"actors": 1, "games_per_actor": 1}})
    with learner_for(config) as learner:
        for _ in range(2):  # The second round fits the games of the first.
            learner.learn(0.0, lambda: False)
        for agent in (learner.agent(learner.export()), "ppo-duel"):
            play([agent, "hard"], rules=config.rules, seed=0)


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
        self.history = history
        self.is_stopped = False
        self.replays = {point.steps: game for point, game in folder.replays()} if folder else {}
        self._config = config
        self._learner = learner
        self._folder = folder
        self._report = report
        self._callback = callback
        self._best: Model | None = None  # None in a resumed run, until it finds a better one.
        self._last_plotted = history.seconds
        self._options = MatchOptions(workers=config.workers, trust_code=config.trust_code)
        with located("opponent"):
            # It is loaded once, so a model that changes meanwhile cannot distort the curve.
            self._opponent = cast(AgentLike, entrant_of(config.opponent, self._options))
            # `play` seeds a built-in agent anew for each replay, if it is given the name.
            self._replay_opponent: Agent | str = config.opponent
            if isinstance(config.opponent, str) and parse_name(config.opponent).kind != "shipped":
                self._replay_opponent = self._options.load(config.opponent, 0)
        self._log = TensorBoardLog(folder.tensorboard, history.steps) if folder else None

    def run(self) -> Model:
        """Return the best model. Ctrl-C saves the run, and then raises KeyboardInterrupt."""
        history = self.history
        try:
            if not history.curve:
                self._evaluate()
            self._spend_budget()
            if history.curve[-1].steps != history.steps:
                self._evaluate()
        except (KeyboardInterrupt, SystemExit):
            self._save(self._export())
            raise
        except DivergedError as error:
            advice = "Try a lower learning_rate"
            if self._folder:
                advice = f"{self._folder.path} keeps its last good checkpoint and models. {advice}"
            raise DivergedError(
                f"training diverged after {history.steps:,} steps: {error}. {advice}"
            ) from None
        if self._folder:
            self._write_last_files(self._folder)
            return self._best or Model.load(self._folder.best_model)
        assert self._best is not None
        return self._best

    @property
    def _progress(self) -> float:
        if self._config.minutes is not None:
            return min(self.history.seconds / (60 * self._config.minutes), 1.0)
        return min(self.history.steps / (self._config.steps or 1), 1.0)

    def _spend_budget(self) -> None:
        config, history = self._config, self.history
        started = _clock() - history.seconds
        last_logged = last_saved = history.seconds
        evaluations_done = int(self._progress * config.evaluations)
        opponent = shortened(config.opponent_name, 30)
        while self._progress < 1 and not self.is_stopped:
            with self._running_user_code(), _deferred_interrupt() as interrupted:
                metrics = self._learner.learn(self._progress, interrupted)
                history.steps = self._learner.steps
                history.seconds = _clock() - started
            if not all(map(math.isfinite, metrics.values())):
                raise DivergedError("its loss is no longer finite")
            if self._log and history.seconds - last_logged >= _LOG_EVERY_SECONDS:
                last_logged = history.seconds
                self._log.write(history.steps, metrics)
            self._call_back(metrics)

            evaluations_due = int(self._progress * config.evaluations)
            if evaluations_due > evaluations_done:
                evaluations_done = evaluations_due
                last_saved = history.seconds
                self._evaluate()
            elif history.seconds - last_saved >= config.checkpoint_seconds:
                last_saved = history.seconds
                self._save(self._export())
            if self._report:
                win_rate = f"{history.curve[-1].win_rate:.1%} against {opponent}"
                self._report(self._progress, f"{history.steps:,} steps, {win_rate}")

    @contextmanager
    def _running_user_code(self) -> Iterator[None]:
        """If the user's code fails, it has to be fixed, and the run must then still resume."""
        try:
            yield
        except Exception as error:
            if self._folder and not isinstance(error, DivergedError):
                self._folder.allow_changes_to(parts.code_in(self._config.to_dict()))
            raise

    def _call_back(self, metrics: Mapping[str, float]) -> None:
        if self._callback:
            given = Figures(steps=self.history.steps, seconds=self.history.seconds, **metrics)
            given._loop = self
            try:
                self._callback(given)
            finally:
                del given._loop

    def current_agent(self) -> Agent:
        return self._agent(self._export())

    def _agent(self, model: Model) -> BatchAgent:
        agent = self._learner.agent(model)
        agent.name = "learner"
        return agent

    def _export(self) -> Model:
        model = self._learner.export()
        if not all(np.isfinite(tensor).all() for tensor in model.tensors.values()):
            raise DivergedError("its weights are no longer finite")
        return model

    def _evaluate(self) -> None:
        """Add a point to the learning curve, with a replay and a checkpoint."""
        config, history = self._config, self.history
        model = self._export()
        with self._running_user_code():
            agent = self._agent(model)
            games = config.evaluation_games
            result = evaluate_on(
                "training", agent, self._opponent, config.rules, games, config.seed, self._options
            )
            replay = self._replay(agent)
        point = CurvePoint(
            history.steps, history.seconds, result.games, result.win_rate, *result.ci95
        )
        # Learning mostly improves, so a later model wins unless it is clearly below the peak.
        is_best = all(point.high >= earlier.win_rate for earlier in history.curve)
        metrics = {"eval/win_rate": point.win_rate, "eval/low": point.low, "eval/high": point.high}
        with _deferred_interrupt():
            if is_best:
                self._best = model
            self.replays[history.steps] = replay
            history.curve.append(point)
            self._save(model, is_best)
            if self._folder and self._log:
                self._log.write(history.steps, metrics)
                with derived_file():
                    replay.save(self._folder.replay_file(history.steps))
        if self._folder:
            self._show_progress_in(self._folder)
        self._call_back(metrics)

    def _replay(self, agent: Agent) -> Game:
        """The dice are the same every time, so that what changes is the learner's play."""
        (sides,) = head_to_head(self._config.rules)
        seats = [self._replay_opponent if side else agent for side in sides]
        return play(seats, rules=self._config.rules, seed=self._config.seed)

    def _save(self, model: Model, is_best: bool = False) -> None:
        if self._folder:
            with _deferred_interrupt():
                state = self._learner.checkpoint()
                self._folder.write_checkpoint(model, state, self.history, is_best)
                with derived_file():
                    model.save(self._folder.last_model)

    def _show_progress_in(self, folder: RunFolder) -> None:
        with derived_file():
            folder.write_curve_table(self.history.curve)
        is_due = self.history.seconds - self._last_plotted >= _PLOT_EVERY_SECONDS
        if is_due and self._progress < 1:
            self._last_plotted = self.history.seconds
            with derived_file():
                self._plot_in(folder)

    def _plot_in(self, folder: RunFolder) -> None:
        save_figure(plot_run(self.history.curve, self._config), folder.curve_picture)

    def _write_last_files(self, folder: RunFolder) -> None:
        """Training went on if one of these could not be written. None may be left stale now."""
        writers = [
            functools.partial(self._export().save, folder.last_model),
            functools.partial(folder.write_curve_table, self.history.curve),
            functools.partial(self._plot_in, folder),
        ]
        for steps, replay in self.replays.items():
            if not folder.replay_file(steps).exists():
                writers.append(functools.partial(replay.save, folder.replay_file(steps)))
        write_all(writers, "The run itself is saved: resume it to write the rest")


def plot_run(curve: Sequence[CurvePoint], config: Config) -> "Figure":
    line = LearningCurve(
        f"Win rate, with the 95%\ninterval of {curve[-1].games:,} games",
        [point.steps for point in curve],
        [point.win_rate for point in curve],
        [(point.low, point.high) for point in curve],
    )
    return plot_curves(
        [Panel([line], [config.rules.par])],
        f"{config.algo.upper()}, {rules_line(config.rules)}",
        y_label=f"Win rate against {shortened(config.opponent_name, 30)}",
    )


def _clock() -> float:
    """Seconds, without those spent compiling: a machine's first run would lose its budget."""
    return time.monotonic() - seconds_compiling()


@contextmanager
def _deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """Hold back Ctrl-C and SIGTERM until the block ends, and yield a test for whether one came.

    Without a handler, either then raises KeyboardInterrupt. A signal that the caller ignores, or
    that is handled outside Python (so that its handler could not be put back), is left alone.
    """
    received: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if in_main_thread and signal.getsignal(number) not in (None, signal.SIG_IGN)
    }
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    for number, handler in handlers.items():
        if number in received:
            (handler if callable(handler) else signal.default_int_handler)(number, None)
