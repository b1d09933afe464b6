"""Moves and positions in plain words. One table of phrases serves every way of telling a move.

A position is told for a reader who knows nothing of how the squares are numbered.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ludo_env.core import validity
from ludo_env.core.board import (
    COLOURS,
    GLOBE_SQUARES,
    HOME,
    JUMP_SQUARES,
    START,
    TRACK_END,
    TRACK_LENGTH,
    YARD,
    holds,
    square_of,
)
from ludo_env.core.engine import protected_squares
from ludo_env.core.flags import team_of_colour
from ludo_env.core.state import NO_PIECE, NOBODY, State, on_track
from ludo_env.rules import Rules, pack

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


# Positions.

Pieces = Mapping[str, Sequence[int]]
"""Each colour's progress by piece number."""

_NEAR = 12  # Squares: what two rolls can cover.


def describe_position(rules: Rules, state: State, pieces: Pieces, die: int | None) -> str:
    """Whose turn it is, and where every piece stands."""
    mover = COLOURS[state.colour]
    if state.winner != NOBODY:
        winners = [colour for colour in pieces if _team(rules, colour) == state.winner]
        lines = [f"The game is over, won by {' and '.join(winners)}."]
    else:
        roll = "are to roll" if die is None else f"have rolled a {die}"
        lines = [f"You play {mover}, and {roll}.", *_turn_so_far(state)]
    return "\n".join([*lines, *_board(rules, pieces, mover)])


def describe_moves(rules: Rules, moves: Sequence[Move], refusal: str | None) -> str:
    """The legal moves, or the reason why there is none."""
    if refusal:
        return f"You have no legal move: {REFUSAL_PHRASES[refusal].explanation}."
    lines = [f"- {explanation(move, _place(rules, move.end))}" for move in moves]
    return "\n".join(["Your legal moves:", *lines])


def describe_flaw(rules: Rules, state: State, flaw: validity.Flaw) -> str:
    """Why a position cannot arise."""
    colour = COLOURS[flaw.colour]
    other = COLOURS[flaw.other]
    side = "team" if rules.teams else "player"
    where = f"square {square_of(flaw.colour, flaw.progress)}"
    if flaw.progress > TRACK_END:
        where = f"{colour}'s column square {flaw.progress}"
    unshared = "which is not safe" if rules.safe_squares == "shared" else "as rivals cannot"
    uncounted = "three_sixes is 'ignore'" if rules.six_bonus else "six_bonus is off"
    return {
        validity.RIVALS_SHARE: f"{colour} and {other} share {where}, {unshared}",
        validity.FRIENDS_STACK: f"one {side} has two pieces on {where}, but blocks are forbidden",
        validity.TWO_WINNERS: f"more than one {side} has every piece home",
        validity.MOVER_IS_HOME: f"{colour} is all home, so it cannot be to move",
        validity.SIXES_UNCOUNTED: f"sixes must be 0 when {uncounted}",
        validity.MOVED_WITHOUT_SIXES: "last_moved belongs to a run of sixes, but sixes is 0",
        validity.MOVED_IS_IN_YARD: f"last_moved is piece {state.last_moved}, still in the yard",
        validity.TRIED_WITHOUT_TRIES: "tried must be 0 when tries is 1",
        validity.TRIED_WITH_A_PIECE_OUT: f"tried must be 0, since {colour} has a piece out",
    }[flaw.kind]


def _team(rules: Rules, colour: str) -> int:
    return team_of_colour(pack(rules), COLOURS.index(colour))


def _turn_so_far(state: State) -> Iterator[str]:
    if state.sixes:
        yield f"You have just rolled {'one six' if state.sixes == 1 else 'two sixes'}."
    if state.last_moved != NO_PIECE:
        yield f"Your piece {state.last_moved} moved last."
    if state.tried:
        yield f"You have used {state.tried} of your 3 tries to get out."


def _board(rules: Rules, pieces: Pieces, mover: str) -> Iterator[str]:
    for colour, own in pieces.items():
        role = "on your side" if _team(rules, colour) == _team(rules, mover) else "a rival"
        yield f"{colour.capitalize()} ({'you' if colour == mover else role}):"
        for piece, progress in enumerate(own):
            near = _neighbours(rules, pieces, colour, piece) if colour == mover else []
            yield f"- piece {piece} is {'; '.join([_place(rules, progress), *near])}."


def _steps(number: int) -> str:
    return "1 step" if number == 1 else f"{number} steps"


def _place(rules: Rules, progress: int) -> str:
    if progress == YARD:
        return "in the yard"
    if progress == HOME:
        return "home"
    if progress > TRACK_END:
        where = "in its column"
    elif progress == START:
        where = "on its start square"
    elif rules.star_jumps and progress in JUMP_SQUARES:
        where = "on a star"
    elif rules.safe_squares == "globes" and progress in GLOBE_SQUARES:
        where = "on a globe"
    else:
        where = "on the track"
    return f"{where}{_protection(rules, progress)}, {_steps(HOME - progress)} from home"


def _protection(rules: Rules, progress: int) -> str:
    return " (protected)" if holds(protected_squares(pack(rules)), progress) else ""


def _neighbours(rules: Rules, pieces: Pieces, colour: str, piece: int) -> list[str]:
    """The pieces on the track that it could meet within two rolls, nearest first."""
    own = pieces[colour][piece]
    found = []
    for other, progresses in pieces.items():
        for number, theirs in enumerate(progresses):
            if (other, number) == (colour, piece) or not (on_track(own) and on_track(theirs)):
                continue
            name = f"{other}'s piece {number}"
            ahead = square_of(COLOURS.index(other) - COLOURS.index(colour), theirs - own)
            behind = TRACK_LENGTH - ahead
            if ahead == 0:
                found.append((0, f"{name} is on the same square"))
            elif other != colour and ahead <= min(_NEAR, TRACK_END - own):
                found.append(
                    (ahead, f"{name} is {_steps(ahead)} ahead{_protection(rules, theirs)}")
                )
            elif other != colour and behind <= min(_NEAR, TRACK_END - theirs):
                found.append((behind, f"{name} is {_steps(behind)} behind"))
    return [text for _, text in sorted(found)]
