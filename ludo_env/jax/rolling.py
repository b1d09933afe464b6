"""Playing on through passes and forced moves, to the next real choice."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from ludo_env.compiled.dice import DICE, REST_OF_GAME, scrambled
from ludo_env.compiled.records import STATE
from ludo_env.core.arithmetic import below, where
from ludo_env.core.engine import first_piece_on, has_choice, play
from ludo_env.core.state import NO_PIECE, NOBODY, State, begin_turn
from ludo_env.jax.tracing import (
    alike,
    array_of,
    as_int32,
    as_integer,
    in_64_bits,
    view_and_moves,
    where_state,
)

# In a large batch, the slowest sixteenth of the games finish as a batch of their own.
_SLOW_SHARE = 16
_LARGE_BATCH = 128


class Rolling(NamedTuple):
    """What a game holds between two decisions, beside its position. Each is from -1 to 6."""

    die: int  # To be played next.
    answer: int  # A legal piece for that roll, or NO_PIECE.
    next_first: int  # The colour that begins a new game if this one ends, or NOBODY.
    winner: int = NOBODY  # Of the first game that ended on the way.
    goes_on: int = 1


class _Packed(NamedTuple):
    """A `State` and a `Rolling`. XLA repeats a whole roll for each array, so there must be few."""

    red_yellow: jax.Array
    green_blue: jax.Array
    rest: jax.Array  # All the other fields, each plus one so that none is negative.
    seed: jax.Array  # It moves on with each roll.


# A field of `State` gets as many bits as the engine's own arrays give it, so any value fits.
_BITS = [8 * STATE[name].itemsize for name in State._fields[2:]] + [3] * len(Rolling._fields)
*_SHIFTS, _TOTAL_BITS = itertools.accumulate(_BITS, initial=0)
if _TOTAL_BITS > 63:
    raise OverflowError("the fields of State no longer fit in _Packed.rest: add another array")


def _pack(state: State, rolling: Rolling, seed: jax.Array) -> _Packed:
    fields = zip([*state[2:], *rolling], _SHIFTS, strict=True)
    rest = sum((value + 1) << shift for value, shift in fields)
    return _Packed(array_of(state.red_yellow), array_of(state.green_blue), array_of(rest), seed)


def _unpack(game: _Packed) -> tuple[State, Rolling]:
    rest = as_integer(game.rest)
    values = [as_integer(game.red_yellow), as_integer(game.green_blue)]
    for shift, bits in zip(_SHIFTS, _BITS, strict=True):
        values.append(((rest >> shift) & (2**bits - 1)) - 1)
    return State(*values[: len(State._fields)]), Rolling(*values[len(State._fields) :])


def noise_of(seed: jax.Array, index: int) -> int:
    """63 random bits from a seed of 64. `jax.random` would cost more than the roll itself."""
    return as_integer(scrambled(seed, jnp.uint64(index)))


def die_of(seed: jax.Array) -> int:
    return 1 + below(noise_of(seed, DICE), 6)


def _roll(flags: int, start: State, game: _Packed) -> _Packed:
    """Play the waiting roll unless it asks for a choice, and then draw the next."""
    state, (die, answer, first, winner, goes_on) = _unpack(game)
    view, starts = view_and_moves(flags, state, die)
    plays = goes_on & (die != 0) & ((answer != NO_PIECE) | (has_choice(starts) == 0))
    piece = where(answer != NO_PIECE, answer, first_piece_on(view.pieces, starts))
    state = where_state(plays, play(flags, state, view, die, piece), state)

    winner = where(winner == NOBODY, state.winner, winner)
    resets = (state.winner != NOBODY) & (first != NOBODY)
    state = where_state(resets, begin_turn(start, first), state)
    seed = scrambled(game.seed, jnp.uint64(REST_OF_GAME))
    die = where(state.winner != NOBODY, 0, where(plays, die_of(seed), die))
    return _pack(state, Rolling(die, NO_PIECE, first, winner, plays), seed)


def _until_all_stop(roll: Callable[[_Packed], _Packed], games: _Packed) -> _Packed:
    """Most games stop within a few rolls and a few need a hundred, so those go on by themselves."""

    def going(games: _Packed) -> jax.Array:
        return as_int32(_unpack(games)[1].goes_on)

    def until(left: int, games: _Packed) -> _Packed:
        return lax.while_loop(lambda games: going(games).sum() > left, roll, games)

    # Games on several devices cannot be gathered into one batch.
    is_sharded = any(jax.typeof(games.rest).sharding.spec)
    if games.rest.size < _LARGE_BATCH or is_sharded:
        return until(0, games)
    size, shape = games.rest.size, games.rest.shape
    games = until(size // _SLOW_SHARE, jax.tree.map(jnp.ravel, games))
    is_going = going(games)
    with jax.enable_x64(False):  # JAX expands `nonzero` later, when 64-bit mode is off again.
        (rows,) = jnp.nonzero(is_going, size=size // _SLOW_SHARE, fill_value=size)
    slow = until(0, jax.tree.map(lambda field: field[rows], games))
    games = jax.tree.map(lambda field, new: field.at[rows].set(new, mode="drop"), games, slow)
    return jax.tree.map(lambda field: field.reshape(shape), games)


def to_next_choice(
    flags: int, start: State, state: State, rolling: Rolling, seed: jax.Array
) -> tuple[State, Rolling]:
    """For one game. Under any number of `vmap`s, it plays all their games as one batch."""

    @custom_vmap
    @in_64_bits
    def roll_on(games: _Packed) -> _Packed:
        return _until_all_stop(partial(_roll, flags, start), games)

    @roll_on.def_vmap
    @in_64_bits
    def _(size: int, is_batched: list[_Packed], games: _Packed) -> tuple[_Packed, Any]:
        return roll_on(games), is_batched[0]  # `alike` has given every field the new axis.

    return _unpack(roll_on(alike(jax.tree.map(jnp.asarray, _pack(state, rolling, seed)))))
