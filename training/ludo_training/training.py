"""`train`: from a config to a measured agent."""

import dataclasses
import os
import tempfile
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ludo_agents import Evaluation, LoadedAgent, evaluate, load
from ludo_agents.arena.entrants import entrant_of
from ludo_agents.arena.setup import rules_for
from ludo_agents.display.showing import Shown, TextTable, percent_range, progress_bar, save_figure
from ludo_env.errors import LudoError, brief
from ludo_env.files.storage import PathLike
from ludo_env.rules import RulesLike
from ludo_training.config import Config
from ludo_training.loop import Callback, run_to_budget, title_of
from ludo_training.runs import curve
from ludo_training.runs.curve import Point
from ludo_training.runs.folder import RunFolder

ConfigLike = Mapping[str, Any] | PathLike | Config | None


@dataclass(frozen=True, repr=False)
class Run(Shown):
    """What `train` made."""

    agent: LoadedAgent
    """The best model."""
    curve: list[Point]
    """The win rate through the run."""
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

    def plot(self, path: PathLike | None = None) -> Any:
        """The learning curve as a matplotlib figure, saved too if a path is given."""
        return save_figure(
            curve.draw(self.curve, self.result.rules.par, *title_of(self._config)), path
        )

    def _title(self) -> str:
        return f"Trained for {self.steps:,} steps in {self.seconds / 60:.1f} minutes."

    def _tables(self) -> list[TextTable]:
        result = self.result
        figures = f"{result.win_rate:.2%}", percent_range(result.ci95), f"{result.games:,}"
        headings = "Against", "Win rate", "95% interval", "Fresh games", "Par"
        return [TextTable(headings, [(result.opponents[0], *figures, f"{result.rules.par:.1%}")])]


def train(
    config: ConfigLike = None,
    out: PathLike | None = None,
    *,
    callback: Callback | None = None,
    resume: bool = False,
    progress: bool = False,
    algo: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    opponent: PathLike | None = None,
    init_from: PathLike | None = None,
    rules: RulesLike = None,
    players: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    trust_code: bool = False,
) -> Run:
    """Train an agent and measure it, as `ludo train` does. Ctrl-C saves a run that has a folder.

    The keywords from `algo` on take the place of the config's settings of those names.

    Args:
        config: A dict with what a config file holds, or the path of one.
        out: A new folder for the run. Without it, nothing is kept on disk.
        callback: Called after each round of learning and each evaluation, with a dict of numbers
            that always has `steps` and `seconds`.
        resume: Carry on the run in `out`: to its own budget, or for `minutes` or `steps` more.
        progress: Show progress on standard error.
        opponent: The name of the agent to train against and be measured against.

    Example:
        >>> run = train({"rules": {"players": 2}, "steps": 50_000, "final_games": 1000}, seed=0)
        >>> run.result.games
        1000
    """
    if resume and out is None:
        raise LudoError("to resume, give the run's folder as out")
    if callback is not None and not callable(callback):
        raise LudoError(f"callback must be a function, not {brief(callback)}")
    changes = {
        **{"algo": algo, "minutes": minutes, "steps": steps, "seed": seed, "workers": workers},
        **{"opponent": opponent, "init_from": init_from, "trust_code": trust_code or None},
    }
    earlier = RunFolder(out) if out is not None and resume else None
    settings = configured(config, earlier, rules, players, changes)
    scratch = tempfile.TemporaryDirectory(prefix="ludo-") if out is None else nullcontext(out)
    with scratch as path:
        with progress_bar(f"Training {settings.algo.upper()}", progress) as report:
            history = run_to_budget(settings, path, resume, report, callback)
        folder = RunFolder(path)
        settings, agent = folder.read_config(), load(folder.best_model, trust_code=True)
    agent.name = "trained" if out is None else os.fspath(out)
    result = evaluate(
        entrant_of(agent),  # type: ignore[arg-type]
        settings.measured_against,
        settings.rules,
        settings.final_games,
        settings.seed,
        workers=settings.workers,
        trust_code=settings.trust_code,
        progress=progress,
    )
    return Run(agent, history.curve, result, None if out is None else folder.path, settings)


def configured(
    config: ConfigLike,
    earlier: RunFolder | None,
    rules: RulesLike,
    players: int | None,
    changes: Mapping[str, Any],
) -> Config:
    """The config with the changes that are not None. A resumed run's budget is added to."""
    if config is None:
        config = earlier.read_config() if earlier else Config()
    elif isinstance(config, str | os.PathLike):
        config = Config.load(config)
    elif isinstance(config, Mapping):
        config = Config.from_dict(config)
    elif not isinstance(config, Config):
        raise LudoError(f"a config is a dict or the path of a file, not {brief(config)}")
    given = {
        name: os.fspath(v) if isinstance(v, os.PathLike) else v
        for name, v in changes.items()
        if v is not None
    }
    if given.keys() & {"minutes", "steps"}:
        config = dataclasses.replace(config, minutes=None, steps=None).with_changes(**given)
        if earlier and (saved := earlier.read_checkpoint()):
            spent = {"minutes": saved[1].seconds / 60, "steps": saved[1].steps}
            given |= {name: getattr(config, name) + spent[name] for name in spent.keys() & given}
    config = config.with_changes(**given)
    if "opponent" in given:
        only = {"opponents": (config.opponent,), "opponent_weights": ()}
        config = dataclasses.replace(config, ppo=dataclasses.replace(config.ppo, **only))  # type: ignore[arg-type]
    return dataclasses.replace(config, rules=rules_for(rules, players, [config]))
