"""The options of the game, and its presets."""

import dataclasses
import functools
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ludo_env.core import state
from ludo_env.core.board import COLOURS
from ludo_env.errors import LudoError, brief
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import (
    check_version,
    choose_name,
    later_defaults,
    named_fields,
    typed_fields,
)

FORMAT_VERSION = 1

_FIRST_FIELDS = (
    *("players", "pieces", "entry_rolls", "three_sixes", "capture_bonus", "home_bonus"),
    *("unused_six_bonus", "blocks", "safe_square_blocks", "exact_finish", "forced_capture"),
    "two_colours",
)

PRESETS: dict[str, dict[str, Any]] = {
    "classic": {},
    "standard": {"three_sixes": "send_back", "home_bonus": False, "unused_six_bonus": False},
}


@dataclass(frozen=True)
class Rules:
    """Every house rule. The defaults are the `classic` preset; docs/rules.md explains each."""

    players: Literal[2, 3, 4] = 4
    pieces: Literal[2, 3, 4] = 4
    entry_rolls: tuple[int, ...] = (6,)
    three_sixes: Literal["forfeit", "send_back", "ignore"] = "forfeit"
    capture_bonus: bool = True
    home_bonus: bool = True
    unused_six_bonus: bool = True
    blocks: Literal["wall", "passable", "shelter", "forbidden"] = "wall"
    safe_square_blocks: bool = True
    exact_finish: bool = True
    forced_capture: bool = False
    two_colours: bool = False
    teams: bool = False

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            object.__setattr__(self, name, _one_of(name, getattr(self, name), allowed))
        if self.two_colours and self.players != 2:
            raise LudoError(f"two_colours needs players = 2, not {self.players}")
        if self.teams and self.players != 4:
            raise LudoError(f"teams needs players = 4, not {self.players}")

    @classmethod
    def preset(cls, name: str, **changes: Any) -> "Rules":
        """The `classic` or `standard` rules, with any fields changed."""
        preset = PRESETS[choose_name("preset", name, PRESETS)]
        return cls(**preset | named_fields(changes, CHOICES))

    @classmethod
    def load(cls, path: PathLike) -> "Rules":
        """Read a TOML file whose keys are the fields, and optionally `preset`."""
        return read_toml(path, cls.from_dict)

    @classmethod
    def from_dict(cls, data: object) -> "Rules":
        """Rules from the section of a file: the fields, and optionally `preset`."""
        if isinstance(data, Mapping):
            check_version(data, FORMAT_VERSION)
        fields = named_fields(data, [*CHOICES, "preset", "version"])
        fields.pop("version", None)
        preset = fields.pop("preset", "classic")
        return cls.preset(preset, **typed_fields(cls, fields))

    def to_dict(self) -> dict[str, Any]:
        """Every field, as JSON or TOML would hold it."""
        return dataclasses.asdict(self) | {"entry_rolls": list(self.entry_rolls)}

    @property
    def colours(self) -> tuple[str, ...]:
        """The colours in play, clockwise."""
        if self.two_colours:
            return COLOURS
        return COLOURS[::2] if self.players == 2 else COLOURS[: self.players]

    @property
    def par(self) -> float:
        """The win rate of a player who is as strong as the others."""
        return 1 / len(set(teams_of(self)))

    def player_of(self, colour: str) -> int:
        """The index of the player who moves this colour."""
        name = choose_name("colour", colour, self.colours)
        return state.player_of(pack(self), COLOURS.index(name))


RulesLike = Rules | str | Mapping[str, Any] | None
"""What a `rules` argument takes: a `Rules`, a preset's name, a dict, or None for `classic`."""

CHOICES: dict[str, tuple[Any, ...]] = {
    name: (True, False) if kind is bool else typing.get_args(kind)
    for name, kind in typing.get_type_hints(Rules).items()
} | {"entry_rolls": ((6,), (1, 6))}
"""The values that each field allows."""


def _one_of(name: str, value: Any, allowed: tuple[Any, ...]) -> Any:
    given = value
    if name == "entry_rolls" and isinstance(value, list | tuple | set | frozenset):
        given = tuple(sorted(value, key=brief))
    for choice in allowed:
        if given == choice:
            return choice
    raise LudoError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {brief(value)}")


@functools.cache
def pack(rules: Rules) -> int:
    """The rules as the one integer that kernels take."""
    flags = {
        state.ENTER_ON_ONE: 1 in rules.entry_rolls,
        state.COUNT_SIXES: rules.three_sixes != "ignore",
        state.SEND_BACK: rules.three_sixes == "send_back",
        state.CAPTURE_BONUS: rules.capture_bonus,
        state.HOME_BONUS: rules.home_bonus,
        state.UNUSED_SIX_BONUS: rules.unused_six_bonus,
        state.WALLS: rules.blocks == "wall",
        state.NO_STACKING: rules.blocks == "forbidden",
        state.SAFE_SQUARE_BLOCKS: rules.safe_square_blocks,
        state.EXACT_FINISH: rules.exact_finish,
        state.FORCED_CAPTURE: rules.forced_capture,
        state.TWO_COLOURS: rules.two_colours,
        state.TEAMS: rules.teams,
        state.SHELTER: rules.blocks == "shelter",
    }
    return sum(flag for flag, on in flags.items() if on) | rules.players << state.PLAYERS_SHIFT


@functools.cache
def teams_of(rules: Rules) -> tuple[int, ...]:
    """Each player's team, which goes by its lowest player. Without `teams`, that is itself."""
    return tuple(state.team_of(pack(rules), player) for player in range(rules.players))


def stored_form(rules: Rules) -> dict[str, Any]:
    """The rules as stored files and identities hold them: a new option changes neither."""
    unset = later_defaults(rules, _FIRST_FIELDS)
    return {name: value for name, value in rules.to_dict().items() if name not in unset}


def checked_rules(rules: object) -> Rules:
    """The value of a `rules` argument, where None means `classic`."""
    if rules is None:
        return Rules()
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, str):
        return Rules.preset(rules)
    if isinstance(rules, Mapping):
        return Rules.from_dict(rules)
    raise LudoError(f"rules must be a Rules, a preset's name or a dict, not {brief(rules)}")
