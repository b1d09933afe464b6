"""What to train, on which rules and for how long: from layers of typed settings to one `Config`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Interval

from ludo_agents.benchmark.tasks import task_named
from ludo_agents.builtin import BOTS, POLICIES
from ludo_agents.loading.names import versioned_name
from ludo_env.agent import Agent, adapt
from ludo_env.errors import LudoError, brief, located
from ludo_env.files.layers import merge_layers
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import build, canonical, check_version, plain
from ludo_env.rules import PRESETS, Rules, checked_rules, stored_form
from ludo_training.ppo.settings import SELF, PpoSettings
from ludo_training.td.settings import TdSettings

FORMAT_VERSION = 1
ALGORITHMS = ("ppo", "td")
"""Each has a section of settings under its name."""
BUDGETS = ("minutes", "steps")

_SEATS_AND_PIECES = ("players", "teams", "two_colours", "pieces")

GameCount = Annotated[int, Interval(ge=12, le=10**7)]
Settings = dict[str, Any]
"""A config as plain data that has not been checked, in which anything may be left open."""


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
    evaluation_games: GameCount = 2400
    final_games: GameCount = 20_000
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
        from_scratch = self.init_from is None
        object.__setattr__(self, "ppo", self.ppo.settled(self.rules, from_scratch))
        object.__setattr__(self, "td", self.td.settled(self.steps, from_scratch))

    @classmethod
    def load(cls, path: PathLike) -> "Config":
        return read_toml(path, cls.from_dict)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Config":
        """Check the settings, and fill in all that they leave open but for the seed."""
        settings: Settings = {"ppo": {}, "td": {}, **merged(data)}
        settings["rules"] = rules_in(settings)
        if "task" in settings:
            _apply_task(settings)
        _apply_opponent(settings)
        start = settings.get("init_from")
        if isinstance(start, str) and start.strip() and versioned_name(start) in POLICIES:
            settings["init_from"] = versioned_name(start)
        if not settings.keys() & BUDGETS:
            settings["minutes"] = 2.0 if settings["rules"].players == 2 else 5.0
        return build(cls, settings)

    @property
    def opponent_name(self) -> str:
        return self.opponent if isinstance(self.opponent, str) else adapt(self.opponent).name

    @property
    def looks_ahead(self) -> bool:
        """Whether the learner asks the engine what moves do."""
        return self.algo == "td" or bool(self.ppo.lookahead)

    def to_dict(self) -> Settings:
        """Every setting that this algorithm reads, so that no later default changes a run."""
        section = dict(vars(getattr(self, self.algo)))
        if self.algo == "ppo":
            section["network"] = self.ppo.chosen_network
        settings = {"version": FORMAT_VERSION} | vars(self)
        for name in (*ALGORITHMS, "trust_code"):
            del settings[name]
        settings["rules"] = stored_form(self.rules)
        settings[self.algo] = section
        return dict(as_in_a_file(settings))


# Layers of settings.


def merged(*layers: Mapping[str, Any]) -> Settings:
    """One table from layers of settings, such as a file and then the flags. Later layers win."""
    settings: Settings = {}
    for layer in map(_as_layer, layers):
        settings = _open_to_a_preset(settings)

        # A file of rules stays in place of a preset, so that a later preset or file replaces it.
        # Its options beat earlier ones, and only its seats and pieces outlast it.
        in_file = _options_in_rules_file(layer)
        for name in in_file:
            settings.get("rules", {}).pop(name, None)
        lasting = {name: in_file.get(name) for name in _SEATS_AND_PIECES}

        # Weights belong to the opponents that they were given for.
        if "opponents" in layer.get("ppo", {}) and "opponents" in settings.get("ppo", {}):
            settings["ppo"].pop("opponent_weights", None)

        settings = merge_layers(settings, {"rules": lasting}, layer, exclusive=BUDGETS)
    return settings


def as_in_a_file(value: Any) -> Any:
    """With Hydra's and numpy's containers as lists and dicts, paths as text, and no None."""
    value = plain(value)
    if isinstance(value, dict):
        return {key: as_in_a_file(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [as_in_a_file(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_layer(data: Mapping[str, Any]) -> Settings:
    """Nested tables of plain values, with their keys in lower case."""
    check_version(data, FORMAT_VERSION)
    layer = merge_layers(_with_mix_as_lists(as_in_a_file(data)))
    layer.pop("version", None)
    for name in ALGORITHMS:
        if not isinstance(layer.get(name, {}), dict):
            raise LudoError(f"{name}: expected a section of settings, not {brief(layer[name])}")
    return layer


def _options_in_rules_file(layer: Settings) -> Settings:
    """What the layer's file of rules sets, if it names one."""
    start = layer.get("rules", {}).get("preset")
    if not isinstance(start, str) or canonical(start) in PRESETS:
        return {}
    with located("rules"):
        checked_rules(start)
        return read_toml(start, merge_layers)


def _with_mix_as_lists(table: Settings) -> Settings:
    """An environment's mix, `opponents = {"easy": 1, "hard": 3}`, is a value and not a table."""
    result = {}
    for key, value in table.items():
        if not isinstance(value, dict):
            result[key] = value
        elif canonical(str(key)) in ("opponents", "ppo.opponents"):
            result[key] = as_in_a_file(list(value))
            result[canonical(key).replace("opponents", "opponent_weights")] = list(value.values())
        else:
            result[key] = _with_mix_as_lists(value)
    return result


def _open_to_a_preset(settings: Settings) -> Settings:
    """Rules that spell out every option, as a run's config does, would hide a later preset.

    So they count as a preset themselves, and only their seats and pieces outlast the next one.
    """
    if not settings.get("rules", {}).keys() >= stored_form(Rules()).keys():
        return settings
    rules = rules_in(settings)
    kept = {name: getattr(rules, name) for name in _SEATS_AND_PIECES}
    return settings | {"rules": {"preset": rules} | kept}


# From settings to a config.


def rules_in(settings: Settings) -> Rules:
    """The rules that merged settings give: their options, on their preset or their task's rules."""
    options = dict(settings.get("rules", {}))
    start = options.pop("preset", None)
    if start is None and "task" in settings:
        with located("task"):
            start = task_named(settings["task"]).rules
    with located("rules"):
        return Rules.from_dict(checked_rules(start).to_dict() | options)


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
        given = ppo["opponents"]
        with located("ppo.opponents"):
            ppo["opponents"] = list(map(_agent, given if isinstance(given, list) else [given]))
    if "partner" in ppo:
        with located("ppo.partner"):
            ppo["partner"] = _agent(ppo["partner"])


def _agent(given: Any) -> str | Agent:
    if not isinstance(given, str):
        return adapt(given)
    return SELF if canonical(given) == SELF else versioned_name(given)
