"""One roll and what came of it."""

import functools
from dataclasses import dataclass

from ludo_env.core.board import YARD
from ludo_env.core.engine import Refusal
from ludo_env.move import Move
from ludo_env.position import Position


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

    @functools.cached_property
    def move(self) -> Move | None:
        """What the move did, if there was one."""
        return next(
            (each for each in self.before.moves(self.die) if each.piece == self.piece), None
        )

    @property
    def victims(self) -> tuple[tuple[str, int], ...]:
        """The colour and number of each rival piece that it captured."""
        return self.move.victims if self.move else ()

    @property
    def captured(self) -> tuple[str, int] | None:
        """The first of the `victims`. Only a star jump can have a second."""
        return self.victims[0] if self.victims else None

    @property
    def repelled(self) -> bool:
        """Whether the piece that moved went to its own yard."""
        return self.move is not None and self.move.repelled

    @property
    def sent_back(self) -> int | None:
        """The mover's piece that a third six sent to the yard."""
        piece = self.before.last_moved
        if piece is None or self.piece is not None:
            return None
        was, now = (each.pieces[self.colour][piece] for each in (self.before, self.after))
        return piece if was != now == YARD else None

    @property
    def tries_again(self) -> bool:
        """Whether the colour has another of its three tries to get out."""
        return self.after.tried > self.before.tried

    @property
    def rolls_again(self) -> bool:
        """Whether it earned a bonus roll, which another try is not."""
        keeps_turn = self.after.to_move == self.colour and self.after.winner is None
        return keeps_turn and not self.tries_again

    @property
    def pass_reason(self) -> Refusal | None:
        """Why no piece moved: "third_six", "block", "exact_roll" or "entry_roll"."""
        return self.before.why_not(self.die) if self.piece is None else None
