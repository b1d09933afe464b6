"""What happened, in words. Pieces are called by their labels, 1 to 4."""

import dataclasses

from ludo_env.core.board import COLOURS, HOME, SAFE_SQUARES, START, TRACK_END, YARD, square_of
from ludo_env.position import Position
from ludo_env.rules import Rules, teams_of
from ludo_env.turn import Turn

ORDINALS = {1: "1st", 2: "2nd", 3: "3rd", 4: "4th"}


def describe(turn: Turn) -> str:
    """One roll and what came of it."""
    who, reason = turn.colour.capitalize(), turn.pass_reason
    if reason == "third_six":
        if turn.sent_back is None:
            return f"{who} rolls a third six and loses the turn"
        return f"{who} rolls a third six: piece {turn.sent_back + 1} goes back to the yard"
    if turn.piece is None:
        return f"{who} rolls {turn.die}: no move, {_obstacle(turn.before.rules, reason)}"
    return f"{who} rolls {turn.die}: piece {turn.piece + 1} {deed(turn)}"


def deed(turn: Turn) -> str:
    """What the moved piece does, such as "leaves the yard"."""
    assert turn.piece is not None
    start, end = (at.pieces[turn.colour][turn.piece] for at in (turn.before, turn.after))
    if turn.captured:
        colour, piece = turn.captured
        forced = " (a forced capture)" if _barred_by_capture(turn.before, turn.die) else ""
        return f"captures {colour} {piece + 1}{forced}"
    if start == YARD:
        return "leaves the yard"
    if end == HOME:
        return "reaches home"
    walk = "moves one square" if end - start == 1 else f"moves {end - start} squares"
    return f"{walk} to sheltered rivals" if _joins_rivals(turn, end) else walk


def why_stuck(position: Position, die: int, piece: int) -> str:
    """Why this piece of the mover's cannot use a roll that another piece can."""
    rules, colour = position.rules, position.to_move
    progress = position.pieces[colour][piece]
    if progress == HOME:
        return "it is home already"
    if piece in _barred_by_capture(position, die):
        return "another piece can capture, and captures are forced"
    alone = dict(Position.start(rules).pieces)
    alone[colour] = (progress, *alone[colour][1:])
    if 0 in Position(rules, alone, colour).legal_moves(die):
        return _obstacle(rules, "block")
    return _obstacle(rules, "entry_roll" if progress == YARD else "exact_roll")


def _barred_by_capture(position: Position, die: int) -> set[int]:
    """The pieces that could move if captures were not forced, but cannot."""
    if not position.rules.forced_capture:
        return set()
    relaxed = dataclasses.replace(position.rules, forced_capture=False)
    free = Position(relaxed, position.pieces, position.to_move)
    return {*free.legal_moves(die)} - {*position.legal_moves(die)}


def _joins_rivals(turn: Turn, end: int) -> bool:
    """Whether the move ends beside rivals on a square that is not safe."""
    rules, square = turn.after.rules, square_of(COLOURS.index(turn.colour), end)
    if rules.blocks != "shelter" or end > TRACK_END or square in SAFE_SQUARES:
        return False
    return any(
        START <= progress <= TRACK_END and square_of(COLOURS.index(colour), progress) == square
        for colour, own in turn.after.pieces.items()
        if colour not in allies_of(rules, turn.colour)
        for progress in own
    )


def _obstacle(rules: Rules, reason: str | None) -> str:
    if reason == "block" and rules.blocks == "forbidden":
        return "a piece of its team blocks it" if rules.teams else "its own piece blocks it"
    if reason == "block":
        return "a block is in the way"
    if reason == "exact_roll":
        return "an exact roll is needed"
    return f"a {'one or a six' if 1 in rules.entry_rolls else 'six'} is needed to start"


def colours_of(position: Position, player: int) -> list[str]:
    rules = position.rules
    return [colour for colour in rules.colours if rules.player_of(colour) == player]


def allies_of(rules: Rules, colour: str) -> list[str]:
    """The colours that win or lose with this one, itself among them."""
    teams = {each: teams_of(rules)[rules.player_of(each)] for each in rules.colours}
    return [each for each in rules.colours if teams[each] == teams[colour]]


def partner_of(rules: Rules, colour: str) -> str | None:
    """Under `teams`, the colour of the other player on this one's team."""
    if not rules.teams:
        return None
    return next(each for each in allies_of(rules, colour) if each != colour)


def headline(position: Position, die: int | None = None) -> str:
    """Whose turn it is, or who has won."""
    winners = [colour for player in position.winners for colour in colours_of(position, player)]
    if winners:
        return f"{' and '.join(winners).capitalize()} {'win' if len(winners) > 1 else 'wins'}"
    return f"{position.to_move.capitalize()} {'to roll' if die is None else f'to play a {die}'}"
