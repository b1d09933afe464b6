"""Playing on through passes and forced moves, to the next real choice."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from ludo_env.compiled.dice import DICE, REST_OF_GAME, scrambled
from ludo_env.core.arithmetic import below, where
from ludo_env.core.engine import has_choice, play
from ludo_env.core.state import NO_PIECE, NOBODY, State, begin_turn
from ludo_env.core.view import first_piece_on
from ludo_env.jax.board import either, in_64_bits, look, narrow, number
from ludo_env.jax.integers import array_of

_SHARE, _FEWEST = 16, 8


class Rolling(NamedTuple):
    """What a game holds between two decisions, beside its position."""

    die: int  # To be played next.
    answer: int  # A legal piece for that roll, or NO_PIECE.
    next_first: int  # The colour that begins a new game if this one ends, or NOBODY.
    winner: int = NOBODY  # Of the first game that ended on the way.
    goes_on: int = 1


class _Packed(NamedTuple):
    """XLA repeats a whole roll for each array that it gives, so there must be few."""

    red_yellow: jax.Array
    green_blue: jax.Array
    rest: jax.Array  # Four bits for each other field, plus one so that none is negative.
    seed: jax.Array  # It moves on with each roll.


def _pack(state: State, rolling: Rolling, seed: jax.Array) -> _Packed:
    rest = sum((field + 1) << 4 * place for place, field in enumerate([*state[2:], *rolling]))
    return _Packed(array_of(state.red_yellow), array_of(state.green_blue), array_of(rest), seed)


def _unpack(game: _Packed) -> tuple[State, Rolling]:
    count = len(State._fields) - 2
    rest = [(number(game.rest) >> 4 * n & 15) - 1 for n in range(count + len(Rolling._fields))]
    return State(*map(number, game[:2]), *rest[:count]), Rolling(*rest[count:])


def noise_of(seed: jax.Array, index: int) -> int:
    """63 random bits from a seed of 64. `jax.random` would cost more than the roll itself."""
    return number(scrambled(seed, jnp.uint64(index)))


def die_of(seed: jax.Array) -> int:
    return 1 + below(noise_of(seed, DICE), 6)


def _roll(flags: int, start: State, game: _Packed) -> _Packed:
    """Play the waiting roll unless it asks for a choice, and then draw the next."""
    state, (die, answer, first, winner, goes_on) = _unpack(game)
    view, starts = look(flags, state, die)
    plays = goes_on & (die != 0) & ((answer != NO_PIECE) | (has_choice(starts) == 0))
    piece = where(answer != NO_PIECE, answer, first_piece_on(view.pieces, starts))
    state = either(plays, play(flags, state, view, die, piece), state)

    winner = where(winner == NOBODY, state.winner, winner)
    state = either((state.winner != NOBODY) & (first != NOBODY), begin_turn(start, first), state)
    seed = scrambled(game.seed, jnp.uint64(REST_OF_GAME))
    die = where(state.winner != NOBODY, 0, where(plays, die_of(seed), die))
    return _pack(state, Rolling(die, NO_PIECE, first, winner, plays), seed)


def _until_all_stop(roll: Callable[[_Packed], _Packed], games: _Packed) -> _Packed:
    """Most games stop within a few rolls and a few need a hundred, so those go on by themselves."""

    def going(games: _Packed) -> jax.Array:
        return narrow(_unpack(games)[1].goes_on)

    def until(left: int, games: _Packed) -> _Packed:
        return lax.while_loop(lambda games: going(games).sum() > left, roll, games)

    size = len(games.rest)
    if size < _SHARE * _FEWEST:
        return until(0, games)
    games = until(size // _SHARE, games)
    (rows,) = jnp.nonzero(going(games), size=size // _SHARE, fill_value=size)
    few = until(0, jax.tree.map(lambda field: field[rows], games))
    return jax.tree.map(lambda field, new: field.at[rows].set(new, mode="drop"), games, few)


def to_next_choice(
    flags: int, start: State, state: State, rolling: Rolling, seed: jax.Array
) -> tuple[State, Rolling]:
    """For one game. Under any number of `vmap`s, it plays all their games as one batch."""

    @custom_vmap
    @in_64_bits
    def roll_on(games: _Packed) -> _Packed:
        flat = _until_all_stop(partial(_roll, flags, start), jax.tree.map(jnp.ravel, games))
        return jax.tree.map(lambda field: field.reshape(games.rest.shape), flat)

    @roll_on.def_vmap
    @in_64_bits
    def _(size: int, is_batched: list[_Packed], games: _Packed) -> tuple[_Packed, Any]:
        def spread(field: jax.Array, has_axis: bool) -> jax.Array:
            return field if has_axis else lax.broadcast(field, (size,))

        after = roll_on(jax.tree.map(spread, games, *is_batched))
        return after, jax.tree.map(lambda _: True, after)

    return _unpack(roll_on(jax.tree.map(jnp.asarray, _pack(state, rolling, seed))))
