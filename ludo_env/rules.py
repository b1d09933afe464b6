"""The options of the game, and its presets.

`Rules` is the one table of options. The engine's flags, the set-up form, `describe` and the
tests' random rules all come from it.
"""

import dataclasses
import functools
import os
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ludo_env.core import flags
from ludo_env.core.board import COLOURS
from ludo_env.errors import LudoError, brief
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import PathLike, as_path
from ludo_env.files.validation import (
    canonical,
    check_version,
    choose_name,
    convert,
    named_fields,
    plain,
)

FORMAT_VERSION = 1

PRESETS: dict[str, dict[str, Any]] = {
    "classic": {},
    "standard": {"three_sixes": "send_back", "home_bonus": False, "unused_six_bonus": False},
    "danish": {
        **{"tries": 3, "three_sixes": "ignore", "capture_bonus": False, "home_bonus": False},
        **{"blocks": "repel", "safe_squares": "globes", "star_jumps": True, "bounce": True},
    },
}
PRESET_HELP = {
    "classic": "Pairs are walls. A third six only loses the turn, and captures earn a roll.",
    "standard": "A third six sends a piece back. Only sixes that move and captures earn a roll.",
    "danish": "Stars jump, globes and pairs send you back, and you get three tries for a six.",
}

_SIDES, _STARTING, _SIXES = "Players", "Starting", "Rolling again"
_MEETING, _MOVING = "Meeting other pieces", "Moving and finishing"


_FIXED_RULES = (
    "This is Ludo. Each colour races its pieces from its yard, once round a shared track, and up "
    "a column of its own to home, which is 56 steps from its start square. The first to bring "
    "every piece home wins. On a turn you roll one die and move one piece by that number, and "
    "you must move if you can. Landing on a lone rival piece that is not protected captures it, "
    "which sends it back to its yard. No rival can reach your column."
)


class Choice(NamedTuple):
    """One value of an option."""

    value: Any
    flags: int  # The engine's bits that it sets.
    label: str
    help: str  # The rule, as a sentence that stands alone. It is empty if there is none to tell.


class Option(NamedTuple):
    """One row of the table: a field of `Rules`, and the values that it allows."""

    name: str
    default: Any
    topic: str
    label: str
    choices: tuple[Choice, ...]

    @property
    def values(self) -> tuple[Any, ...]:
        return tuple(choice.value for choice in self.choices)

    def choice(self, value: object) -> Choice:
        return self.choices[self.values.index(value)]


def option(default: Any, topic: str, label: str, *choices: Choice) -> Any:
    """A field of `Rules`, with its row of the table."""
    return dataclasses.field(default=default, metadata={"row": (topic, label, choices)})


def switch(default: bool, topic: str, label: str, flag: int, on: str, off: str = "") -> Any:
    """The same for a rule that is on or off."""
    return option(default, topic, label, Choice(True, flag, "On", on), Choice(False, 0, "Off", off))


@dataclass(frozen=True)
class Rules:
    """Every house rule. The defaults are the `classic` preset; docs/rules.md explains each.

    Examples:
        >>> Rules.preset("danish", players=2, bounce=False).summary()
        'Danish rules · bounce: off'
    """

    # fmt: off
    players: int = option(4, _SIDES, "Players", *(
        Choice(n, n << flags.PLAYERS_SHIFT, str(n), f"There are {n} players.") for n in (2, 3, 4)))
    pieces: int = option(4, _SIDES, "Pieces", *(
        Choice(n, 0, str(n), f"Each colour has {n} pieces.") for n in (2, 3, 4)))
    entry_rolls: tuple[int, ...] = option((6,), _STARTING, "Leave the yard on",
        Choice((6,), 0, "Six", "A six brings a piece from the yard onto its start square."),
        Choice((1, 6), flags.ENTER_ON_ONE, "One or six",
            "A one or a six brings a piece from the yard onto its start square."))
    three_sixes: str = option("forfeit", _SIXES, "Third six in a row",
        Choice("forfeit", flags.COUNT_SIXES, "Turn lost",
            "A third six in a row cannot be used, and ends the turn."),
        Choice("send_back", flags.COUNT_SIXES | flags.SEND_BACK, "Send back",
            "A third six in a row ends the turn, and sends the piece that moved last back to its "
            "yard, unless it has left the track."),
        Choice("ignore", 0, "No penalty", "Any number of sixes in a row may be used."))
    capture_bonus: bool = switch(True, _SIXES, "Capture bonus", flags.CAPTURE_BONUS,
        "A capture earns another roll.", "A capture earns no roll.")
    home_bonus: bool = switch(True, _SIXES, "Home bonus", flags.HOME_BONUS,
        "Bringing a piece home earns another roll.", "Bringing a piece home earns no roll.")
    unused_six_bonus: bool = switch(True, _SIXES, "Unused six bonus", flags.UNUSED_SIX_BONUS,
        "A six that allows no move earns another roll.", "A six that allows no move earns no roll.")
    blocks: str = option("wall", _MEETING, "Two on a square",
        Choice("wall", flags.WALLS, "Wall",
            "Two pieces of one side on a square are a block, which rivals can neither pass nor "
            "land on."),
        Choice("passable", 0, "Passable",
            "Two pieces of one side on a square are a block, which rivals can pass but not land "
            "on."),
        Choice("shelter", flags.SHELTER, "Shelter",
            "Two pieces on a square cannot be captured, and stop nobody from passing or landing."),
        Choice("forbidden", flags.NO_STACKING, "Not allowed",
            "A move may not land on another piece of your own side, except at home."),
        Choice("repel", flags.REPEL, "Repel",
            "Two pieces of one side on a square are a block. A rival can pass it, but one that "
            "lands on it is sent back to its own yard."))
    safe_square_blocks: bool = switch(True, _MEETING, "Blocks on safe squares",
        flags.SAFE_SQUARE_BLOCKS,
        "Two pieces on a start square or another safe square are a block too.",
        "Pieces on a start square or another safe square are no block.")
    exact_finish: bool = switch(True, _MOVING, "Exact finish", flags.EXACT_FINISH,
        "A piece needs the exact roll to get home.", "Any roll that is high enough gets home.")
    forced_capture: bool = switch(False, _MEETING, "Forced capture", flags.FORCED_CAPTURE,
        "If you can capture, you must.", "You need not capture.")
    two_colours: bool = switch(False, _SIDES, "Two colours each", flags.TWO_COLOURS,
        "One player has red and yellow, the other green and blue, and both must get home. Each "
        "colour takes its own turn.")
    teams: bool = switch(False, _SIDES, "Teams", flags.TEAMS,
        "Those who sit opposite are one side, and win together when both are home.")
    pieces_out: int = option(0, _STARTING, "Pieces out at the start",
        Choice(0, 0, "None", "Every piece begins in its yard."),
        Choice(1, 0, "1", "One piece of each colour begins on its start square."), *(
        Choice(n, 0, str(n), f"Each colour begins with {n} pieces on its start square.")
        for n in (2, 3, 4)))
    tries: int = option(1, _STARTING, "Tries to get out",
        Choice(1, 0, "One", "A colour with no piece out has one roll a turn to get out."),
        Choice(3, flags.THREE_TRIES, "Three",
            "A colour with no piece out has three rolls a turn to get out."))
    six_bonus: bool = option(True, _SIXES, "Six bonus",
        Choice(True, 0, "On", "Moving with a six earns another roll."),
        Choice(False, flags.NO_SIX_BONUS, "Off", "A six earns no roll."))
    safe_squares: str = option("shared", _MEETING, "Safe squares",
        Choice("shared", 0, "Shared",
            "The four start squares and four more are safe: colours share them, and every piece "
            "there is protected."),
        Choice("globes", flags.GLOBES, "Globes",
            "A piece is protected on the four globes and on its own start square, and a rival "
            "that lands on it there is sent back to its own yard. On another colour's start "
            "square it is not protected, so entering captures it."),
        Choice("none", flags.NO_SAFE_SQUARES, "None", "No square of the track is safe."))
    star_jumps: bool = switch(False, _MOVING, "Star jumps", flags.STAR_JUMPS,
        "A roll that ends on a star carries the piece on to the next star, or from the last one "
        "home. It meets the pieces on both stars.", "No square makes a piece jump.")
    bounce: bool = switch(False, _MOVING, "Bounce", flags.BOUNCE,
        "With too high a roll, a piece goes as far as home and counts the rest backwards.",
        "A piece never moves backwards.")
    # fmt: on

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            object.__setattr__(self, name, _one_of(name, getattr(self, name), allowed))
        if conflict := _conflict(vars(self)):
            raise LudoError(conflict)

    @classmethod
    def preset(cls, name: str, **changes: Any) -> "Rules":
        """Return the `classic`, `standard` or `danish` rules, with any fields changed."""
        preset = PRESETS[choose_name("preset", name, PRESETS)]
        return cls(**preset | named_fields(changes, CHOICES))

    @classmethod
    def load(cls, path: PathLike) -> "Rules":
        """Read a TOML file whose keys are the fields, and optionally `preset`."""
        return read_toml(path, cls.from_dict)

    @classmethod
    def from_dict(cls, data: object) -> "Rules":
        """Make rules from a dict: the fields, and optionally `preset`."""
        if isinstance(data, Mapping):
            check_version(data, FORMAT_VERSION)
        fields = named_fields(data, [*CHOICES, "preset", "version"])
        fields.pop("version", None)
        preset = fields.pop("preset", "classic")
        return cls.preset(preset, **{name: _typed(name, fields[name]) for name in fields})

    def to_dict(self) -> dict[str, Any]:
        """Return every field, as JSON or TOML would hold it."""
        return dataclasses.asdict(self) | {"entry_rolls": list(self.entry_rolls)}

    def describe(self) -> str:
        """Return the rules in force, in plain words for a person or a language model."""
        topics: dict[str, list[str]] = {}
        for name in dict.fromkeys([*_DESCRIBED_FIRST, *OPTIONS]):
            if name not in _options_without_effect(self):
                sentences = topics.setdefault(OPTIONS[name].topic, [])
                if sentence := _choice_of(self, name).help:
                    sentences.append(sentence)
        lines = [f"- {topic}: {' '.join(sentences)}" for topic, sentences in topics.items()]
        return "\n".join([_FIXED_RULES, *lines])

    def summary(self) -> str:
        """Return one line: the nearest preset, and each difference but the number of players."""
        changes = {name: _differences(self, self.preset(name)) for name in PRESETS}
        nearest = min(changes, key=lambda name: len(changes[name]))
        return " · ".join([f"{nearest.capitalize()} rules", *changes[nearest]])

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
        """Return the index of the player who moves this colour."""
        name = choose_name("colour", colour, self.colours)
        return flags.player_of(pack(self), COLOURS.index(name))


RulesLike = Rules | PathLike | Mapping[str, Any] | None
"""What a `rules` argument takes: a `Rules`, a preset's name, a file's path, a dict, or None."""

OPTIONS = {
    field.name: Option(field.name, field.default, *field.metadata["row"])
    for field in dataclasses.fields(Rules)
}
CHOICES = {name: row.values for name, row in OPTIONS.items()}
"""The values that each field allows."""

_DESCRIBED_FIRST = ("players", "pieces_out", "six_bonus", "safe_squares")  # Others build on these.
# The first release's options. Later ones are stored only when they differ from their defaults.
_ALWAYS_STORED = list(OPTIONS)[: list(OPTIONS).index("teams")]


def _conflict(given: Mapping[str, Any]) -> str | None:
    """Why these options cannot go together, or None if they can."""
    players = given["players"]
    out = given["pieces_out"]
    if given["two_colours"] and players != 2:
        return f"two_colours needs players = 2, not {players}"
    if given["teams"] and players != 4:
        return f"teams needs players = 4, not {players}"
    if out > given["pieces"]:
        return f"pieces_out is at most pieces, which is {given['pieces']}, not {out}"
    if out > 1 and given["blocks"] == "forbidden":
        return f"pieces_out is at most 1 when blocks are 'forbidden', not {out}"
    if given["bounce"] and not given["exact_finish"]:
        return "bounce needs exact_finish = true: turn both off, or neither"
    return None


def _choice_of(rules: Rules, name: str) -> Choice:
    return OPTIONS[name].choice(getattr(rules, name))


def _differences(rules: Rules, preset: Rules) -> list[str]:
    return [
        f"{row.label}: {_choice_of(rules, name).label}".lower()
        for name, row in OPTIONS.items()
        if name != "players" and getattr(rules, name) != getattr(preset, name)
    ]


def _options_without_effect(rules: Rules) -> set[str]:
    unused = set() if rules.six_bonus else {"three_sixes", "unused_six_bonus"}
    if rules.safe_squares == "none" or rules.blocks in ("shelter", "forbidden"):
        unused.add("safe_square_blocks")
    if rules.bounce:
        unused.add("exact_finish")
    return unused


def _typed(name: str, value: object) -> Any:
    """A value as people type it in a file."""
    kind = type(OPTIONS[name].default)
    literal: Any = Literal
    hints = {tuple: tuple[int, ...], bool: bool}
    return convert(name, value, hints.get(kind, literal[CHOICES[name]]))


def _one_of(name: str, value: Any, allowed: tuple[Any, ...]) -> Any:
    given = value if type(value) in (bool, int, str) else plain(value)
    if name == "entry_rolls" and isinstance(given, list | tuple | set | frozenset):
        given = tuple(sorted(given, key=brief))
    for choice in allowed:
        if given == choice:
            return choice
    raise LudoError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {brief(value)}")


@functools.lru_cache(4096)
def pack(rules: Rules) -> int:
    """The rules as the one integer that the engine takes."""
    return sum(_choice_of(rules, name).flags for name in OPTIONS)


@functools.lru_cache(4096)
def teams_of(rules: Rules) -> tuple[int, ...]:
    """Each player's team, which goes by its lowest player. Without `teams`, that is itself."""
    return tuple(flags.team_of(pack(rules), player) for player in range(rules.players))


def stored_form(rules: Rules) -> dict[str, Any]:
    """The rules as stored files and identities hold them: a new option changes neither."""
    return {
        name: value
        for name, value in rules.to_dict().items()
        if name in _ALWAYS_STORED or value != OPTIONS[name].default
    }


def draw_rules(rng: random.Random, **fixed: Any) -> Rules:
    """Any allowed rules with these fields, each as likely as the others."""
    while True:
        drawn = {name: rng.choice(values) for name, values in CHOICES.items()} | fixed
        if not _conflict(drawn):
            return Rules(**drawn)


def checked_rules(rules: object) -> Rules:
    """The value of a `rules` argument, where None means `classic`."""
    if rules is None:
        return Rules()
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, str):
        is_word = rules.strip().isalpha() and not as_path(rules).is_file()
        return Rules.preset(rules) if canonical(rules) in PRESETS or is_word else Rules.load(rules)
    if isinstance(rules, os.PathLike):
        return Rules.load(rules)
    if isinstance(rules, Mapping):
        return Rules.from_dict(rules)
    raise LudoError(
        f"rules must be a Rules, a preset's name, a file's path or a dict, not {brief(rules)}"
    )
