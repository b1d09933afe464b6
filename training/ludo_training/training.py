"""`train`: from a config to a measured agent."""

import dataclasses
import logging
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ludo_agents import Evaluation, LoadedAgent
from ludo_agents.arena.entrants import AgentLike
from ludo_agents.arena.intervals import Interval
from ludo_agents.benchmark.tasks import Task, task_named
from ludo_agents.display.showing import Shown, TextTable, progress_bar, save_figure
from ludo_env.errors import LudoError, brief
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import PathLike, as_path
from ludo_env.game import Game
from ludo_env.rules import RulesLike, checked_rules
from ludo_training.config import SECTIONS, Config, Settings, as_in_a_file, settings_of
from ludo_training.loop import Callback
from ludo_training.ppo.settings import SELF
from ludo_training.runs import curve, parts
from ludo_training.runs.curve import Point
from ludo_training.runs.folder import RunFolder
from ludo_training.runs.migrations import upgraded
from ludo_training.starting import final_result, run_to_budget

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ConfigLike = Mapping[str, Any] | PathLike | Config | None

_log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Run(Shown):
    """What `train` made."""

    agent: LoadedAgent
    """The best model."""
    curve: list[Point]
    """The win rate through the run."""
    replays: list[Game]
    """The same deal as it was played at each evaluation, with the learner as player 0."""
    result: Evaluation
    """The best model's win rate, on games that played no part in training or in picking it."""
    folder: Path | None
    """Where the run is kept, if `out` was given."""
    _config: Config

    @property
    def steps(self) -> int:
        return self.curve[-1].steps

    @property
    def seconds(self) -> float:
        return self.curve[-1].seconds

    @property
    def win_rate(self) -> float:
        return self.result.win_rate

    @property
    def ci95(self) -> Interval:
        """The 95% interval of the win rate, over games. Another seed may land outside it."""
        return self.result.ci95

    def to_dict(self) -> dict[str, Any]:
        """What `ludo train --json` prints: the keys of `result`, and the training's own."""
        return self.result.to_dict() | {
            **{"algo": self._config.algo, "training_seed": self._config.seed},
            "folder": self.folder and str(self.folder),
            "curve": list(map(dataclasses.asdict, self.curve)),
        }

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The learning curve as a matplotlib figure, saved too if a path is given."""
        return save_figure(curve.draw(self.curve, self._config), path)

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

    The keywords from `task` on take the place of the config's settings of those names.

    Args:
        config: A dict with what a config file holds, or the path of one.
        out: A new folder for the run. Without it nothing is written, and the config may hold
            agents, functions and network classes themselves in place of their names.
        callback: Called with the `Figures` of each round of learning and of each evaluation.
        resume: Carry on the run in `out`: to its own budget, or for `minutes` or `steps` more.
        progress: Show progress on standard error.
        task: A task of the benchmark, which fixes the game and gives the closing score.
        opponent: The only agent to train against, and the one to be measured against.
        trust_code: Run the code that a resumed run's stored config, or a model, names.

    Example:
        >>> run = train({"rules": {"players": 2}, "steps": 50_000, "final_games": 1000}, seed=0)
        >>> run.result.games
        1000
    """
    if resume and out is None:
        raise LudoError("to resume, give the run's folder as out")
    if callback is not None and not callable(callback):
        raise LudoError(f"callback must be a function, not {brief(callback)}")
    folder = None if out is None else RunFolder(out)
    settings = configured(
        config,
        folder if resume else None,
        **{"task": task and task_named(task).name, "algo": algo, "seed": seed, "workers": workers},
        **{"minutes": minutes, "steps": steps, "rules": rules, "players": players},
        **{"opponent": opponent, "init_from": init_from, "trust_code": trust_code or None},
    )
    _tell_what_is_unused(settings, _settings_in(config))
    homes = folder.homes().values() if folder and resume and settings.trust_code else ()
    with parts.importing_from(homes):
        with progress_bar(f"Training {settings.algo.upper()}", progress) as report:
            trained = run_to_budget(settings, folder, resume, report, callback)
        agent = cast(LoadedAgent, trained.best)
        agent.name = "trained" if out is None else os.fspath(out)
        result = final_result(settings, agent, progress=progress)
    path = folder.path if folder else None
    return Run(agent, trained.curve, trained.replays, result, path, settings)


def configured(config: ConfigLike, earlier: RunFolder | None, **changes: Any) -> Config:
    """The config with the changes that are not None, and a seed. `earlier` is the run to resume."""
    changes = as_in_a_file(changes)
    stored = earlier and earlier.read_config()
    is_stored = earlier and (config is None or _path_of(config) == earlier.config_file.resolve())
    settings = settings_of(stored.to_dict()) if stored and is_stored else _settings_in(config)
    settings = _changed(settings, changes)
    if earlier and stored:
        budget = {} if settings.keys() & {"minutes", "steps"} else _budget_of(stored)
        settings = {"seed": stored.seed} | budget | settings
        settings = upgraded(settings, earlier.read_description().version)
    result = Config.from_dict(settings)
    if is_stored and not result.trust_code and (code := parts.code_in(result)):
        raise LudoError(
            f"resuming would run {' and '.join(code)}, which the stored config names. If you "
            "trust it, pass trust_code=True"
        )
    if earlier and changes.keys() & {"minutes", "steps"} and (saved := earlier.read_checkpoint()):
        spent = {"minutes": saved[1].seconds / 60, "steps": saved[1].steps}
        total = {name: more + spent[name] for name, more in _budget_of(result).items()}
        result = dataclasses.replace(result, **total)
    if result.seed is None:
        result = dataclasses.replace(result, seed=secrets.randbelow(2**31))
    return result


def _path_of(config: ConfigLike) -> Path | None:
    return as_path(config).resolve() if isinstance(config, str | os.PathLike) else None


def _settings_in(config: ConfigLike) -> Settings:
    if isinstance(config, Config):
        return settings_of(config.to_dict() | {"trust_code": config.trust_code})
    if config is None or isinstance(config, Mapping):
        return settings_of(config or {})
    if (path := _path_of(config)) is None:
        raise LudoError(f"a config is a dict or the path of a file, not {brief(config)}")
    if (run := RunFolder(path.parent)).config_file == path and run.description_file.exists():
        return _settings_in(run.read_config())
    return read_toml(config, _checked)


def _checked(data: Mapping[str, Any]) -> Settings:
    Config.from_dict(data)  # Here, so that a mistake is reported with the file's name.
    return settings_of(data)


def _changed(settings: Settings, changes: Settings) -> Settings:
    replaced = ("minutes", "steps") if changes.keys() & {"minutes", "steps"} else ()
    settings = {key: value for key, value in settings.items() if key not in replaced} | changes
    if "opponent" in changes:
        rivals = ("opponent", "opponents", "opponent_weights")
        for name in SECTIONS:
            settings[name] = {key: v for key, v in settings[name].items() if key not in rivals}
    if "players" in settings:
        rules = checked_rules(settings.get("rules"))
        settings["rules"] = dataclasses.replace(rules, players=settings.pop("players"))
    return settings


def _budget_of(config: Config) -> Settings:
    return {"steps": config.steps} if config.minutes is None else {"minutes": config.minutes}


def _tell_what_is_unused(config: Config, given: Settings) -> None:
    if config.algo == "td" and config.td.opponent == SELF and config.opponent != Config.opponent:
        _log.info("TD learns by self-play here, so %s only measures it.", config.opponent_name)
    for unused in SECTIONS.keys() - {config.algo}:
        if given[unused]:
            _log.info("The algorithm is %s, so the config's [%s] is not used.", config.algo, unused)
