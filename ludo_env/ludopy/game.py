"""LUDOpy's `Game`. The engine plays four colours, and a ghost's turn is skipped."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from ludo_env.compiled.dice import NEXT_GAME, CopiedWithNewDice, derive_key, key_from_seed, roll_die
from ludo_env.core.state import NO_PIECE, NOBODY
from ludo_env.errors import LudoError, brief
from ludo_env.files.storage import PathLike, check_writable, replacing
from ludo_env.files.validation import whole_number
from ludo_env.ludopy.player import (
    LEGAL_ROW,
    PIECES_IN_SET,
    SEATS,
    Board,
    Player,
    empty_rows,
    illegal_piece_message,
    indices_of,
    observe,
    play_roll,
)
from ludo_env.ludopy.visualizer import HIST_KEYS, make_img_of_board, save_hist_video

Observation = tuple[int, np.ndarray, np.ndarray, np.ndarray, bool, bool]
"""The die, the legal pieces, the player's indices, the rivals', has it won, and has anyone."""


_MADE_ON_READ = ("players", "_hist")


class _MisuseError(LudoError, RuntimeError):
    """LUDOpy raises RuntimeError for these, which its programs may catch."""


class _SeatedPlayer(Player):
    """One of `game.players`, whose pieces follow the game and cannot be changed from outside."""

    def __init__(self) -> None:
        """The game fills in the pieces."""

    def __setattr__(self, name: str, value: object) -> None:
        if name == "pieces":
            raise _MisuseError("only a game moves its players' pieces: try moves on a new Player()")
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: object = None) -> Player:
        """A copy is free of the game, so that moves can be tried on it."""
        player = Player()
        player.pieces = self.pieces.copy()
        return player

    __copy__ = __deepcopy__


class Game(CopiedWithNewDice):
    """Call `get_observation` and then `answer_observation`, until there is a winner.

    Args:
        ghost_players: The seats, from 0 to 3, that take no part. The first of the others starts.
            As in LUDOpy, other numbers are ignored, and if all four are ghosts seat 0 plays alone.
        seed: Fixes this game's dice and those after each `reset`, and gives a copy of the game
            dice of its own. Without it, each die is drawn from `np.random` as it is rolled.

    Examples:
        >>> game, is_over = Game(ghost_players=[1, 3], seed=0), False
        >>> while not is_over:
        ...     (die, legal, own, rivals, has_won, is_over), player = game.get_observation()
        ...     is_over = game.answer_observation(legal[0] if len(legal) else -1)[-1]
        >>> game.get_pieces(game.first_winner_was)[0].tolist()
        [57, 57, 57, 57]
    """

    enemys_order = {  # noqa: RUF012 - LUDOpy has it as a dict.
        seat: [(seat + turns) % SEATS for turns in range(1, SEATS)] for seat in range(SEATS)
    }

    def __init__(self, ghost_players: Iterable[int] | None = None, seed: int | None = None) -> None:
        self.ghost_players = ghost_players
        self._is_seeded = seed is not None
        self._key = key_from_seed(seed) if self._is_seeded else 0
        self._start()

    @property
    def ghost_players(self) -> list[int]:
        """The seats that take no part."""
        return self._ghosts

    @ghost_players.setter
    def ghost_players(self, seats: Iterable[int] | None) -> None:
        if not isinstance(seats, Iterable | None) or isinstance(seats, str):
            raise LudoError(f"ghost_players must be a list of seats, not {brief(seats)}")
        self._ghosts = [] if seats is None else list(seats)

    def reset(self) -> None:
        """Start a new game, with an empty history."""
        if self._is_seeded:
            self._key = derive_key(self._key, NEXT_GAME)
        self._start()

    def _start(self) -> None:
        self._set_board((0, 0))
        self._rolls_by_colour = [0] * SEATS
        self._rolls_after_end = 0
        self._legal: list[int] = []
        # The board, die, player and round before and after each move.
        self._turns: list[tuple[Board, int, int, int]] = []
        vars(self).pop("_hist", None)
        self.current_player = self._next_seat(-1) % SEATS
        self.current_dice = -1
        self.current_start_attempts = 0
        self.round = 1
        self.first_winner_was = NOBODY
        self.observation_pending = False

    def _next_seat(self, seat: int) -> int:
        """The first seat after this one that is no ghost, counted on past 3 in the next round."""
        for later in range(seat + 1, seat + 1 + SEATS):
            if later % SEATS not in self._ghosts:
                return later
        return SEATS

    def get_observation(self) -> tuple[Observation, int]:
        """Roll the die, and return what the player to move sees and that player's seat.

        Once the game is won, each player can still observe that, with no legal piece.
        """
        if self.observation_pending:
            raise _MisuseError("answer the last observation before asking for another")
        if self.first_winner_was != NOBODY:
            if self._rolls_after_end >= SEATS:
                raise _MisuseError("the game ended with its first winner: call reset()")
            self._rolls_after_end += 1
        player = self.current_player
        if self._is_seeded:
            self.current_dice = roll_die(self._key, player, self._rolls_by_colour[player])
            self._rolls_by_colour[player] += 1
        else:
            self.current_dice = np.random.randint(1, 7)
        self.observation_pending = True
        return self._record_and_observe(), player

    def answer_observation(self, piece_to_move: int) -> Observation:
        """Move a piece, and return what the mover then sees. With no legal piece, any will do."""
        if not self.observation_pending:
            raise _MisuseError("call get_observation before answering")
        mover, die = self.current_player, self.current_dice
        if self._legal and piece_to_move not in self._legal:
            own = indices_of(self._board)[mover].tolist()
            message = illegal_piece_message(piece_to_move, die, self._legal, own)
            raise _MisuseError(f"player {mover}'s {message}")
        keeps_turn = False
        if self.first_winner_was == NOBODY:
            piece = int(piece_to_move) if self._legal else NO_PIECE
            after = play_roll(*self._board, mover, self.current_start_attempts, die, piece)
            red_yellow, green_blue, seat, self.current_start_attempts, self.first_winner_was = after
            if self._legal:
                self._set_board((red_yellow, green_blue))
            keeps_turn = seat == mover and self.first_winner_was == NOBODY
        self.observation_pending = False
        observation = self._record_and_observe()
        if not keeps_turn:
            rounds, self.current_player = divmod(self._next_seat(mover), SEATS)
            self.round += rounds
        return observation

    def _record_and_observe(self) -> Observation:
        board, die = self._board, self.current_dice
        player, winner = self.current_player, self.first_winner_was
        self._turns.append((board, die, player, self.round))
        rows = empty_rows()
        legal = observe(*board, player, die, rows)
        self._legal = PIECES_IN_SET[legal if winner == NOBODY else 0]
        pieces = rows[LEGAL_ROW, : len(self._legal)]
        return die, pieces, rows[0], rows[1:SEATS], winner == player, winner != NOBODY

    # Programs read `players[i].pieces` and `hist` at every step. So each is made at its first
    # read and then kept up to date, and a program that never reads it never pays for it.

    @functools.cached_property
    def players(self) -> list[Player]:
        """All four seats, ghosts included."""
        players: list[Player] = [_SeatedPlayer() for _ in range(SEATS)]
        self._update(players)
        return players

    def _set_board(self, board: Board) -> None:
        self._board = board
        if "players" in vars(self):
            self._update(self.players)

    def _update(self, players: list[Player]) -> None:
        for player, pieces in zip(players, indices_of(self._board), strict=True):
            pieces.setflags(write=False)
            object.__setattr__(player, "pieces", pieces)  # Which its own method refuses.

    @functools.cached_property
    def _hist(self) -> dict[str, list[Any]]:
        return {key: [] for key in HIST_KEYS}

    def get_hist(self) -> dict[str, list[Any]]:
        """Return the pieces, die, player and round before and after each move."""
        hist = self._hist
        for board, die, player, round_number in self._turns[len(hist["round"]) :]:
            hist["pieces"].append(indices_of(board))
            hist["current_dice"].append(die)
            hist["current_player"].append(player)
            hist["round"].append(round_number)
        return hist

    hist = property(get_hist)

    def __getstate__(self) -> dict[str, Any]:
        """Without `players` and `hist`, which a copy makes for itself."""
        return {name: value for name, value in vars(self).items() if name not in _MADE_ON_READ}

    def __copy__(self) -> Self:
        twin = super().__copy__()
        for name in _MADE_ON_READ:
            vars(twin).pop(name, None)
        return twin

    def get_pieces(
        self, seen_from: int | None = None
    ) -> tuple[np.ndarray | list[np.ndarray], list[np.ndarray] | None]:
        """Return a player's indices and its rivals', or all four players' and None."""
        if seen_from is None:
            return indices_of(self._board), None
        own, *rivals = indices_of(self._board, whole_number("seen_from", seen_from, 0, SEATS - 1))
        return own, rivals

    @property
    def current_move_pieces(self) -> list[int]:
        """The legal pieces in the last observation."""
        return list(self._legal)

    @property
    def current_enemys(self) -> list[np.ndarray]:
        """The rivals' indices in the last observation."""
        if not self._turns:
            return []
        board, _, player, _ = self._turns[-1]
        return indices_of(board, player)[1:]

    def get_winner_of_game(self) -> int:
        """Return the winner's seat, or -1."""
        return self.first_winner_was

    def get_winners_of_game(self) -> list[int]:
        """Return the winner in a list, which is empty until there is one."""
        return [] if self.first_winner_was == NOBODY else [self.first_winner_was]

    game_winners = property(get_winners_of_game)

    def all_players_finish(self) -> bool:
        """Raise an error, since a loop that waited for it would never end."""
        raise _MisuseError("the game ends with its first winner, and nobody plays on for places")

    def get_piece_hist(self, mode: int = 0) -> list[list[np.ndarray]]:
        """Return the history's pieces: all (0), each change (1), or each board once (2)."""
        mode = whole_number("mode", mode, 0, 2)
        boards = [board for board, *_ in self._turns]
        if mode == 1:
            boards = [board for board, _ in itertools.groupby(boards)]
        elif mode == 2:
            boards = list(dict.fromkeys(boards))
        return list(map(indices_of, boards))

    def save_hist(self, file_name: PathLike) -> None:
        """Write `get_hist()` as an `.npz` file."""
        check_writable(file_name, (".npz",))
        arrays: dict[str, Any] = self.get_hist()
        with replacing(file_name) as scratch, scratch.open("wb") as file:
            np.savez(file, **arrays)

    def render_environment(self) -> np.ndarray:
        """Return the board as an RGB image."""
        start = (self._board, self.current_dice, self.current_player, self.round)
        board, die, player, round_number = self._turns[-1] if self._turns else start
        return make_img_of_board(indices_of(board), die, player, round_number)

    def save_hist_video(
        self,
        video_out: PathLike,
        fps: float = 8,
        frame_size: tuple[int, int] | None = None,
        fourcc: str | None = None,
    ) -> None:
        """Write the history as an `.mp4`, `.avi` or `.gif`. `frame_size` is width and height."""
        save_hist_video(video_out, self.get_hist(), fps, frame_size, fourcc)
