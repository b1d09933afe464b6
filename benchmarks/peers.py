"""The other libraries, each driven the quickest plain way known."""

import random
from collections.abc import Callable
from typing import Any

import jax
import pgx
import pyspiel
from pgx.experimental import act_randomly, auto_reset

from benchmarks.timing import Work


def maedn_in_cpp() -> Work:
    """A step is one roll with its move or pass."""
    game = pyspiel.load_game("maedn", {"players": 4})
    bots = [pyspiel.make_uniform_random_bot(player, player) for player in range(4)]

    def work() -> int:
        state = game.new_initial_state()
        pyspiel.evaluate_bots(state, bots, random.getrandbits(31))
        return state.move_number() // 2

    return work


def maedn_from_python() -> Work:
    """A step is one roll by either player, a pass included, with observation and mask."""
    game = pyspiel.load_game("maedn", {"players": 2})

    def work() -> int:
        state = game.new_initial_state()
        while not state.is_terminal():
            state.apply_action(int(6 * random.random()))
            state.observation_tensor()
            state.apply_action(state.legal_actions_mask().index(1))
        return state.move_number() // 2

    return work


def maedn_children() -> Work:
    """A step is `child`, which makes the state after a move.

    It copies the game's history, so this takes only the first rolls of each game: its best case.
    """
    game = pyspiel.load_game("maedn", {"players": 2})
    rng = random.Random(0)
    moves = []
    for _ in range(100):
        state = game.new_initial_state()
        for _ in range(20):
            action = rng.choice(state.legal_actions())
            if not state.is_chance_node():
                moves.append((state, action))
            state = state.child(action)

    def work() -> int:
        for state, action in moves:
            state.child(action)
        return len(moves)

    return work


def compiled_steps(init: Callable[..., Any], step: Callable[..., Any]) -> Work:
    """Random legal actions in 4,096 games of an environment with Pgx's interface."""
    keys = jax.random.split(jax.random.PRNGKey(0), 4096)

    @jax.jit
    def advance(state: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        key, acting, chance = jax.random.split(key, 3)
        actions = act_randomly(acting, state.legal_action_mask)
        return jax.vmap(step)(state, actions, jax.random.split(chance, len(keys))), key

    carried = [jax.jit(jax.vmap(init))(keys), keys[0]]

    def work() -> int:
        carried[:] = jax.block_until_ready(advance(*carried))
        return len(keys)

    return work


def pgx_steps(game: str) -> Work:
    """A step is one action in one of 4,096 games, compiled, with its observation and mask."""
    env = pgx.make(game)
    return compiled_steps(env.init, auto_reset(env.step, env.init))
