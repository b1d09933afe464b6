"""What happened, in words. Pieces are called by their labels, 1 to 4."""

from ludo_env.core.board import HOME, YARD
from ludo_env.position import Position
from ludo_env.turn import Turn

ORDINALS = {1: "1st", 2: "2nd", 3: "3rd", 4: "4th"}


def describe(turn: Turn) -> str:
    """One roll and what came of it."""
    who = turn.colour.capitalize()
    if turn.pass_reason == "third_six":
        if turn.sent_back is None:
            return f"{who} rolls a third six and loses the turn"
        return f"{who} rolls a third six: piece {turn.sent_back + 1} goes back to the yard"
    if turn.piece is None:
        return f"{who} rolls {turn.die}: no move, {_obstacle(turn)}"
    return f"{who} rolls {turn.die}: piece {turn.piece + 1} {deed(turn)}"


def deed(turn: Turn) -> str:
    """What the moved piece does, such as "leaves the yard"."""
    assert turn.piece is not None
    start, end = (at.pieces[turn.colour][turn.piece] for at in (turn.before, turn.after))
    if turn.captured:
        colour, piece = turn.captured
        return f"captures {colour} {piece + 1}"
    if start == YARD:
        return "leaves the yard"
    if end == HOME:
        return "reaches home"
    return "moves one square" if end - start == 1 else f"moves {end - start} squares"


def _obstacle(turn: Turn) -> str:
    rules = turn.before.rules
    if turn.pass_reason == "block":
        return "its own piece blocks it" if rules.blocks == "forbidden" else "a block is in the way"
    if turn.pass_reason == "exact_roll":
        return "an exact roll is needed"
    return f"a {'one or a six' if 1 in rules.entry_rolls else 'six'} is needed to start"


def colours_of(position: Position, player: int) -> list[str]:
    rules = position.rules
    return [colour for colour in rules.colours if rules.player_of(colour) == player]


def headline(position: Position, die: int | None = None) -> str:
    """Whose turn it is, or who has won."""
    if position.winner is not None:
        winners = colours_of(position, position.winner)
        return f"{' and '.join(winners).capitalize()} {'win' if len(winners) > 1 else 'wins'}"
    return f"{position.to_move.capitalize()} {'to roll' if die is None else f'to play a {die}'}"
