"""A position in words, for a reader who knows nothing of how the squares are numbered."""

from collections.abc import Iterator, Mapping, Sequence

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
from ludo_env.words.moves import REFUSAL_PHRASES, Move, explanation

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
