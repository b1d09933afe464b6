"""A position and its moves, for a reader who knows nothing of our numbering of the squares."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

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
from ludo_env.core.pieces import on_track
from ludo_env.core.view import protected_squares
from ludo_env.rules import pack, teams_of

if TYPE_CHECKING:
    from ludo_env.move import Move
    from ludo_env.position import Position

_NEAR = 12  # Squares: what two rolls can cover.
_REFUSALS = {
    "third_six": "it is your third six in a row",
    "block": "other pieces are in the way",
    "exact_roll": "the roll is too high to get home",
    "entry_roll": "this roll brings no piece out of the yard",
}


def describe_position(position: "Position", die: int | None) -> str:
    mover = position.to_move
    if position.winner is not None:
        won = [each for each in position.pieces if _are_allies(position, each, position.winner)]
        return "\n".join([f"The game is over, won by {' and '.join(won)}.", *_board(position)])
    lines = [
        f"You play {mover}, and " + ("are to roll." if die is None else f"have rolled a {die}.")
    ]
    if position.sixes:
        lines.append(f"You have just rolled {('one six', 'two sixes')[position.sixes - 1]}.")
    if position.last_moved is not None:
        lines.append(f"Your piece {position.last_moved} moved last.")
    if position.tried:
        lines.append(f"You have used {position.tried} of your 3 tries to get out.")
    lines += _board(position)
    if die is not None and (moves := position.moves(die)):
        lines += ["Your legal moves:", *(f"- {_move(position, move)}" for move in moves)]
    elif die is not None:
        lines.append(f"You have no legal move: {_REFUSALS[str(position.why_not(die))]}.")
    return "\n".join(lines)


def _are_allies(position: "Position", colour: str, player: int) -> bool:
    teams = teams_of(position.rules)
    return teams[position.rules.player_of(colour)] == teams[player]


def _board(position: "Position") -> Iterator[str]:
    for colour, pieces in position.pieces.items():
        is_ally = _are_allies(position, colour, position.player)
        role = "you" if colour == position.to_move else "on your side" if is_ally else "a rival"
        yield f"{colour.capitalize()} ({role}):"
        for piece, progress in enumerate(pieces):
            near = _neighbours(position, colour, piece) if colour == position.to_move else []
            yield f"- piece {piece} is {'; '.join([_place(position, progress), *near])}."


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'' if number == 1 else 's'}"


def _place(position: "Position", progress: int) -> str:
    if progress in (YARD, HOME):
        return "in the yard" if progress == YARD else "home"
    if progress > TRACK_END:
        where = "in its column"
    elif progress == START:
        where = "on its start square"
    else:
        marks = {
            "on a star": position.rules.star_jumps and progress in JUMP_SQUARES,
            "on a globe": position.rules.safe_squares == "globes" and progress in GLOBE_SQUARES,
        }
        where = next((mark for mark, is_there in marks.items() if is_there), "on the track")
    return f"{where}{_protection(position, progress)}, {_count(HOME - progress, 'step')} from home"


def _protection(position: "Position", progress: int) -> str:
    return " (protected)" if holds(protected_squares(pack(position.rules)), progress) else ""


def _neighbours(position: "Position", colour: str, piece: int) -> list[str]:
    """The pieces on the track that it could meet within two rolls, nearest first."""
    own, found = position.pieces[colour][piece], []
    for other, pieces in position.pieces.items():
        for number, theirs in enumerate(pieces):
            if (other, number) == (colour, piece) or not on_track(own) & on_track(theirs):
                continue
            ahead = square_of(COLOURS.index(other) - COLOURS.index(colour), theirs - own)
            behind, name = TRACK_LENGTH - ahead, f"{other}'s piece {number}"
            if ahead == 0:
                found.append((0, f"{name} is on the same square"))
            elif other != colour and ahead <= min(_NEAR, TRACK_END - own):
                told = f"{name} is {_count(ahead, 'step')} ahead{_protection(position, theirs)}"
                found.append((ahead, told))
            elif other != colour and behind <= min(_NEAR, TRACK_END - theirs):
                found.append((behind, f"{name} is {_count(behind, 'step')} behind"))
    return [told for _, told in sorted(found)]


def _move(position: "Position", move: "Move") -> str:
    rival = "a block" if move.repelled_by == "block" else "a protected rival"
    deeds = {
        "leaves the yard": move.enters,
        "jumps on from a star": move.jumps,
        "bounces back from home": move.bounces,
        **{f"captures {colour}'s piece {piece}": True for colour, piece in move.victims},
        f"lands on {rival} and is sent back": move.repelled,
        "breaks a block": move.breaks_block,
        "forms a block": move.forms_block,
        "earns another roll": move.rolls_again,
        "wins the game": move.after.winner is not None,
    }
    done = "".join(f"{deed}, " for deed, happens in deeds.items() if happens)
    told = f"Piece {move.piece} {done}{'and ' if done else ''}ends {_place(position, move.end)}."
    if move.danger_before or move.danger_after:
        told += (
            f" Its chance of being captured by the rivals' next rolls goes from "
            f"{move.danger_before:.0%} to {move.danger_after:.0%}."
        )
    elif not move.repelled:
        told += " No rival's next roll can capture it."
    return told
