"""One roll and what came of it, read off the positions before and after."""

import functools
from dataclasses import dataclass
from typing import Literal

from ludo_env.core.board import HOME, YARD
from ludo_env.position import Position
from ludo_env.rules import Rules

PassReason = Literal["third_six", "block", "exact_roll", "entry_roll"]


@dataclass(frozen=True)
class Turn:
    """A roll of `die` in `before`, with the piece that moved (None if none could)."""

    before: Position
    die: int
    piece: int | None
    after: Position

    @property
    def colour(self) -> str:
        return self.before.to_move

    @property
    def captured(self) -> tuple[str, int] | None:
        """The colour and number of the rival piece that this move sent to its yard."""
        return None if self.piece is None else self._returned_to_yard()

    @property
    def sent_back(self) -> int | None:
        """The mover's piece that a third six sent to the yard."""
        returned = self._returned_to_yard() if self.piece is None else None
        return returned[1] if returned else None

    @property
    def pass_reason(self) -> PassReason | None:
        """Why no piece moved."""
        if self.piece is not None:
            return None
        if self.die == 6 and self.before.sixes == 2:
            return "third_six"
        unfinished = [value for value in self.before.pieces[self.colour] if value != HOME]
        if any(_moves_on_empty_board(self.before.rules, value, self.die) for value in unfinished):
            return "block"
        return "entry_roll" if max(unfinished) == YARD else "exact_roll"

    def _returned_to_yard(self) -> tuple[str, int] | None:
        after = self.after.pieces
        for colour, own in self.before.pieces.items():
            for piece, progress in enumerate(own):
                if progress != YARD and after[colour][piece] == YARD:
                    return colour, piece
        return None


@functools.lru_cache(4096)
def _moves_on_empty_board(rules: Rules, progress: int, die: int) -> bool:
    pieces = dict(Position.start(rules).pieces)
    pieces["red"] = (progress, *pieces["red"][1:])
    return 0 in Position(rules, pieces).legal_moves(die)
