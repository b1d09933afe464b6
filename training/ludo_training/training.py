"""`train`: from settings to a config, through the loop, to a measured agent."""

import dataclasses
import logging
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ludo_agents import Evaluation, LoadedAgent, benchmark
from ludo_agents.arena.deals import Purpose
from ludo_agents.arena.entrants import AgentLike, MatchOptions
from ludo_agents.arena.evaluation import evaluate_on
from ludo_agents.arena.statistics import Interval
from ludo_agents.benchmark.tasks import Task
from ludo_agents.builtin import POLICIES, shipped_path
from ludo_agents.models.model_file import Model
from ludo_agents.reporting import Shown, TextTable, progress_bar, save_figure
from ludo_env.errors import LudoError, brief, located, require
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import PathLike, WriteError, as_path, check_writable
from ludo_env.game import Game
from ludo_env.rules import RulesLike
from ludo_training.config import ALGORITHMS, BUDGETS, SELF, Config, Settings, merged
from ludo_training.learner import Learner
from ludo_training.loop import Callback, Loop, learner_for, plot_run
from ludo_training.runs import parts
from ludo_training.runs.folder import CurvePoint, History, RunFolder
from ludo_training.runs.migrations import with_defaults_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ConfigLike = Mapping[str, Any] | PathLike | Config | None

_log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Run(Shown):
    """What `train` made."""

    agent: LoadedAgent
    """The best model."""
    curve: list[CurvePoint]
    """The win rate through the run."""
    replays: list[Game]
    """A game from each evaluation, always with the same dice and with the learner as player 0."""
    result: Evaluation
    """The best model's win rate, on games that played no part in training or in picking it."""
    folder: Path | None
    """Where the run is kept, if `out` was given."""
    _config: Config
    _model: Model
    _looks_ahead: bool

    @property
    def steps(self) -> int:
        """The steps that the run has trained for."""
        return self.curve[-1].steps

    @property
    def seconds(self) -> float:
        """The time that they took."""
        return self.curve[-1].seconds

    @property
    def win_rate(self) -> float:
        """The win rate in `result`."""
        return self.result.win_rate

    @property
    def ci95(self) -> Interval:
        """The 95% interval of the win rate, over games. Another seed may land outside it."""
        return self.result.ci95

    def save(self, path: PathLike) -> None:
        """Save the best model as a `.safetensors` file, which `ludo_agents.load` takes.

        The file holds weights and no code. So if the run had a network class of your own, load it
        with `ludo_agents.load(path, network=Mine)`.
        """
        check_writable(path, (".safetensors",))
        self._model.save(path)

    def to_dict(self) -> dict[str, Any]:
        """Return what `ludo train --json` prints: the keys of `result`, and the training's own."""
        # A run that was stopped early must not pass for one that had its whole budget.
        steps, minutes = self._config.steps, self._config.minutes
        return self.result.to_dict() | {
            "algo": self._config.algo,
            "training_seed": self._config.seed,
            "budget": min(steps, self.steps) if steps else None,
            "minutes": minutes if minutes and self.seconds >= 60 * minutes else None,
            "looks_ahead": self._looks_ahead,
            "folder": self.folder and str(self.folder),
            "curve": [dataclasses.asdict(point) for point in self.curve],
        }

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Return the learning curve as a matplotlib figure, and save it if a path is given."""
        return save_figure(plot_run(self.curve, self._config), path)

    def _title(self) -> str:
        trained = f"Trained for {self.steps:,} steps in {self.seconds / 60:.1f} minutes."
        return f"{trained}\n{self.result._title()}"

    def _tables(self) -> list[TextTable]:
        return self.result._tables()[:1]

    def _notes(self) -> list[str]:
        return self.result._notes() + ([f"Run folder: {self.folder}"] if self.folder else [])


def train(
    config: ConfigLike = None,
    out: PathLike | None = None,
    *,
    callback: Callback | None = None,
    resume: bool = False,
    progress: bool = False,
    task: str | Task | None = None,
    algo: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    opponent: AgentLike | None = None,
    init_from: PathLike | None = None,
    rules: RulesLike = None,
    players: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    trust_code: bool = False,
) -> Run:
    """Train an agent and measure it, as `ludo train` does. Ctrl-C saves a run that has a folder.

    The keywords from `task` on are laid over the config's settings of those names.

    It leaves torch's settings as it found them, and runs in threads do not disturb each other.

    - A new run refuses a folder that is in use or not empty, unless the run there learned nothing.
    - Resuming is refused if the game, the learner's settings, or a named model or file has changed:
      use `init_from`. But you may fix code that raised an error. Modules that your code imports are
      not checked.
    - You can move a run together with the files that it names.
    - If the disk fills or training diverges, it stops and keeps its last good checkpoint.
    - If a table or a plot cannot be replaced, training goes on and ends with an error. Resuming
      writes the file.

    Args:
        config: A dict with what a config file holds, or the path of one.
        out: A new folder for the run. Without it nothing is written, and the config may hold
            agents, functions and network classes themselves in place of their names.
        callback: It is called with the metrics of each round of learning and of each evaluation,
            as `Figures`.
        resume: Carry on the run in `out`: to its own budget, or for `minutes` or `steps` more.
        progress: Show progress on standard error.
        task: A task of the benchmark, which fixes the game and gives the closing score.
        opponent: The only agent to train against, and the one to be measured against.
        rules: A preset or single options change those of the config, and keep the rest. A `Rules`
            object sets them all.
        trust_code: Run the code that a resumed run's stored config, or a model, names.

    Returns:
        The run, with its best agent, its learning curve and its closing win rate.

    Examples:
        >>> run = train({"rules": {"players": 2}, "steps": 50_000, "final_games": 1000}, seed=0)
        >>> run.result.games
        1000
    """
    if resume and out is None:
        raise LudoError("to resume, give the run's folder as out")
    if callback is not None and not callable(callback):
        raise LudoError(f"callback must be a function, not {brief(callback)}")
    folder = None if out is None else RunFolder(out)
    checked = read_config(
        config,
        folder if resume else None,
        task=task,
        algo=algo,
        minutes=minutes,
        steps=steps,
        opponent=opponent,
        init_from=init_from,
        rules=rules,
        players=players,
        seed=seed,
        workers=workers,
        trust_code=trust_code or None,
    )
    return run_config(checked, folder, resume=resume, callback=callback, progress=progress)


# From what the caller gave to a config.


def read_config(source: ConfigLike, resumed: RunFolder | None, **flags: Any) -> Config:
    """Merge a resumed run's config, `source` and the flags that are not None. Check the result."""
    stored = resumed.read_config() if resumed else None
    if resumed and _is_path(source) and _resolved(source) == resumed.config_file.resolve():
        source = None
    given = _settings_in(source)
    players = {"rules": {"players": flags.pop("players", None)}}
    settings = merged(stored.to_dict() if stored else {}, given, flags, players)
    if flags.get("opponent") is not None:
        for algo in settings.keys() & ALGORITHMS:
            for name in ("opponent", "opponents", "opponent_weights"):
                settings[algo].pop(name, None)
    settings.setdefault("seed", secrets.randbelow(2**31))
    if resumed:
        settings = with_defaults_of(resumed.read_description().began_in, settings)
    try:
        config = Config.from_dict(settings)
    except LudoError:
        if _is_path(source):
            with located(source):  # Name the file, if the mistake is there and not in a flag.
                Config.from_dict(given)
        raise
    _tell_what_is_unused(config, given)
    if resumed:
        _require_trust(config, named_by_caller=merged(given, flags))
        if any(flags.get(name) is not None for name in BUDGETS):
            config = _with_budget_added(config, resumed)
    return config


def _is_path(source: ConfigLike) -> bool:
    return isinstance(source, str | os.PathLike)


def _resolved(source: ConfigLike) -> Path:
    return as_path(source).resolve()


def _settings_in(source: ConfigLike) -> Settings:
    if isinstance(source, Config):
        return merged(source.to_dict(), {"trust_code": source.trust_code})
    if source is None or isinstance(source, Mapping):
        return merged(source or {})
    if not _is_path(source):
        raise LudoError(f"a config is a dict or the path of a file, not {brief(source)}")
    run = RunFolder(_resolved(source).parent)
    if run.config_file == _resolved(source) and run.holds_run():
        return merged(run.read_config().to_dict())
    return read_toml(source, merged)


def _require_trust(config: Config, named_by_caller: Settings) -> None:
    """Whoever sent a run's folder chose the code that its config names."""
    chosen = parts.code_in(named_by_caller)
    stored = [name for name in parts.code_in(config.to_dict()) if name not in chosen]
    if stored and not config.trust_code:
        raise LudoError(
            f"resuming would run {' and '.join(stored)}, which the stored config names. If you "
            "trust it, pass trust_code=True"
        )


def _with_budget_added(config: Config, resumed: RunFolder) -> Config:
    """A budget that is given on resuming comes on top of what the run has spent."""
    checkpoint = resumed.read_checkpoint()
    spent = checkpoint.history if checkpoint else History()
    if config.steps is not None:
        return dataclasses.replace(config, steps=config.steps + spent.steps)
    assert config.minutes is not None
    return dataclasses.replace(config, minutes=config.minutes + spent.seconds / 60)


def _tell_what_is_unused(config: Config, given: Settings) -> None:
    if config.algo == "td" and config.td.opponent == SELF and config.opponent != Config.opponent:
        _log.info("TD learns by self-play here, so %s only measures it.", config.opponent_name)
    for algo in ALGORITHMS:
        if algo != config.algo and given.get(algo):
            _log.info("The algorithm is %s, so the config's [%s] is not used.", config.algo, algo)


# From a config to a run.


def run_config(
    config: Config,
    folder: RunFolder | None,
    *,
    resume: bool = False,
    callback: Callback | None = None,
    progress: bool = False,
    purpose: Purpose = "bench",
) -> Run:
    """Train a config that has a seed, and measure its best model on the dice of `purpose`."""
    homes = folder.homes().values() if folder and resume and config.trust_code else ()
    with parts.importing_from(homes):
        with _out_of_memory_explained(), ExitStack() as stack:
            checkpoint = None
            if folder:
                checkpoint = stack.enter_context(folder.opened_for(config, resume=resume))
            report = stack.enter_context(progress_bar(f"Training {config.algo.upper()}", progress))
            try:
                learner = stack.enter_context(learner_for(config))
                if folder and checkpoint:
                    _restore(learner, checkpoint.learner, folder)
                elif config.init_from:
                    _start_from(learner, config.init_from)
                history = checkpoint.history if checkpoint else History()
                loop = Loop(config, learner, history, folder, report, callback)
            except LudoError as error:
                if folder and not resume and not isinstance(error, WriteError):
                    folder.clear()
                raise
            model = loop.run()
            agent = cast(LoadedAgent, learner.agent(model))
        path = folder.path if folder else None
        agent.name = str(path or "trained")
        result = _final_result(config, agent, purpose, progress)
    replays = list(loop.replays.values())
    looks_ahead = config.looks_ahead or (folder is not None and folder.used_lookahead())
    return Run(agent, history.curve, replays, result, path, config, model, looks_ahead)


def _final_result(
    config: Config, agent: LoadedAgent, purpose: Purpose, progress: bool
) -> Evaluation:
    if config.task:
        return benchmark.score(agent, config.task, workers=config.workers, progress=progress)
    options = MatchOptions(workers=config.workers, trust_code=config.trust_code, progress=progress)
    return evaluate_on(
        purpose, agent, config.opponent, config.rules, config.final_games, config.seed, options
    )


def _restore(learner: Learner, checkpoint: Model, folder: RunFolder) -> None:
    try:
        learner.restore(checkpoint)
    except (LookupError, RuntimeError, ValueError) as error:
        cause = error if isinstance(error, LudoError) else "it does not fit the config"
        raise folder.cannot_resume(f"{folder.checkpoint_file}: {cause}") from error


def _start_from(learner: Learner, name: str) -> None:
    with located("init_from"):
        model, checkpoint = starting_point(name)
        needed = learner.export().kind
        if model.kind != needed:
            raise LudoError(f"it holds a {model.kind} model, and this algo needs a {needed} model")
        learner.start_from(model, checkpoint)


def starting_point(name: str) -> tuple[Model, Model | None]:
    """The model that `init_from` names, with the checkpoint of its run if there is a usable one."""
    if name in POLICIES:
        return Model.load(shipped_path(name)), None
    path = as_path(name)
    if not path.is_dir():
        if path.suffix.lower() == ".zip":
            require("sb3_contrib", "train")
            from ludo_training.sb3_policies import read_zip

            return read_zip(path)
        return Model.load(path), None
    run = RunFolder(path)
    try:
        checkpoint = Model.load(run.checkpoint_file)
    except LudoError:
        checkpoint = None
    return Model.load(run.best_model), checkpoint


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
