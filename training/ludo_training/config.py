"""What to train, on which rules and for how long."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Interval

from ludo_agents.benchmark.tasks import task_named
from ludo_agents.builtin import policies
from ludo_agents.builtin.scripted import BOTS
from ludo_agents.loading.names import versioned_name
from ludo_env.agent import Agent, adapt
from ludo_env.errors import LudoError, located
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import build, canonical, check_version, named_fields, plain
from ludo_env.rules import Rules, checked_rules, stored_form
from ludo_training.ppo.settings import SELF, PpoSettings
from ludo_training.td.settings import TdSettings

FORMAT_VERSION = 1
SECTIONS = {"ppo": PpoSettings, "td": TdSettings}
"""Each algorithm's settings, by the name that `algo` takes."""

Games = Annotated[int, Interval(ge=12, le=10**7)]
Settings = dict[str, Any]
"""A config as plain data, in which anything may be left open."""


@dataclass(frozen=True)
class Config:
    """The top level of a training file. docs/training.md explains each field."""

    task: str | None = None
    algo: Literal["ppo", "td"] = "ppo"
    seed: Annotated[int, Interval(ge=0, lt=2**63)] | None = None  # None draws one.
    minutes: Annotated[float, Interval(gt=0, le=10**6)] | None = None
    steps: Annotated[int, Interval(ge=1, le=10**15)] | None = None
    workers: Annotated[int, Interval(ge=1, le=256)] | None = None  # None uses every core.
    evaluations: Annotated[int, Interval(ge=1, le=1000)] = 12
    evaluation_games: Games = 2400
    final_games: Games = 20_000
    checkpoint_seconds: Annotated[float, Interval(ge=0, le=86_400)] = 30.0
    opponent: str | Agent = "hard"  # Whom the run is measured against.
    init_from: str | None = None  # A run folder or a model, whose weights the run starts with.
    trust_code: bool = False  # Never stored: only whoever starts or resumes a run can grant it.
    rules: Rules = field(default_factory=Rules)
    ppo: PpoSettings = field(default_factory=PpoSettings)
    td: TdSettings = field(default_factory=TdSettings)

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise LudoError("give minutes or steps, not both")
        object.__setattr__(self, "ppo", self.ppo.settled(self.rules, self.init_from is None))

    @classmethod
    def load(cls, path: PathLike) -> "Config":
        return read_toml(path, cls.from_dict)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Config":
        """From what a file holds. Whatever that leaves open is settled here, but for the seed."""
        settings = settings_of(data)
        if "task" in settings:
            _apply_task(settings)
        _apply_opponent(settings)
        if isinstance(start := settings.get("init_from"), str) and start in policies.NEWEST:
            settings["init_from"] = versioned_name(start)
        config = build(cls, settings)
        if config.minutes is None and config.steps is None:
            return dataclasses.replace(config, minutes=2.0 if config.rules.players == 2 else 5.0)
        return config

    @property
    def opponent_name(self) -> str:
        return self.opponent if isinstance(self.opponent, str) else adapt(self.opponent).name

    def to_dict(self) -> Settings:
        """Every setting that this algorithm reads, so that no later default changes a run."""
        section = vars(getattr(self, self.algo))
        if self.algo == "ppo":
            section = section | {"network": self.ppo.chosen_network}
        top = {name: v for name, v in vars(self).items() if name not in (*SECTIONS, "trust_code")}
        stored = top | {"rules": stored_form(self.rules), self.algo: section}
        return {"version": FORMAT_VERSION} | as_in_a_file(stored)


def as_in_a_file(value: Any) -> Any:
    """With Hydra's and numpy's containers as lists and dicts, paths as text, and no None."""
    value = plain(value)
    if isinstance(value, dict):
        return {key: as_in_a_file(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return list(map(as_in_a_file, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def settings_of(data: Mapping[str, Any]) -> Settings:
    """A copy of a config as people type it, with our spelling of its keys and all its sections."""
    check_version(data, FORMAT_VERSION)
    settings = named_fields(as_in_a_file(data), ["version", *_field_names(Config)])
    settings.pop("version", None)
    for name, kind in SECTIONS.items():
        with located(name):
            settings[name] = named_fields(settings.get(name, {}), _field_names(kind))
    if "rules" in settings:
        with located("rules"):
            settings["rules"] = checked_rules(settings["rules"])
    return settings


def _field_names(kind: type) -> list[str]:
    return [each.name for each in dataclasses.fields(kind)]


def _apply_task(settings: Settings) -> None:
    with located("task"):
        task = task_named(settings["task"])
    settings["task"] = task.versioned_name
    fixed = (
        (settings, "rules", task.rules),
        (settings, "opponent", task.opponent),
        (settings, "final_games", task.games),
        (settings["ppo"], "observation", task.observation),
    )
    for section, key, value in fixed:
        given = section.setdefault(key, value)
        if given != value and canonical(str(given)) != str(value):
            raise LudoError(f"the task {task.name} fixes {key}: leave out one or the other")
    if "minutes" not in settings:
        settings.setdefault("steps", task.budgets[0])


def _apply_opponent(settings: Settings) -> None:
    """A learner trains against `opponent` too, unless its own section names whom it meets."""
    ppo = settings["ppo"]
    if "opponent" in settings:
        with located("opponent"):
            opponent = _agent(settings["opponent"])
        ppo.setdefault("opponents", [opponent])
        if isinstance(opponent, str) and opponent in BOTS:
            settings["td"].setdefault("opponent", opponent)
        settings["opponent"] = Config.opponent if opponent == SELF else opponent
    if "opponents" in ppo:
        several = isinstance(given := ppo["opponents"], list)
        with located("ppo.opponents"):
            ppo["opponents"] = list(map(_agent, given if several else [given]))
    if "partner" in ppo:
        with located("ppo.partner"):
            ppo["partner"] = _agent(ppo["partner"])


def _agent(given: Any) -> str | Agent:
    if not isinstance(given, str):
        return adapt(given)
    return SELF if canonical(given) == SELF else versioned_name(given)
