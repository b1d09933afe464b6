"""PPO against Hard, wholly inside `jax.jit`, with three seeds under `vmap`. It needs only JAX.

The learner is player 0. Hard's decisions stay in the rollout, where only the critic learns from
them, so every game steps at once. Each policy is then scored on the benchmark's `duel` task.
"""

import argparse
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

import ludo_agents
import ludo_env.jax
from ludo_agents import benchmark

GAMES, ROLLOUT, MINIBATCHES, WIDTH = 256, 32, 8, 32
LEARNING_RATE, GAE_LAMBDA, CLIP, ENTROPY = 5e-3, 0.9, 0.2, 0.01

task = benchmark.TASKS["duel"]
env = ludo_env.jax.make(task.rules, task.observation, auto_reset=True)
layout = ludo_env.observation_layout(task.observation, task.rules)
MOVES, hard = layout.fields["moves"], env.bot("hard")

Layers = list[tuple[jax.Array, jax.Array]]
Weights = dict[str, Layers]


class Sample(NamedTuple):
    seen: jax.Array
    legal: jax.Array
    is_ours: jax.Array
    action: jax.Array
    log_chance: jax.Array
    value: jax.Array


def new_layers(key: jax.Array, inputs: int) -> Layers:
    first = jax.random.normal(key, (inputs, WIDTH)) / inputs**0.5
    return [(first, jnp.zeros(WIDTH)), (jnp.zeros((WIDTH, 1)), jnp.zeros(1))]


def through(layers: Layers, inputs: jax.Array) -> jax.Array:
    (first, first_bias), (last, last_bias) = layers
    return (jax.nn.relu(inputs @ first + first_bias) @ last + last_bias)[..., 0]


def scores(weights: Weights, seen: jax.Array) -> jax.Array:
    """One small network scores each piece's move."""
    return through(weights["actor"], seen[:, MOVES].reshape(len(seen), 4, layout.move_size))


def judge(weights: Weights, seen: jax.Array, legal: jax.Array, is_ours: jax.Array) -> Any:
    """Each action's log probability, and the learner's value. `seen` is the mover's view."""
    logs = jax.nn.log_softmax(jnp.where(legal, scores(weights, seen), -1e9))
    context = jnp.column_stack([seen[:, : MOVES.start], is_ours])
    return logs, jnp.where(is_ours, 1, -1) * through(weights["critic"], context)


def play(weights: Weights, state: ludo_env.jax.State, key: jax.Array) -> Any:
    keys, is_ours = jax.random.split(key, 1 + GAMES), state.current_player == 0
    logs, value = judge(weights, state.observation, state.legal_action_mask, is_ours)
    action = jax.random.categorical(keys[0], logs)
    action = jnp.where(is_ours, action, jax.vmap(hard)(state, keys[1:]))
    taken = logs[jnp.arange(GAMES), action]
    sample = Sample(state.observation, state.legal_action_mask, is_ours, action, taken, value)
    state = jax.vmap(env.step)(state, action, keys[1:])
    return state, (sample, state.rewards[:, 0], state.terminated)


def advantages(values: jax.Array, last: jax.Array, rewards: jax.Array, ended: jax.Array) -> Any:
    def back(later: jax.Array, step: Any) -> Any:
        advantage = step[0] + GAE_LAMBDA * step[1] * later
        return advantage, advantage

    errors = rewards + ~ended * jnp.vstack([values[1:], last]) - values
    return jax.lax.scan(back, jnp.zeros(GAMES), (errors, ~ended), reverse=True)[1]


def loss(weights: Weights, old: Sample, advantage: jax.Array) -> jax.Array:
    logs, value = judge(weights, old.seen, old.legal, old.is_ours)
    ratio = jnp.exp(logs[jnp.arange(len(logs)), old.action] - old.log_chance)
    scaled = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    gain = jnp.minimum(ratio * scaled, jnp.clip(ratio, 1 - CLIP, 1 + CLIP) * scaled)
    gain -= ENTROPY * (jnp.exp(logs) * logs).sum(axis=1)
    return ((value - old.value - advantage) ** 2 - old.is_ours * gain).mean()


def descend(learner: Any, minibatch: Any) -> Any:
    """A step of RMSprop."""
    weights, squares = learner
    slopes = jax.grad(loss)(weights, *minibatch)
    squares = jax.tree.map(lambda mean, slope: 0.95 * mean + 0.05 * slope**2, squares, slopes)
    steps = jax.tree.map(lambda slope, mean: slope / (mean**0.5 + 1e-6), slopes, squares)
    return (jax.tree.map(lambda w, step: w - LEARNING_RATE * step, weights, steps), squares), None


def update(carried: Any, key: jax.Array) -> Any:
    (learner, state), (playing, shuffling) = carried, jax.random.split(key)
    keys = jax.random.split(playing, ROLLOUT)
    state, (samples, rewards, ended) = jax.lax.scan(partial(play, learner[0]), state, keys)
    is_ours = state.current_player == 0
    _, last = judge(learner[0], state.observation, state.legal_action_mask, is_ours)
    rollout = samples, advantages(samples.value, last, rewards, ended)
    order = jax.random.permutation(shuffling, ROLLOUT * GAMES).reshape(MINIBATCHES, -1)
    minibatches = jax.tree.map(lambda each: jnp.concatenate(each)[order], rollout)
    return (jax.lax.scan(descend, learner, minibatches)[0], state), None


def train(updates: int, key: jax.Array) -> Weights:
    actor, critic, dealing, learning = jax.random.split(key, 4)
    weights = {
        "actor": new_layers(actor, layout.move_size),
        "critic": new_layers(critic, MOVES.start + 1),
    }
    learner = weights, jax.tree.map(jnp.zeros_like, weights)
    state = jax.vmap(env.init)(jax.random.split(dealing, GAMES))
    return jax.lax.scan(update, (learner, state), jax.random.split(learning, updates))[0][0][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000, help="by both players, a seed")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    updates = options.steps // (GAMES * ROLLOUT)
    keys = jax.random.split(jax.random.key(0), options.seeds)
    trained = jax.jit(jax.vmap(partial(train, updates)))(keys)

    results, scoring = [], jax.jit(scores)
    for seed in range(options.seeds):
        weights = jax.tree.map(lambda each, seed=seed: each[seed], trained)
        policy = ludo_agents.from_policy(partial(scoring, weights), task.observation)
        results.append(benchmark.score(policy, task))
        low, high = results[-1].ci95
        print(f"Seed {seed} wins {results[-1].win_rate:.1%} ({low:.1%} to {high:.1%})")
    print(benchmark.summarise({"PPO in JAX": results}).to_markdown())


if __name__ == "__main__":
    main()
