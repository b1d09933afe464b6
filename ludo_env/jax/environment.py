"""The environment, as pure functions of one game."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, overload

import jax
import jax.numpy as jnp
import numpy as np

from ludo_env import position as positions
from ludo_env.batch import PositionBatch, from_states
from ludo_env.compiled.dice import FIRST_PLAYER, NOISE
from ludo_env.compiled.records import STATE
from ludo_env.core import bots, engine
from ludo_env.core.arithmetic import bit_at, where
from ludo_env.core.board import PIECES
from ludo_env.core.engine import first_piece_on, pieces_on
from ludo_env.core.flags import drawn_colour, player_of, team_count
from ludo_env.core.rewards import stakes_won
from ludo_env.core.state import NO_PIECE, NOBODY, begin_turn
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import choose_name
from ludo_env.jax.rolling import Rolling, die_of, noise_of, to_next_choice
from ludo_env.jax.tracing import (
    OBSERVE,
    Board,
    alike,
    as_int32,
    as_integer,
    in_64_bits,
    to_board,
    to_state,
    view_and_moves,
    where_state,
)
from ludo_env.observations.encoder import encoder_for
from ludo_env.position import Position
from ludo_env.rules import Rules, RulesLike, checked_rules, pack

_BOTS = {bot.__name__: bot for bot in (bots.random, bots.easy, bots.normal, bots.hard)}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """One game at a decision, under Pgx's names."""

    current_player: jax.Array
    observation: jax.Array
    """What `current_player` sees."""
    legal_action_mask: jax.Array
    """All true once the game is over, so that a softmax over it stays finite."""
    rewards: jax.Array
    """One for each player, for the step that ended the game."""
    terminated: jax.Array
    truncated: jax.Array
    """Always false."""
    board: Board
    """The position, for the functions of a single roll."""
    die: jax.Array
    """The roll that waits, or 0 once the game is over."""

    def replace(self, **changes: Any) -> "State":
        return dataclasses.replace(self, **changes)


class Env:
    """Ludo under fixed rules, for `jit`, `vmap` and `scan`. `make` gives one.

    Args:
        rules: A `Rules`, a preset's name, a file's path or a dict.
        observation: "tactical" or "onehot".
        auto_reset: Whether the step that ends a game also begins the next. It then gives the old
            game's `rewards` and `terminated`, and the rest from the new one.
    """

    num_actions = PIECES

    def __init__(
        self, rules: RulesLike = None, observation: str = "tactical", *, auto_reset: bool = False
    ) -> None:
        self._rules = checked_rules(rules)
        self._auto_reset = bool(auto_reset)
        self._flags = pack(self._rules)
        self._observation = choose_name("observation for JAX", observation, OBSERVE)
        self._start = positions.to_state(Position.start(self._rules))
        self._roll_on = partial(to_next_choice, self._flags, self._start)
        for name in ("init", "step", "legal_mask", "play", "observe"):
            # One operation at a time, a call outside the caller's own `jit` would take seconds.
            setattr(self, name, jax.jit(getattr(self, name)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the arguments, and not the compiled functions."""
        return partial(Env, auto_reset=self._auto_reset), (self._rules, self._observation)

    @property
    def rules(self) -> Rules:
        return self._rules

    @property
    def num_players(self) -> int:
        return self._rules.players

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return encoder_for(self._observation, self._rules).shape

    @in_64_bits
    def init(self, key: jax.Array) -> State:
        """Return a new game, at its first decision."""
        seed = _seed_of(key)
        first = drawn_colour(self._flags, noise_of(seed, FIRST_PLAYER))
        # A game can end before anyone has a choice. Another then begins.
        rolling = Rolling(die_of(seed), NO_PIECE, next_first=first)
        game, rolling = self._roll_on(begin_turn(self._start, first), rolling, seed)
        return self._state(game, rolling.die, jnp.zeros(self.num_players, np.float32), False)

    @in_64_bits
    def step(self, state: State, action: jax.Array, key: jax.Array) -> State:
        """Move a piece, and play on to the next decision, by any player.

        A piece that cannot move loses the game. A finished game stays as it is, with no reward.
        """
        flags = self._flags
        seed = _seed_of(key)
        game = to_state(state.board)
        die = as_integer(state.die)
        piece = _whole("an action", action)
        was_over = die == 0
        moves = self._is_legal(game, die, piece)
        forfeits = (was_over | moves) == 0
        offender = where(forfeits, player_of(flags, game.colour), NOBODY)
        first = NOBODY
        die = where(moves, die, 0)
        if self._auto_reset:
            first = drawn_colour(flags, noise_of(seed, FIRST_PLAYER))
            game = where_state(moves, game, begin_turn(self._start, first))
            die = where(moves, die, die_of(seed))
        rolling = Rolling(die, where(moves, piece, NO_PIECE), first)
        game, rolling = self._roll_on(game, rolling, seed)
        ends = forfeits | moves & (rolling.winner != NOBODY)
        rewards = jnp.where(as_int32(ends), self._rewards(rolling.winner, offender), 0)
        return self._state(game, rolling.die, rewards, ends | was_over)

    def bot(self, name: str) -> Callable[[State, jax.Array], jax.Array]:
        """Return a scripted bot, as a function from a state and a key to an action."""
        return jax.jit(partial(self._bot_action, choose_name("bot", name, _BOTS)))

    @in_64_bits
    def _bot_action(self, name: str, state: State, key: jax.Array) -> jax.Array:
        game = to_state(state.board)
        die = as_integer(state.die)
        view, starts = view_and_moves(self._flags, game, die)
        noise = noise_of(_seed_of(key), NOISE)
        return as_int32(_BOTS[name](bots.Question(self._flags, game, view, die, starts, noise)))

    @in_64_bits
    def legal_mask(self, board: Board, die: jax.Array) -> jax.Array:
        """Return the pieces that may move with this roll. If none may, the roll is a pass."""
        view, starts = view_and_moves(self._flags, to_state(board), _whole("a die", die))
        bits = as_int32(pieces_on(view.pieces, starts))
        return (bits >> np.arange(PIECES, dtype=np.int32)) & 1 != 0

    @in_64_bits
    def play(self, board: Board, die: jax.Array, piece: jax.Array) -> Board:
        """Return the board after one roll.

        Compiled code cannot raise. So in place of a piece that cannot move, it moves the lowest
        that can, or else passes.
        """
        game = to_state(board)
        roll = _whole("a die", die)
        given = _whole("a piece", piece)
        view, starts = view_and_moves(self._flags, game, roll)
        moved = where(self._is_legal(game, roll, given), given, first_piece_on(view.pieces, starts))
        after = engine.play(self._flags, game, view, roll, moved)
        can_roll = (game.winner == NOBODY) & (roll >= 1) & (roll <= 6)
        return to_board(where_state(can_roll, after, game))

    @in_64_bits
    def observe(self, board: Board, die: jax.Array | int = 0) -> jax.Array:
        """Return what the player to move sees. A die of 0 is the moment before the roll."""
        game = to_state(board)
        roll = where(game.winner == NOBODY, _whole("a die", die), 0)
        return OBSERVE[self._observation](self._flags, game, roll)

    @in_64_bits
    def current_player(self, board: Board) -> jax.Array:
        """Return the player to move."""
        return as_int32(player_of(self._flags, to_state(board).colour))

    def terminated(self, board: Board) -> jax.Array:
        """Return whether the game is won."""
        return jnp.asarray(board.winner) != NOBODY

    @in_64_bits
    def rewards(self, board: Board) -> jax.Array:
        """Return a reward for each player: zeros until the game is won."""
        return jnp.where(self.terminated(board), self._rewards(to_state(board).winner, NOBODY), 0)

    @in_64_bits
    def from_position(self, position: Position) -> Board:
        """Return the board of a `Position`."""
        if not isinstance(position, Position) or position.rules != self._rules:
            raise LudoError(f"expected a Position under {self._rules}, not {brief(position)}")
        return to_board(positions.to_state(position))

    @overload
    def to_position(self, game: State) -> tuple[Position, int]: ...
    @overload
    def to_position(self, game: Board) -> Position: ...
    def to_position(self, game: State | Board) -> tuple[Position, int] | Position:
        """Return one game's `Position`, and for a `State` its die too. Call it outside `jit`."""
        if isinstance(game, State):
            return self.to_position(game.board), int(game.die)
        if np.ndim(game.colour):
            raise LudoError("to_position takes one game: for a batch, call to_positions")
        return positions.from_state(self._rules, to_state(game, int))

    @overload
    def to_positions(self, games: State) -> tuple[PositionBatch, np.ndarray]: ...
    @overload
    def to_positions(self, games: Board) -> PositionBatch: ...
    def to_positions(
        self, games: State | Board
    ) -> tuple[PositionBatch, np.ndarray] | PositionBatch:
        """Return a batch of games as a `PositionBatch`, and for a `State` their dice too.

        Several batch axes are flattened into one, as `ravel` does. Call it outside `jit`.
        """
        if isinstance(games, State):
            return self.to_positions(games.board), _flat(games.die)
        states = np.zeros(np.size(games.colour), STATE)
        for name, values in to_state(games, _flat)._asdict().items():
            states[name] = values
        return from_states(self._rules, states)

    def _is_legal(self, game: engine.State, die: int, piece: int) -> int:
        view, starts = view_and_moves(self._flags, game, die)
        return bit_at(pieces_on(view.pieces, starts), piece & 3) & (piece >= 0) & (piece < PIECES)

    def _rewards(self, winner: int, offender: int) -> jax.Array:
        won = [stakes_won(self._flags, winner, offender, n) for n in range(self.num_players)]
        return jnp.stack([*map(as_int32, won)]).astype(np.float32) / (team_count(self._flags) - 1)

    def _state(self, game: engine.State, die: int, rewards: jax.Array, is_over: int) -> State:
        board = to_board(game)
        roll = as_int32(die)
        terminated = as_int32(is_over) != 0
        # In `init`, these would otherwise be constants.
        _, rewards, terminated, truncated = alike((roll, rewards, terminated, jnp.bool_(False)))
        return State(
            current_player=self.current_player(board),
            observation=self.observe(board, roll),
            legal_action_mask=self.legal_mask(board, roll) | (roll == 0),
            rewards=rewards,
            terminated=terminated,
            truncated=truncated,
            board=board,
            die=roll,
        )


def _seed_of(key: jax.Array) -> jax.Array:
    # Asked for 64 bits, JAX would draw them only later, with its 64-bit mode off again.
    low, high = jax.random.bits(key, (2,), np.uint32).astype(np.uint64)
    return high << np.uint64(32) | low


def _flat(array: jax.Array) -> np.ndarray:
    return np.array(array, np.int64).ravel()


def _whole(what: str, value: Any) -> int:
    array = jnp.asarray(value)
    if array.ndim or not jnp.issubdtype(array.dtype, np.integer):
        raise LudoError(
            f"{what} is one whole number, not {array.dtype} of shape {array.shape}; "
            "for many games, use jax.vmap"
        )
    return as_integer(array)
