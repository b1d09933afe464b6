"""The value network: two hidden layers from a position's features to each player's chance."""

import math
from typing import Any, NamedTuple

import numpy as np

from ludo_agents.models.features_v1 import (
    COLOUR_COUNT,
    FEATURE_COUNT,
    FEATURE_VERSION,
    MAX_ACTIVE,
    Inputs,
    describe,
)
from ludo_agents.models.model_file import Model
from ludo_agents.models.simd import LANES, aligned, sum_rows
from ludo_env.core.jit import as_int, inline, kernel
from ludo_env.core.state import (
    NOBODY,
    PARTNERED,
    State,
    first_colour,
    has_won,
    load,
    player_count,
    team_count,
)
from ludo_env.errors import LudoError
from ludo_env.rules import Rules, pack


class Weights(NamedTuple):
    """Matrices are (inputs, outputs)."""

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray


@inline
def output_of(flags: int, state: State, player: int) -> int:
    """Which output holds a player's logit: like the features, they count from the mover."""
    return (first_colour(flags, player) - state.colour) & (1 if flags & PARTNERED else 3)


@inline
def _keep_positive(layer: np.ndarray, width: int, inputs: Inputs) -> int:
    """ReLU, written as the sparse input of the next layer."""
    count = np.uint64(0)
    for unit in range(width):
        inputs.rows[count], inputs.amounts[count] = unit, layer[unit]
        count += np.uint64(layer[unit] > 0)
    return as_int(count)


@inline
def _logits(weights: Weights, layer: np.ndarray) -> tuple[float, float, float, float]:
    a, b, c, d = (
        weights.output_bias[0],
        weights.output_bias[1],
        weights.output_bias[2],
        weights.output_bias[3],
    )
    for unit in range(len(weights.second_bias)):
        active = max(layer[unit], np.float32(0))
        a += active * weights.output[unit, 0]
        b += active * weights.output[unit, 1]
        c += active * weights.output[unit, 2]
        d += active * weights.output[unit, 3]
    return a, b, c, d


@kernel
def _evaluate(
    flags: int,
    weights: Weights,
    states: np.ndarray,
    inputs: Inputs,
    layer: np.ndarray,
    chances: np.ndarray,
) -> None:
    players, rows, amounts = player_count(flags), inputs.rows, inputs.amounts
    for index in range(len(states)):
        state = load(states[index])
        if state.winner != NOBODY:
            for player in range(players):
                chances[index, player] = has_won(flags, state, player)
            continue
        count = describe(flags, state, inputs, 0)
        sum_rows(layer, 0, weights.first_bias, weights.first, rows, amounts, 0, count)
        count = _keep_positive(layer, len(weights.first_bias), inputs)
        sum_rows(layer, 0, weights.second_bias, weights.second, rows, amounts, 0, count)
        logits = _logits(weights, layer)
        total = np.float32(0)
        for player in range(players):
            lead = logits[output_of(flags, state, player)] - logits[0]
            chances[index, player] = math.exp(min(lead, 60.0))
            total += chances[index, player] * (player < team_count(flags))
        for player in range(players):
            chances[index, player] /= total


def game_size(rules: Rules) -> str:
    """The part of the rules that a network cannot change after training."""
    if rules.two_colours or rules.teams:
        return "two sides of two colours"
    return f"{rules.players} players"


class Network:
    """An evaluator for the number of players that it was trained for, under any house rules."""

    def __init__(self, model: Model) -> None:
        model.require_features(FEATURE_VERSION)
        first = model.tensor("first", FEATURE_COUNT, None)
        second = model.tensor("second", first.shape[1], None)
        if any(width == 0 or width % LANES for width in second.shape):
            raise LudoError(f"the model's layers {second.shape} are not multiples of {LANES} wide")
        tensors = (
            first,
            model.tensor("first_bias", first.shape[1]),
            second,
            model.tensor("second_bias", second.shape[1]),
            model.tensor("output", second.shape[1], COLOUR_COUNT),
            model.tensor("output_bias", COLOUR_COUNT),
        )
        self._weights = Weights(*map(aligned, tensors))
        self._model = model

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self._model,)  # So that a copy is aligned too.

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        if game_size(rules) != game_size(self._model.rules):
            raise LudoError(
                f"this network was trained for {game_size(self._model.rules)}, "
                f"but the game has {game_size(rules)}"
            )
        width = max(MAX_ACTIVE, *self._weights.second.shape)
        layer = np.empty(width, dtype=np.float32)
        chances = np.empty((len(states), rules.players), dtype=np.float32)
        states = np.ascontiguousarray(states)
        _evaluate(pack(rules), self._weights, states, Inputs.empty(width), layer, chances)
        return chances
