"""What a move does, as the engine records it: for one position, and for a batch."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from ludo_env.compiled.batch_kernels import STORY, TACTICS, explain_moves
from ludo_env.core.board import COLOURS, HOME, PIECES, YARD
from ludo_env.core.state import NOBODY, State
from ludo_env.core.tactics import Tactics

if TYPE_CHECKING:
    from collections.abc import Callable

    from ludo_env.position import Position


@dataclass(frozen=True)
class Move:
    """One legal move, from `Position.moves`.

    Example:
        >>> from ludo_env import Position
        >>> position = Position({"players": 2}, {"red": (-1, -1, 27, 56), "yellow": (0, 6, 0, 0)})
        >>> print(*position.moves(5))
        piece 2 from 27 to 32, capturing yellow's piece 1
    """

    FEATURES: ClassVar[tuple[str, ...]] = (
        *("captures", "enters", "reaches_safety", "reaches_column", "reaches_home"),
        *("forms_block", "breaks_block", "jumps", "repelled", "rolls_again"),
        *("danger_before", "danger_after", "progress"),
    )
    """The attributes that are the columns of `Moves.features`. Each is from 0 to 1."""

    piece: int
    start: int
    """Its progress before the move."""
    end: int
    """Its progress after any jump or bounce, which is -1 if it is repelled."""
    captures: bool
    enters: bool
    """It leaves the yard, and is not repelled."""
    reaches_safety: bool
    """It ends protected on the track."""
    reaches_column: bool
    """It leaves the track, for its column or straight for home."""
    reaches_home: bool
    forms_block: bool
    """It joins one other piece of its side, on a square where two are a block."""
    breaks_block: bool
    """It leaves one other piece of its side alone on such a square."""
    jumps: bool
    bounces: bool
    repelled: bool
    """It goes to its own yard."""
    rolls_again: bool
    danger_before: float
    """The chance that one roll by each rival colour would capture it where it stands."""
    danger_after: float
    """The same where it ends, in the position after the move."""
    after: "Position" = field(repr=False)
    victims: tuple[tuple[str, int], ...]
    """The colour and number of each piece that it captures. A jump can capture two."""
    landings: tuple[int, ...]
    """The progress of each square that it lands on: two for a jump, even if it is repelled."""
    repelled_at: int | None
    """The first of those that repels it."""
    repelled_by: Literal["block", "globe"] | None

    @property
    def progress(self) -> float:
        """The share of its way from the yard to home that the piece has come, after the move."""
        return (self.end - YARD) / (HOME - YARD)

    def words(self, first_number: int = 0) -> str:
        """As `str` gives it. Pictures number the pieces from 1."""
        told = [
            f"piece {self.piece + first_number} from {_place(self.start)} to {_place(self.end)}"
        ]
        if self.jumps:
            told.append(f"jumping from the star at {self.landings[0]}")
        if self.bounces:
            told.append("bouncing back from home")
        if self.victims:
            victims = (f"{colour}'s piece {piece + first_number}" for colour, piece in self.victims)
            told.append(f"capturing {' and '.join(victims)}")
        if self.repelled:
            rival = "a block" if self.repelled_by == "block" else "a protected piece"
            told.append(f"repelled by {rival} at {self.repelled_at}")
        return ", ".join(told)

    def __str__(self) -> str:
        return self.words()


def _place(progress: int) -> str:
    return {YARD: "the yard", HOME: "home"}.get(progress, str(progress))


def moves_of(
    flags: int, state: np.ndarray, die: int, position_of: "Callable[[State], Position]"
) -> tuple[Move, ...]:
    """For a STATE array of one element."""
    tactics, stories = np.zeros((1, PIECES), TACTICS), np.zeros((1, PIECES), STORY)
    explain_moves(flags, state, np.array([die]), tactics, stories)
    moves = []
    for piece, (told, story) in enumerate(zip(*tactics.tolist(), *stories.tolist(), strict=True)):
        (is_legal, *facts), (after, landing, arrival, repelled_at, meets_block, *victims) = (
            told,
            story,
        )
        if is_legal:
            known = Tactics(*facts)
            moves.append(
                Move(
                    piece,
                    **known._asdict(),
                    after=position_of(State(*after)),
                    victims=tuple(
                        (COLOURS[n // PIECES], n % PIECES) for n in victims if n != NOBODY
                    ),
                    landings=(landing, arrival) if known.jumps else (landing,),
                    repelled_at=repelled_at if known.repelled else None,
                    repelled_by=("block" if meets_block else "globe") if known.repelled else None,
                )
            )
    return tuple(moves)


class Moves:
    """The moves of a batch, from `PositionBatch.moves`, with a row a position and a column a piece.

    It has `legal`, and each number and each yes or no of a `Move`, as an (N, 4) array that is 0
    where `legal` is false.
    """

    legal: np.ndarray

    def __init__(self, flags: int, states: np.ndarray, dice: np.ndarray) -> None:
        self._tactics = np.zeros((len(states), PIECES), TACTICS)
        explain_moves(flags, states, dice, self._tactics, np.zeros((0, PIECES), STORY))

    def __getattr__(self, name: str) -> Any:
        if name not in (TACTICS.names or ()):
            raise AttributeError(f"the moves of a batch have no {name!r}")
        column = self._tactics[name]
        vars(self)[name] = column.astype(np.int64 if column.dtype == np.int8 else column.dtype)
        return vars(self)[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(TACTICS.names or ())})

    def __len__(self) -> int:
        return len(self._tactics)

    @property
    def piece(self) -> np.ndarray:
        return self.legal * np.arange(PIECES)

    @property
    def progress(self) -> np.ndarray:
        return self.legal * (self.end - YARD) / (HOME - YARD)

    @functools.cached_property
    def features(self) -> np.ndarray:
        """(N, 4, F) float32, with the columns named in `Move.FEATURES`."""
        features = np.empty((len(self), PIECES, len(Move.FEATURES)), np.float32)
        *stored, _ = Move.FEATURES
        columns = [(name, np.float32) for name in Move.FEATURES]
        features.view(columns)[:, :, 0][stored] = self._tactics[stored]
        features[:, :, -1] = self.progress
        return features
