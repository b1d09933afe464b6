"""A move in words: one table of phrases, and the three ways of putting them together."""

from typing import Any, NamedTuple, TypeAlias

from ludo_env.core.board import HOME, YARD
from ludo_env.rules import Rules

Move: TypeAlias = Any
"""A `ludo_env.Move`. That class is built on this module."""


class Phrase(NamedTuple):
    """One thing that a move can do, as each reader is told it. Empty if that reader is not."""

    caption: str = ""  # Under a picture, which shows the squares.
    explanation: str = ""  # In `Position.describe`, for a reader who sees no board.
    summary: str = ""  # In `str(move)`, for a programmer who knows the squares' numbers.


PHRASES = {
    "enters": Phrase("leaves the yard", "leaves the yard"),
    "jumps": Phrase("jumps from a star", "jumps on from a star", "jumping from the star at {star}"),
    "bounces": Phrase("bounces back {bounce}", "bounces back from home", "bouncing back from home"),
    "captures": Phrase("captures {victims}", "captures {victims}", "capturing {victims}"),
    "repelled_by_block": Phrase(
        "is repelled to its yard by a block",
        "lands on a block and is sent back",
        "repelled by a block at {square}",
    ),
    "repelled_by_globe": Phrase(
        "is repelled to its yard by a rival on a globe",
        "lands on a protected rival and is sent back",
        "repelled by a protected piece at {square}",
    ),
    "reaches_home": Phrase("reaches home"),
    "breaks_block": Phrase("breaks a block", "breaks a block"),
    "forms_block": Phrase("forms a block", "forms a block"),
    "reaches_safety": Phrase("reaches safety"),
    "reaches_column": Phrase("reaches its column"),
    "joins_rivals": Phrase("joins sheltered rivals"),
    "rolls_again": Phrase(explanation="earns another roll"),
    "wins": Phrase(explanation="wins the game"),
}

# A short caption has space for only the first of these that happens.
_MINOR = ("forms_block", "reaches_safety", "reaches_column", "joins_rivals", "breaks_block")

REFUSAL_PHRASES = {
    "third_six": Phrase("it is a third six", "it is your third six in a row"),
    "forced_capture": Phrase("another piece can capture, and captures are forced"),
    "block": Phrase("{obstacle}", "other pieces are in the way"),
    "exact_roll": Phrase("an exact roll is needed", "the roll is too high to get home"),
    "entry_roll": Phrase(
        "a {entry_roll} is needed to start", "this roll brings no piece out of the yard"
    ),
    "home": Phrase("it is home already"),
}
"""Each answer of `Position.why_not`."""


def _events_of(move: Move) -> dict[str, bool]:
    """Whether the move does what each key of PHRASES names."""
    others = {
        "repelled_by_block": move.repelled_by == "block",
        "repelled_by_globe": move.repelled_by == "globe",
        "joins_rivals": False,  # Only the board can tell.
        "wins": move.after.winner is not None,
    }
    return {name: others[name] if name in others else getattr(move, name) for name in PHRASES}


def _phrases(events: dict[str, bool], form: str, **details: object) -> list[str]:
    texts = (getattr(PHRASES[name], form) for name, happens in events.items() if happens)
    return [text.format(**details) for text in texts if text]


def _victims(move: Move, first_number: int) -> str:
    names = (f"{colour}'s piece {piece + first_number}" for colour, piece in move.victims)
    return " and ".join(names)


def summary(move: Move, first_number: int) -> str:
    """Such as "piece 2 from 27 to 32, capturing yellow's piece 1"."""
    names = {YARD: "the yard", HOME: "home"}
    start = names.get(move.start, move.start)
    end = names.get(move.end, move.end)
    phrases = _phrases(
        _events_of(move),
        "summary",
        star=move.landings[0],
        victims=_victims(move, first_number),
        square=move.repelled_at,
    )
    return ", ".join([f"piece {move.piece + first_number} from {start} to {end}", *phrases])


def explanation(move: Move, destination: str) -> str:
    """Whole sentences on what the move does, where it ends, and the danger there."""
    phrases = _phrases(_events_of(move), "explanation", victims=_victims(move, 0))
    ending = f"and ends {destination}" if phrases else f"ends {destination}"
    text = f"Piece {move.piece} {', '.join([*phrases, ending])}."
    if move.danger_before or move.danger_after:
        text += (
            f" Its chance of being captured by the rivals' next rolls goes from "
            f"{move.danger_before:.0%} to {move.danger_after:.0%}."
        )
    elif not move.repelled:
        text += " No rival's next roll can capture it."
    return text


def caption(
    move: Move, *, is_forced: bool = False, joins_rivals: bool = False, complete: bool = False
) -> str:
    """Such as "jumps from a star and captures green's piece 2". Pieces count from 1.

    `is_forced` says that the rules forbid another move because this one captures, and
    `joins_rivals` that it ends on a square with rivals. A `complete` caption leaves nothing out.
    """
    is_stopped_on_star = move.repelled_at == move.landings[0] and not move.captures
    events = _events_of(move) | {
        "enters": move.start == YARD,
        "jumps": move.jumps and not is_stopped_on_star,
        "breaks_block": move.breaks_block and not move.repelled,
        "reaches_safety": move.reaches_safety and not move.enters,
        "reaches_column": move.reaches_column and not move.reaches_home,
        "joins_rivals": joins_rivals and not move.reaches_safety,
    }
    minor = {name: events.pop(name) for name in _MINOR}
    phrases = _phrases(
        events,
        "caption",
        bounce="to where it stood" if move.end == move.start else "from home",
        victims=_victims(move, 1) + (" (a forced capture)" if is_forced else ""),
    )
    if not phrases:
        steps = move.landings[0] - move.start
        phrases = ["moves one square" if steps == 1 else f"moves {steps} squares"]
    minor_phrases = _phrases(minor, "caption")
    *others, last = phrases + (minor_phrases if complete else minor_phrases[:1])
    return f"{', '.join(others)} and {last}" if others else last


def why_stuck(rules: Rules, refusal: str | None) -> str:
    """The caption for an answer of `Position.why_not`."""
    obstacle = "a block is in the way"
    if rules.blocks == "forbidden":
        obstacle = "a piece of its team blocks it" if rules.teams else "its own piece blocks it"
    entry_roll = "one or a six" if 1 in rules.entry_rolls else "six"
    return REFUSAL_PHRASES[str(refusal)].caption.format(obstacle=obstacle, entry_roll=entry_roll)
