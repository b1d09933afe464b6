import os
import pickle
import random
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import chisquare

import ludo_agents
import ludo_env.jax
from ludo_env import LudoError, Position, PositionBatch, Rules
from ludo_env.compiled.dice import DICE, REST_OF_GAME, scrambled
from ludo_env.core.arithmetic import below
from ludo_env.rules import draw_rules
from strategies import SIZES, crowded_position

DANISH = Rules.preset("danish", players=3, pieces=2)
DRAWN = [draw_rules(random.Random(seed), **size) for seed, size in enumerate(SIZES)]


def each_game(tree, count):
    tree = jax.tree.map(np.asarray, tree)
    return [jax.tree.map(lambda field, row=row: field[row], tree) for row in range(count)]


def boards_of(env, positions):
    return jax.tree.map(lambda *fields: np.stack(fields), *map(env.from_position, positions))


def dice_of(key):
    """What a step with this key rolls. Pinning it keeps each seed's games."""
    low, high = np.asarray(jax.random.bits(key, (2,), np.uint32), np.uint64)[:, None]
    seed = high << np.uint64(32) | low
    while True:
        seed = scrambled(seed, np.array([REST_OF_GAME], np.uint64))
        yield 1 + below(int(scrambled(seed, np.array([DICE], np.uint64))[0]), 6)


def next_choice(position, die, piece, dice):
    while (position := position.play(die, piece)).winner is None:
        legal = position.legal_moves(die := next(dice))
        if len({position.pieces[position.to_move][each] for each in legal}) > 1:
            return position, die
        piece = min(legal, default=None)
    return position, 0


@pytest.mark.parametrize("rules", [Rules(), Rules.preset("danish"), *DRAWN])
def test_crowded_positions_read_and_play_as_they_do_outside(rules):
    rng, hard, normal = random.Random(0), ludo_agents.load("hard"), ludo_agents.load("normal")
    batch = PositionBatch.of(crowded_position(rules, rng) for _ in range(96))
    dice = np.array([rng.randint(1, 6) for _ in batch], np.int32)
    legal = batch.legal_mask(dice)
    pieces = np.array([rng.choice([*np.flatnonzero(row)] or [-1]) for row in legal], np.int32)
    env, onehot = (ludo_env.jax.make(rules, name) for name in ("tactical", "onehot"))
    with jax.disable_jit():  # Compiling for each set of rules would take minutes.
        boards = boards_of(env, batch)
        assert np.array_equal(jax.vmap(env.legal_mask)(boards, dice), legal)
        after = jax.vmap(env.play)(boards, dice, pieces)
        assert env.to_positions(after) == batch.play(dice, pieces)
        assert np.array_equal(jax.vmap(onehot.observe)(boards, dice), batch.observe("onehot", dice))
        seen = jax.vmap(env.observe)(boards, dice)
        assert np.allclose(seen, batch.observe("tactical", dice), rtol=0, atol=1e-7)
        states, asked = ludo_env.jax.State(*[None] * 6, boards, dice), legal.any(axis=1)
        for bot in (normal, hard):
            chosen = jax.vmap(env.bot(bot.name), (0, None))(states, jax.random.key(0))
            assert np.array_equal(chosen[asked], bot.choose_many(batch[asked], dice[asked]))


@pytest.fixture(scope="module")
def played():
    """Two seeds of 64 games under `jit`, `vmap` and `scan`, with a forfeit now and then."""
    env = ludo_env.jax.make(DANISH, "onehot", auto_reset=True)

    def step(state, keys):
        action = jax.vmap(env.bot("random"))(state, keys)
        action = jnp.where(jax.vmap(jax.random.uniform)(keys) < 0.003, 3, action)
        after = jax.vmap(env.step)(state, action, keys)
        return after, (state, action, after)

    def run(keys):
        return jax.lax.scan(step, jax.vmap(env.init)(keys[0]), keys[1:])[1]

    keys = jax.random.split(jax.random.key(0), (2, 41, 64))
    steps = jax.tree.map(
        lambda field: field.reshape(-1, *field.shape[3:]), jax.jit(jax.vmap(run))(keys)
    )
    return env, each_game(steps, 2 * 40 * 64), keys[:, 1:].ravel()


def test_whole_games_follow_position(played):
    env, steps, keys = played
    won = forfeited = 0
    for row, (before, action, after) in list(enumerate(steps))[::3]:
        (position, die), (shown, shown_die) = env.to_position(before), env.to_position(after)
        assert after.current_player == shown.player
        assert np.flatnonzero(after.legal_action_mask).tolist() == [*shown.legal_moves(shown_die)]
        assert np.array_equal(after.observation, ludo_env.observe(shown, shown_die, "onehot"))
        if action not in position.legal_moves(die):
            forfeited, rewards = (
                forfeited + 1,
                [0.5 - 1.5 * (n == position.player) for n in range(3)],
            )
        elif (end := next_choice(position, die, action, dice_of(keys[row])))[0].winner is not None:
            won, rewards = won + 1, [1.5 * (n == end[0].winner) - 0.5 for n in range(3)]
        else:
            assert (shown, shown_die) == end
            rewards = [0, 0, 0]
        assert (after.rewards.tolist(), after.terminated) == (rewards, any(rewards))
    assert won > 20 and forfeited


def test_the_first_player_and_the_random_bot_are_fair(played):
    _, steps, _ = played
    firsts = [int(after.current_player) for *_, after in steps if after.terminated]
    assert chisquare(np.bincount(firsts, minlength=3)).pvalue > 0.001
    assert chisquare(np.bincount([action for _, action, _ in steps])[:2]).pvalue > 0.001


def test_only_32_bits_come_out(played):
    assert not jax.config.jax_enable_x64
    assert max(field.itemsize for field in jax.tree.leaves(played[1][0])) == 4


def test_a_finished_game_stays_finished_and_pays_once():
    rules, key = Rules(teams=True), jax.random.key(0)
    env, home = ludo_env.jax.make(rules, "onehot"), (56,) * 4
    pieces = {"red": (55, 56, 56, 56), "green": (-1,) * 4, "yellow": home, "blue": (-1,) * 4}
    state = ludo_env.jax.State(
        *[None] * 6, env.from_position(Position(rules, pieces)), jnp.int32(1)
    )
    for action, rewards in [(0, [1, -1, 1, -1]), (1, [-1, 1, -1, 1]), (-4, [-1, 1, -1, 1])]:
        over = env.step(state, jnp.int32(action), key)
        again = env.step(state.replace(board=over.board, die=over.die), jnp.int32(0), key)
        assert (over.rewards.tolist(), again.rewards.tolist()) == (rewards, [0] * 4)
        assert over.terminated and again.terminated and again.legal_action_mask.all()
        assert env.to_position(again) == env.to_position(over)
    won = env.from_position(Position(rules, pieces | {"red": home}))
    assert env.terminated(won) and env.rewards(won).tolist() == [1, -1, 1, -1]
    assert not env.terminated(state.board) and not env.rewards(state.board).any()


def test_to_positions_gives_each_games_position_and_die(played):
    env, steps, _ = played
    games = [before for before, *_ in steps[::400][:12]]
    states = jax.tree.map(lambda *fields: np.stack(fields).reshape(3, 4, -1).squeeze(), *games)
    positions, dice = env.to_positions(states)
    assert list(zip(positions, dice, strict=True)) == list(map(env.to_position, games))


def test_the_environment_can_be_pickled():
    env = ludo_env.jax.make(DANISH, "onehot", auto_reset=True)
    twin = pickle.loads(pickle.dumps(env))
    assert (twin.rules, twin.observation_shape) == (DANISH, env.observation_shape)
    assert twin._auto_reset
    assert twin.legal_mask(twin.from_position(Position.start(DANISH)), 6).tolist() == [1, 1, 0, 0]


ON_TWO_DEVICES = """
import jax, numpy as np, ludo_env.jax

env = ludo_env.jax.make({"players": 2}, "onehot", auto_reset=True)
tactical = ludo_env.jax.make({"players": 2})
init, mesh, split = jax.vmap(env.init), jax.make_mesh((2,), ("games",)), jax.P("games")
keys = jax.random.split(jax.random.key(0), 256)
sharded = jax.device_put(keys, jax.NamedSharding(mesh, split))

def play(keys):
    state = init(keys)
    state = jax.vmap(env.step)(state, jax.vmap(env.bot("hard"))(state, keys), keys)
    return jax.vmap(tactical.observe)(state.board, state.die)

def by_device(function):
    return jax.shard_map(function, mesh=mesh, in_specs=split, out_specs=split)

# Each device's 128 games are enough for the slow ones to be gathered.
found = [env.to_positions(jax.jit(function)(sharded)) for function in (init, by_device(init))]
assert found[0][0] == found[1][0] and np.array_equal(found[0][1], found[1][1])
for function in (play, by_device(play)):
    jax.jit(function).lower(sharded)
with jax.set_mesh(mesh):
    jax.jit(play).lower(sharded)
"""


def test_games_split_over_devices_by_shard_map_or_by_the_default_mesh():
    env = os.environ | {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    subprocess.run([sys.executable, "-c", ON_TWO_DEVICES], env=env, check=True)


def test_mistakes_are_named():
    env = ludo_env.jax.make()
    board = env.from_position(Position.start("classic"))
    for mistake, cause in [
        (lambda: ludo_env.jax.make(observation="board"), "tactical, onehot"),
        (lambda: env.bot("champion"), "random, easy, normal, hard"),
        (lambda: env.play(board, 6.0, 0), "a die is one whole number, not float32"),
        (lambda: env.legal_mask(board, jnp.ones(3, int)), "use jax.vmap"),
        (lambda: env.from_position(Position.start("danish")), "expected a Position under"),
        (lambda: env.to_position(jax.tree.map(lambda x: x[None], board)), "takes one game"),
    ]:
        with pytest.raises(LudoError, match=cause):
            mistake()
