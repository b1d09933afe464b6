"""Agents that score the four pieces from an observation, and move the best legal one."""

import abc
import itertools

import numpy as np

from ludo_agents.models.model_file import Model
from ludo_env.agent import BatchAgent
from ludo_env.core.board import PIECES
from ludo_env.core.engine import movable, pieces_on, survey
from ludo_env.core.jit import kernel
from ludo_env.core.state import load
from ludo_env.errors import LudoError
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import Rules, pack

_STATES_PER_BATCH = 1024  # Bounds memory, and keeps the activations in the cache.

# Matrix products round differently in batches of different sizes. Scores this close count as
# equal, so that twin pieces, whose scores differ by rounding alone, always go to the lower one.
_TIE = 1e-4


@kernel
def _best_legal(
    flags: int, states: np.ndarray, dice: np.ndarray, scores: np.ndarray, pieces: np.ndarray
) -> None:
    for index in range(len(states)):
        state = load(states[index])
        view = survey(flags, state, state.colour)
        legal = pieces_on(view.pieces, movable(flags, state, view, dice[index]))
        best = -1
        for piece in range(PIECES):
            if legal >> piece & 1 and (
                best < 0 or scores[index, piece] > scores[index, best] + _TIE
            ):
                best = piece
        pieces[index] = best


class ObservingAgent(BatchAgent):
    """It plays under any rules that give its observation the shape that it was trained on."""

    def __init__(self, name: str, trained_on: Encoder) -> None:
        self.name = name
        self._trained_on = trained_on
        self._encoders = {trained_on.rules: trained_on}

    @abc.abstractmethod
    def scores(self, observations: np.ndarray) -> np.ndarray:
        """A number for each piece in each observation; higher is better."""

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        encoder = self._encoder(rules)
        states, dice = np.ascontiguousarray(states), np.ascontiguousarray(dice, dtype=np.int8)
        pieces = np.empty(len(states), dtype=np.int8)
        for first in range(0, len(states), _STATES_PER_BATCH):
            part = slice(first, first + _STATES_PER_BATCH)
            scores = self.scores(encoder.for_movers(states[part], dice[part]))
            _best_legal(pack(rules), states[part], dice[part], scores, pieces[part])
        return pieces

    def _encoder(self, rules: Rules) -> Encoder:
        if rules not in self._encoders:
            encoder, trained_on = Encoder(self._trained_on.name, rules), self._trained_on
            if encoder.shape != trained_on.shape:
                raise LudoError(
                    f"{self.name} learned a game of {len(trained_on.rules.colours)} colours and "
                    f"cannot play one of {len(rules.colours)}: its observation has another size"
                )
            self._encoders[rules] = encoder
        return self._encoders[rules]


class PolicyAgent(ObservingAgent):
    """A model from PPO training: one small network scores each move, given the context."""

    def __init__(self, model: Model, name: str) -> None:
        super().__init__(name, Encoder(model.details.get("observation", ""), model.rules))
        model.require_features(self._trained_on.version)
        self.rules = model.rules
        context_size, width = self._trained_on.part_sizes()
        self._layers: list[tuple[np.ndarray, np.ndarray]] = []
        for index in itertools.count():
            if index > 1 and f"weight.{index}" not in model.tensors:
                break
            is_last = index > 0 and f"weight.{index + 1}" not in model.tensors
            weight = model.tensor(f"weight.{index}", width, 1 if is_last else None)
            width = weight.shape[1]
            self._layers.append((weight, model.tensor(f"bias.{index}", width)))
        self._context = model.tensor("context", context_size, self._layers[0][0].shape[1])

    def scores(self, observations: np.ndarray) -> np.ndarray:
        count, layout = len(observations), self._trained_on.layout
        flat = observations.reshape(count, -1).astype(np.float32, copy=False)
        (weight, bias), *later = self._layers
        moves = flat[:, layout.moves].reshape(count * PIECES, -1)
        hidden = (moves @ weight).reshape(count, PIECES, -1)
        hidden += (flat[:, layout.context] @ self._context + bias)[:, None]
        hidden = hidden.reshape(count * PIECES, -1)
        for weight, bias in later:
            hidden = np.maximum(hidden, 0, out=hidden) @ weight
            hidden += bias
        return hidden.reshape(count, PIECES)
