"""LUDOpy's `Game`. The engine plays four colours, and a ghost's turn is skipped."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ludo_env.compiled.copying import CopiedWithNewDice
from ludo_env.compiled.dice import KEY_LIMIT, NEXT_GAME, derive_key, key_from_seed, roll_die
from ludo_env.core.state import NO_PIECE, NOBODY, State
from ludo_env.errors import LudoError, brief
from ludo_env.files.storage import PathLike, check_writable, replacing
from ludo_env.files.validation import whole_number
from ludo_env.ludopy.player import Player
from ludo_env.ludopy.rolls import (
    LEGAL_ROW,
    PIECES_IN_SET,
    RULES,
    SEATS,
    Board,
    empty_rows,
    indices_of,
    observe,
    play_roll,
)
from ludo_env.position import from_state

if TYPE_CHECKING:
    from ludo_env.render.scene import Moment

Observation = tuple[int, np.ndarray, np.ndarray, np.ndarray, bool, bool]
"""The die, the legal pieces, the player's indices, the rivals', has it won, and has anyone."""


class _MisuseError(LudoError, RuntimeError):
    """LUDOpy raises RuntimeError for these, which its programs may catch."""


class _Entry(NamedTuple):
    """A moment of the history: each roll has one before its move and one after."""

    board: Board
    die: int
    player: int
    round: int
    winner: int


class _SeatedPlayer(Player):
    """One of `game.players`, whose pieces follow the game and cannot be changed from outside."""

    def __init__(self, game: "Game", seat: int) -> None:
        self._game, self._seat = game, seat

    @property
    def pieces(self) -> np.ndarray:
        own = indices_of(self._game._board, self._seat)[0]
        own.flags.writeable = False
        return own

    @pieces.setter
    def pieces(self, pieces: object) -> None:
        raise _MisuseError("only a game moves its players' pieces: try moves on a new Player()")

    def __deepcopy__(self, memo: object = None) -> Player:
        """A copy is free of the game, so that moves can be tried on it."""
        player = Player()
        player.set_pieces(self.pieces)
        return player

    __copy__ = __deepcopy__


class Game(CopiedWithNewDice):
    """Call `get_observation` and then `answer_observation`, until there is a winner.

    Args:
        ghost_players: The seats, from 0 to 3, that take no part. The first of the others starts.
        seed: Fixes this game's dice and those after each `reset`. Without it they follow
            `np.random.seed`. A copy of a game has dice of its own.

    Example:
        >>> game, is_over = Game(ghost_players=[1, 3], seed=0), False
        >>> while not is_over:
        ...     (die, legal, own, rivals, has_won, is_over), player = game.get_observation()
        ...     is_over = game.answer_observation(legal[0] if len(legal) else -1)[-1]
        >>> game.get_pieces(game.first_winner_was)[0].tolist()
        [57, 57, 57, 57]
    """

    def __init__(self, ghost_players: Iterable[int] | None = None, seed: int | None = None) -> None:
        self.ghost_players = ghost_players
        self._is_seeded = seed is not None
        self._start(key_from_seed(seed) if self._is_seeded else _key_from_numpy())

    @property
    def ghost_players(self) -> list[int]:
        return self._ghosts

    @ghost_players.setter
    def ghost_players(self, seats: Iterable[int] | None) -> None:
        if not isinstance(seats, Iterable | None):
            raise LudoError(f"ghost_players must be a list of seats, not {brief(seats)}")
        given = () if seats is None else seats
        ghosts = [whole_number("a ghost player", seat, 0, SEATS - 1) for seat in given]
        if len(set(ghosts)) == SEATS:
            raise LudoError("ghost_players must leave somebody to play")
        self._ghosts = ghosts

    @property
    def players(self) -> list[Player]:
        """All four seats, ghosts included."""
        return [_SeatedPlayer(self, seat) for seat in range(SEATS)]

    def reset(self) -> None:
        """Start a new game, with an empty history."""
        self._start(derive_key(self._key, NEXT_GAME) if self._is_seeded else _key_from_numpy())

    def _start(self, key: int) -> None:
        self._key = key
        self._board, self._tried, self._rolls_by_colour = (0, 0), 0, [0] * SEATS
        self._turns: list[tuple[Board, int, int, int, int]] = []  # As `_Entry`.
        self._legal: list[int] = []
        self._rolls_after_end = 0
        self.current_player = min(set(range(SEATS)) - set(self._ghosts))
        self.current_dice, self.round, self.first_winner_was = -1, 1, NOBODY
        self.observation_pending = False

    def get_observation(self) -> tuple[Observation, int]:
        """Roll the die. Returns what the player to move sees, and that player's seat.

        Once the game is won, each player can still observe that, with no legal piece.
        """
        if self.observation_pending:
            raise _MisuseError("answer the last observation before asking for another")
        if self.first_winner_was != NOBODY:
            if self._rolls_after_end >= SEATS:
                raise _MisuseError("the game ended with its first winner: call reset()")
            self._rolls_after_end += 1
        player = self.current_player
        self.current_dice = roll_die(self._key, player, self._rolls_by_colour[player])
        self._rolls_by_colour[player] += 1
        self.observation_pending = True
        return self._record_and_observe(), player

    def answer_observation(self, piece_to_move: int) -> Observation:
        """Move a piece; with no legal one, anything will do. Returns what the mover then sees."""
        if not self.observation_pending:
            raise _MisuseError("call get_observation before answering")
        if self._legal and piece_to_move not in self._legal:
            raise _MisuseError(
                f"player {self.current_player} cannot move piece {brief(piece_to_move)} with a "
                f"{self.current_dice}: the legal pieces are {self._legal}"
            )
        mover, keeps_turn = self.current_player, False
        if self.first_winner_was == NOBODY:
            piece = int(piece_to_move) if self._legal else NO_PIECE
            red_yellow, green_blue, colour, self._tried, self.first_winner_was = play_roll(
                *self._board, mover, self._tried, self.current_dice, piece
            )
            self._board = red_yellow, green_blue
            keeps_turn = colour == mover and self.first_winner_was == NOBODY
        self.observation_pending = False
        observation = self._record_and_observe()
        if not keeps_turn:
            player = mover + 1
            while player % SEATS in self._ghosts:
                player += 1
            self.current_player = player % SEATS
            self.round += player // SEATS
        return observation

    def _record_and_observe(self) -> Observation:
        board, die = self._board, self.current_dice
        player, winner = self.current_player, self.first_winner_was
        self._turns.append((board, die, player, self.round, winner))
        rows = empty_rows()
        legal = observe(*board, player, die, rows)
        self._legal = PIECES_IN_SET[legal if winner == NOBODY else 0]
        pieces = rows[LEGAL_ROW, : len(self._legal)]
        return die, pieces, rows[0], rows[1:SEATS], winner == player, winner != NOBODY

    def get_pieces(
        self, seen_from: int | None = None
    ) -> tuple[np.ndarray | list[np.ndarray], list[np.ndarray] | None]:
        """A player's indices and its rivals', or all four players' and None."""
        if seen_from is None:
            return indices_of(self._board), None
        own, *rivals = indices_of(self._board, whole_number("seen_from", seen_from, 0, SEATS - 1))
        return own, rivals

    def get_winner_of_game(self) -> int:
        """The winner's seat, or -1."""
        return self.first_winner_was

    def get_winners_of_game(self) -> list[int]:
        """The winner in a list, which is empty until there is one."""
        return [] if self.first_winner_was == NOBODY else [self.first_winner_was]

    game_winners = property(get_winners_of_game)

    def all_players_finish(self) -> bool:
        """Refused, since a loop that waited for it would never end."""
        raise _MisuseError("the game ends with its first winner, and nobody plays on for places")

    def get_hist(self) -> dict[str, list[Any]]:
        """The pieces, die, player and round before and after each move."""
        entries = list(map(_Entry._make, self._turns))
        return {
            "pieces": [indices_of(entry.board) for entry in entries],
            "current_dice": [entry.die for entry in entries],
            "current_player": [entry.player for entry in entries],
            "round": [entry.round for entry in entries],
        }

    hist = property(get_hist)

    def save_hist(self, file_name: PathLike) -> None:
        """Write `get_hist()` as an `.npz` file."""
        check_writable(file_name, (".npz",))
        arrays: dict[str, Any] = self.get_hist()
        with replacing(file_name) as scratch, scratch.open("wb") as file:
            np.savez(file, **arrays)

    def render_environment(self) -> np.ndarray:
        """The board as an RGB image."""
        from ludo_env.render.picture import picture  # Slow to import, and training needs none.

        start = (self._board, 0, self.current_player, self.round, NOBODY)
        return np.array(picture(_moment(_Entry(*(self._turns or [start])[-1]))))

    def save_hist_video(
        self,
        video_out: PathLike,
        fps: float = 8,
        frame_size: tuple[int, int] | None = None,
        fourcc: str | None = None,
    ) -> None:
        """Write the history as an `.mp4`, `.avi` or `.gif`. `frame_size` is width and height."""
        from ludo_env.render.animation import save_moments

        if fourcc is not None:
            raise LudoError("leave out fourcc: the file's suffix chooses the format")
        moments = [_moment(_Entry(*entry)) for entry in self._turns]
        save_moments(moments, video_out, fps, frame_size)


def _key_from_numpy() -> int:
    """LUDOpy's programs make their games repeat with `np.random.seed`."""
    return int(np.random.randint(KEY_LIMIT, dtype=np.int64))


def _moment(entry: _Entry) -> "Moment":
    from ludo_env.render.scene import Moment

    is_won = entry.winner != NOBODY
    state = State(*entry.board, entry.winner if is_won else entry.player, winner=entry.winner)
    return Moment(from_state(RULES, state), None if is_won else entry.die or None)
