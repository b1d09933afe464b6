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
MOVES = layout.fields["moves"]
hard = env.bot("hard")

Layers = list[tuple[jax.Array, jax.Array]]
Weights = dict[str, Layers]


class Sample(NamedTuple):
    obs: jax.Array
    legal: jax.Array
    is_learner: jax.Array
    action: jax.Array
    log_prob: jax.Array
    value: jax.Array


def new_layers(key: jax.Array, inputs: int) -> Layers:
    first = jax.random.normal(key, (inputs, WIDTH)) / inputs**0.5
    return [(first, jnp.zeros(WIDTH)), (jnp.zeros((WIDTH, 1)), jnp.zeros(1))]


def mlp(layers: Layers, inputs: jax.Array) -> jax.Array:
    (first, first_bias), (last, last_bias) = layers
    return (jax.nn.relu(inputs @ first + first_bias) @ last + last_bias)[..., 0]


def scores(weights: Weights, obs: jax.Array) -> jax.Array:
    """One small network scores each piece's move."""
    return mlp(weights["actor"], obs[:, MOVES].reshape(len(obs), 4, layout.move_size))


def evaluate(weights: Weights, obs: jax.Array, legal: jax.Array, is_learner: jax.Array) -> Any:
    """Each action's log probability, and the learner's value. `obs` is the mover's."""
    log_probs = jax.nn.log_softmax(jnp.where(legal, scores(weights, obs), -1e9))
    context = jnp.column_stack([obs[:, : MOVES.start], is_learner])
    return log_probs, jnp.where(is_learner, 1, -1) * mlp(weights["critic"], context)


def play(weights: Weights, state: ludo_env.jax.State, key: jax.Array) -> Any:
    keys = jax.random.split(key, 1 + GAMES)
    is_learner = state.current_player == 0
    log_probs, value = evaluate(weights, state.observation, state.legal_action_mask, is_learner)
    action = jax.random.categorical(keys[0], log_probs)
    action = jnp.where(is_learner, action, jax.vmap(hard)(state, keys[1:]))
    log_prob = log_probs[jnp.arange(GAMES), action]
    sample = Sample(state.observation, state.legal_action_mask, is_learner, action, log_prob, value)
    state = jax.vmap(env.step)(state, action, keys[1:])
    return state, (sample, state.rewards[:, 0], state.terminated)


def advantages(values: jax.Array, last: jax.Array, rewards: jax.Array, ended: jax.Array) -> Any:
    def back(later: jax.Array, step: Any) -> Any:
        td_error, goes_on = step
        advantage = td_error + GAE_LAMBDA * goes_on * later
        return advantage, advantage

    td_errors = rewards + ~ended * jnp.vstack([values[1:], last]) - values
    return jax.lax.scan(back, jnp.zeros(GAMES), (td_errors, ~ended), reverse=True)[1]


def loss(weights: Weights, old: Sample, advantage: jax.Array) -> jax.Array:
    log_probs, value = evaluate(weights, old.obs, old.legal, old.is_learner)
    ratio = jnp.exp(log_probs[jnp.arange(len(log_probs)), old.action] - old.log_prob)
    normalised = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    surrogate = jnp.minimum(ratio * normalised, jnp.clip(ratio, 1 - CLIP, 1 + CLIP) * normalised)
    entropy = -(jnp.exp(log_probs) * log_probs).sum(axis=1)
    value_loss = (value - old.value - advantage) ** 2
    return (value_loss - old.is_learner * (surrogate + ENTROPY * entropy)).mean()


def optimise(learner: Any, minibatch: Any) -> Any:
    """A step of RMSprop."""
    weights, squares = learner
    grads = jax.grad(loss)(weights, *minibatch)
    squares = jax.tree.map(lambda mean, grad: 0.95 * mean + 0.05 * grad**2, squares, grads)
    steps = jax.tree.map(lambda grad, mean: grad / (mean**0.5 + 1e-6), grads, squares)
    weights = jax.tree.map(lambda weight, step: weight - LEARNING_RATE * step, weights, steps)
    return (weights, squares), None


def update(carried: Any, key: jax.Array) -> Any:
    learner, state = carried
    playing, shuffling = jax.random.split(key)
    keys = jax.random.split(playing, ROLLOUT)
    state, (samples, rewards, ended) = jax.lax.scan(partial(play, learner[0]), state, keys)
    is_learner = state.current_player == 0
    _, last = evaluate(learner[0], state.observation, state.legal_action_mask, is_learner)
    rollout = samples, advantages(samples.value, last, rewards, ended)
    order = jax.random.permutation(shuffling, ROLLOUT * GAMES).reshape(MINIBATCHES, -1)
    minibatches = jax.tree.map(lambda each: jnp.concatenate(each)[order], rollout)
    return (jax.lax.scan(optimise, learner, minibatches)[0], state), None


def train(updates: int, key: jax.Array) -> Weights:
    actor, critic, resetting, learning = jax.random.split(key, 4)
    weights = {
        "actor": new_layers(actor, layout.move_size),
        "critic": new_layers(critic, MOVES.start + 1),
    }
    learner = weights, jax.tree.map(jnp.zeros_like, weights)
    state = jax.vmap(env.init)(jax.random.split(resetting, GAMES))
    (learner, _), _ = jax.lax.scan(update, (learner, state), jax.random.split(learning, updates))
    return learner[0]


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
