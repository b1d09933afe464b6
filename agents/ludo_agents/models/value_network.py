"""The value network: two hidden layers from a position's features to each player's chance to win.

The forward pass comes first, then the same pass as a bot inside the compiled game loop, and last
`ValueNetwork`, which checks a stored model and offers both.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ludo_agents.models.features import (
    MAX_ACTIVE,
    NOTES_SHAPE,
    describe,
    empty_inputs,
    feature_count,
    require_known,
    responder_flags,
)
from ludo_agents.models.inputs import Inputs
from ludo_agents.models.model_file import Model
from ludo_env.compiled.jit import address_of, kernel
from ludo_env.compiled.loop import LANES, Bot, view_in
from ludo_env.compiled.matrices import LAYER_MULTIPLE, aligned, packed, positive_units, sum_rows
from ludo_env.compiled.records import array_at, load, on_stack, state_in
from ludo_env.core.arithmetic import inline, lowest_bit, subroutine
from ludo_env.core.board import COLOUR_COUNT
from ludo_env.core.engine import has_choice, play, take_move
from ludo_env.core.flags import (
    PARTNERED,
    first_colour,
    player_count,
    player_of,
    team_count,
    team_of,
)
from ludo_env.core.state import NOBODY, State, has_won
from ludo_env.errors import LudoError
from ludo_env.files.validation import convert
from ludo_env.rules import Rules, pack


class Weights(NamedTuple):
    """Matrices are (inputs, outputs)."""

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray

    def packed(self) -> "Weights":
        """A copy that is quicker to `evaluate`, with the first layer in 16 bits."""
        return Weights(packed(self.first), *map(aligned, self[1:]))


class Workspace(NamedTuple):
    """The weights, and the buffers that one thread needs for a forward pass."""

    feature_version: int
    weights: Weights
    inputs: Inputs
    layer: np.ndarray

    @classmethod
    def of(cls, feature_version: int, weights: Weights) -> "Workspace":
        size = MAX_ACTIVE + sum(weights.second.shape)
        layer = aligned(np.empty(size, np.float32))
        return cls(feature_version, weights, empty_inputs(size), layer)


@inline
def output_of(flags: int, state: State, player: int) -> int:
    """Which output holds a player's logit: like the features, they count from the mover."""
    return (first_colour(flags, player) - state.colour) & (1 if flags & PARTNERED else 3)


@inline
def keep_positive(layer: np.ndarray, width: int, inputs: Inputs, count: int) -> int:
    """ReLU, written as the sparse input of the next layer from index `count` on."""
    for column in range(0, width, LAYER_MULTIPLE):
        active = positive_units(layer, column)
        while active:
            unit, index = np.uint64(column + lowest_bit(active)), np.uint64(count)
            inputs.rows[index], inputs.amounts[index] = unit, layer[unit]
            active &= active - 1
            count += 1
    return count


@inline
def write_chances(
    flags: int,
    state: State,
    weights: Weights,
    active: Inputs,
    first: int,
    end: int,
    out: np.ndarray,
    row: int,
) -> None:
    """The output layer and its softmax over the teams, from the last layer's active units."""
    bias, output = weights.output_bias, weights.output
    a, b, c, d = bias[0], bias[1], bias[2], bias[3]
    for index in range(first, end):
        unit, amount = np.uint64(active.rows[index]), active.amounts[index]
        a += amount * output[unit, 0]
        b += amount * output[unit, 1]
        c += amount * output[unit, 2]
        d += amount * output[unit, 3]
    total = np.float32(0)
    for player in range(player_count(flags)):
        logit = (a, b, c, d)[output_of(flags, state, player)] - a
        out[row, player] = math.exp(min(logit, 60.0)) if logit else 1.0
        if player < team_count(flags):
            total += out[row, player]
    for player in range(player_count(flags)):
        out[row, player] /= total


@subroutine
def evaluate(flags: int, state: State, space: Workspace, out: np.ndarray, row: int) -> None:
    """The forward pass: write each player's chance to win into `out[row]`."""
    if state.winner != NOBODY:
        for player in range(player_count(flags)):
            out[row, player] = has_won(flags, state, player)
        return
    version, weights, inputs, layer = space
    rows, amounts = inputs.rows, inputs.amounts
    count = describe(version, flags, state, inputs)
    sum_rows(layer, weights.first_bias, weights.first, rows, amounts, 0, count)
    count = keep_positive(layer, len(weights.first_bias), inputs, 0)
    sum_rows(layer, weights.second_bias, weights.second, rows, amounts, 0, count)
    count = keep_positive(layer, len(weights.second_bias), inputs, 0)
    write_chances(flags, state, weights, inputs, 0, count, out, row)


@kernel
def evaluate_all(flags: int, states: np.ndarray, space: Workspace, chances: np.ndarray) -> None:
    for index in range(len(states)):
        state = load(states[index])
        if index and state == load(states[index - 1]):  # A search meets runs of equal passes.
            for player in range(chances.shape[1]):
                chances[index, player] = chances[index - 1, player]
        else:
            evaluate(flags, state, space, chances, index)


# The bot keeps its buffers on the stack, so that threads share nothing. That limits their size.
_MOST_UNITS = 4096  # In both hidden layers together.
_BUFFER_SHAPE = (MAX_ACTIVE + _MOST_UNITS,)
_new_buffers = on_stack(
    np.dtype(
        [
            ("layer", np.float32, (_MOST_UNITS,)),
            ("notes", np.int64, NOTES_SHAPE),
            ("rows", np.int32, _BUFFER_SHAPE),
            ("amounts", np.float32, _BUFFER_SHAPE),
            ("chances", np.float32, (1, COLOUR_COUNT)),
        ]
    )
)

# The game loop hands the bot one array: these numbers, and then the address of each tensor.
_VERSION, _RESPONDS, _ROWS, _FIRST_WIDTH, _SECOND_WIDTH, _TENSORS = range(6)
_MEMORY = _TENSORS + len(Weights._fields)


@inline
def _weights_in(memory: np.ndarray) -> Weights:
    first_width, second_width = memory[_FIRST_WIDTH], memory[_SECOND_WIDTH]
    addresses = memory[_TENSORS:]
    return Weights(
        array_at(addresses[0], (memory[_ROWS], first_width // 2), np.uint32),
        array_at(addresses[1], (first_width,), np.float32),
        array_at(addresses[2], (first_width, second_width), np.float32),
        array_at(addresses[3], (second_width,), np.float32),
        array_at(addresses[4], (second_width, COLOUR_COUNT), np.float32),
        array_at(addresses[5], (COLOUR_COUNT,), np.float32),
    )


def _answer(lanes: np.record, count: int, flags: int, decider: int, address: int) -> int:
    """In each game that waits for this bot, choose the move with the best value after it."""
    memory = array_at(address, (_MEMORY,), np.int64)
    buffers = _new_buffers()
    inputs = Inputs(buffers.rows[:], buffers.amounts[:], buffers.notes[:])
    chances = buffers.chances[:]
    space = Workspace(memory[_VERSION], _weights_in(memory), inputs, buffers.layer[:])
    for lane in range(count):
        starts = lanes.starts[lane]
        if lanes.decider[lane] != decider or not has_choice(starts):
            continue
        state, view = state_in(lanes, lane), view_in(lanes, lane)
        best = np.float32(-1)
        mover = player_of(flags, state.colour)
        seated = flags | responder_flags(flags, team_of(flags, mover)) * memory[_RESPONDS]
        while starts:
            piece, starts = take_move(view, starts)
            evaluate(seated, play(flags, state, view, lanes.die[lane], piece), space, chances, 0)
            if chances[0, mover] >= best:  # As in the search, a tie goes to the foremost piece.
                best = chances[0, mover]
                lanes.piece[lane] = piece
    return 0


class _NetworkBot:
    """Keeps `packed` weights alive for as long as the compiled game loop may read them."""

    def __init__(self, feature_version: int, weights: Weights, responds: bool) -> None:
        self._weights = weights
        sizes = len(weights.first), *weights.second.shape
        addresses = (tensor.ctypes.data for tensor in weights)
        self._memory = np.array([feature_version, responds, *sizes, *addresses], dtype=np.int64)

    def bot(self) -> Bot | None:
        """None for weights that are not packed, or too wide for the stack."""
        weights = self._weights
        if weights.first.dtype != np.uint32 or sum(weights.second.shape) > _MOST_UNITS:
            return None
        return Bot(address_of(_answer, LANES), self._memory.ctypes.data)


def opponent_of(model: Model) -> str | None:
    """The scripted bot that a model is a best response to, or None if it learned by self-play."""
    opponent: str | None = None
    if "opponent" in model.details:
        opponent = convert("opponent", model.details["opponent"], str)
    return opponent


def weights_of(model: Model) -> Weights:
    """A model's tensors, checked."""
    rows = feature_count(model.feature_version) * (2 if opponent_of(model) else 1)
    first = model.tensor("first", rows, None)
    second = model.tensor("second", first.shape[1], None)
    if any(width == 0 or width % LAYER_MULTIPLE for width in second.shape):
        raise LudoError(f"the model's layers {second.shape} are not multiples of {LAYER_MULTIPLE}")
    return Weights(
        first,
        model.tensor("first_bias", first.shape[1]),
        second,
        model.tensor("second_bias", second.shape[1]),
        model.tensor("output", second.shape[1], COLOUR_COUNT),
        model.tensor("output_bias", COLOUR_COUNT),
    )


def _game_size(rules: Rules) -> str:
    """The part of the rules that a network cannot change after training."""
    if rules.two_colours or rules.teams:
        return "two sides of two colours"
    return f"{rules.players} players"


class ValueNetwork:
    """An evaluator for the number of players that it was trained for, under rules that it knows.

    One that was trained against an `opponent` must be asked through `for_team`.
    """

    def __init__(self, model: Model) -> None:
        weights = weights_of(model)
        # Version 1 keeps the precision that it was released with, and so its games.
        is_first = model.feature_version == 1
        self._weights = Weights(*map(aligned, weights)) if is_first else weights.packed()
        self._model = model
        self.rules = model.rules
        self.opponent = opponent_of(model)
        self._bot = _NetworkBot(model.feature_version, self._weights, self.opponent is not None)

    def __reduce__(self) -> tuple[type["ValueNetwork"], tuple[Model]]:
        return ValueNetwork, (self._model,)  # A copy needs its own alignment and addresses.

    def check_rules(self, rules: Rules, name: str = "this network") -> None:
        advice = "use champion, or train a network under these rules"
        require_known(self._model.feature_version, rules, name, advice)
        if _game_size(rules) != _game_size(self.rules):
            raise LudoError(
                f"{name} was trained for {_game_size(self.rules)}, "
                f"but the game has {_game_size(rules)}"
            )

    def chances(self, rules: Rules, states: np.ndarray, responder: int | None = None) -> np.ndarray:
        self.check_rules(rules)
        flags = pack(rules) | (0 if responder is None else responder_flags(pack(rules), responder))
        space = Workspace.of(self._model.feature_version, self._weights)
        chances = np.empty((len(states), rules.players), dtype=np.float32)
        evaluate_all(flags, np.ascontiguousarray(states), space, chances)
        return chances

    def bot_for(self, rules: Rules) -> Bot | None:
        self.check_rules(rules)
        return self._bot.bot()

    def for_team(self, team: int) -> "_Responding":
        """The evaluator for games in which its opponent plays every other team."""
        return _Responding(self, team)


@dataclass(frozen=True)
class _Responding:
    network: ValueNetwork
    team: int

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        return self.network.chances(rules, states, self.team)
