"""Agents that score the four pieces from an observation, and move the best legal one."""

import abc
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ludo_agents.models.dense import GROUP, Dense
from ludo_agents.models.model_file import Model
from ludo_agents.models.move_inputs import MoveInputs
from ludo_env.agent import BatchAgent
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import load
from ludo_env.core.board import PIECES
from ludo_env.core.engine import movable
from ludo_env.core.view import pieces_on, survey
from ludo_env.envs.own_observation import ObservationFunction, OwnEncoder, encoder_of
from ludo_env.errors import LudoError, require
from ludo_env.files.imports import import_named, is_import_path
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import Rules, pack

_STATES_PER_BATCH = 1024  # Bounds memory, and keeps the activations in the cache.

# Matrix products round differently on different machines. Scores this close count as
# equal, so that twin pieces, whose scores differ by rounding alone, always go to the lower one.
_TIE = 1e-4


@kernel
def _best_legal(
    flags: int,
    states: np.ndarray,
    dice: np.ndarray,
    scores: np.ndarray,
    tie: float,
    pieces: np.ndarray,
) -> None:
    for index in range(len(states)):
        state = load(states[index])
        view = survey(flags, state, state.colour)
        legal = pieces_on(view.pieces, movable(flags, state, view, dice[index]))
        best = -1
        for piece in range(PIECES):
            if legal >> piece & 1 and (
                best < 0 or scores[index, piece] > scores[index, best] + tie
            ):
                best = piece
        pieces[index] = best


class ObservingAgent(BatchAgent):
    """It plays under any rules that give its observation the shape that it was trained on."""

    rules: Rules | None
    _tie = _TIE
    _batch_size = _STATES_PER_BATCH

    def __init__(
        self, name: str, observation: str | ObservationFunction, trained_on: Rules | None
    ) -> None:
        self.name, self.rules = name, trained_on
        self._observation = observation
        self._encoders = {trained_on: encoder_of(observation, trained_on)} if trained_on else {}

    @abc.abstractmethod
    def scores(self, observations: np.ndarray) -> np.ndarray:
        """A number for each piece in each observation; higher is better."""

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        encoder = self._encoder(rules)
        states, dice = np.ascontiguousarray(states), np.ascontiguousarray(dice, dtype=np.int8)
        pieces = np.empty(len(states), dtype=np.int8)
        for first in range(0, len(states), self._batch_size):
            part = slice(first, first + self._batch_size)
            scores = self.scores(encoder.for_movers(states[part], dice[part]))
            _best_legal(pack(rules), states[part], dice[part], scores, self._tie, pieces[part])
        return pieces

    def _encoder(self, rules: Rules) -> Encoder | OwnEncoder:
        if rules not in self._encoders:
            encoder = encoder_of(self._observation, rules)
            if self.rules and not self._fits(encoder, self._encoders[self.rules]):
                raise LudoError(
                    f"{self.name} learned a game of {_size(self.rules)} and "
                    f"cannot play one of {_size(rules)}: its observation has another size"
                )
            self._encoders[rules] = encoder
        return self._encoders[rules]

    def _fits(self, encoder: Any, trained_on: Any) -> bool:
        return bool(encoder.shape == trained_on.shape)


def _size(rules: Rules) -> str:
    return f"{len(rules.colours)} colours" + (" in teams" if rules.teams else "")


class ScoringAgent(ObservingAgent):
    """A user's function of observations, whose answers are checked."""

    is_thread_safe = False
    _tie = 0.0
    _batch_size = 2**16

    def __init__(
        self,
        name: str,
        function: Callable[[np.ndarray], ArrayLike],
        observation: str | ObservationFunction,
        trained_on: Rules | None = None,
    ) -> None:
        super().__init__(name, observation, trained_on)
        self._function = function

    def scores(self, observations: np.ndarray) -> np.ndarray:
        scores = checked_answer("scores", self._function(observations), (len(observations), PIECES))
        return scores.astype(np.float64, order="C")


def checked_answer(what: str, given: Any, shape: tuple[int, int]) -> np.ndarray:
    """What a user's network returned, which may be a torch tensor, as an array."""
    answer = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
    if answer.shape != shape or answer.dtype.kind not in "biuf":
        raise LudoError(
            f"{what} must be numbers in the shape {shape}, "
            f"not {answer.dtype} in the shape {answer.shape}"
        )
    if np.isnan(answer).any():
        raise LudoError(f"row {np.isnan(answer).any(axis=1).argmax()}: the {what} hold NaN")
    return answer


class PolicyAgent(ObservingAgent):
    """A model from PPO training: one small network scores each move, given the context."""

    def __init__(self, model: Model, name: str) -> None:
        super().__init__(name, model.details.get("observation", ""), model.rules)
        encoder = self._encoder(model.rules)
        model.require_features(encoder.version)
        self.is_thread_safe = isinstance(encoder, Encoder)
        self._network = model.details.get("network", "moves")
        self._inputs = MoveInputs(self._network, encoder)
        context_size, width = self._inputs.sizes
        self._layers: list[Dense] = []
        for index in itertools.count():
            is_last = index > 0 and f"weight.{index + 1}" not in model.tensors
            weight = model.tensor(f"weight.{index}", width, 1 if is_last else None)
            width = weight.shape[1]
            bias = model.tensor(f"bias.{index}", width)
            self._layers.append(Dense.of(weight, bias, relu=not is_last))
            if index == 0:
                context = model.tensor("context", context_size, width)
                self._context = Dense.of(context, bias, relu=False)
            if is_last:
                break

    def _fits(self, encoder: Any, trained_on: Any) -> bool:
        same_inputs = MoveInputs(self._network, encoder).sizes == self._inputs.sizes
        return super()._fits(encoder, trained_on) and same_inputs

    def scores(self, observations: np.ndarray) -> np.ndarray:
        context, moves = self._inputs(observations)
        count, size = context.shape
        grouped = np.zeros((-(-count // GROUP), GROUP, size), np.float32)
        grouped.reshape(-1, size)[:count] = context
        shared = self._context(grouped)
        first, *later = self._layers  # An observation's four moves are one group.
        hidden = first(moves.astype(np.float32, copy=False), shared.reshape(-1, shared.shape[2]))
        for layer in later:
            hidden = layer(hidden)
        return hidden[:, :, 0].copy()


def policy_agent(model: Model, name: str, trust_code: bool) -> ObservingAgent:
    """A model names the user's own observation and network, if it had any, and holds no code."""
    observation, network = (model.details.get(key, "") for key in ("observation", "network"))
    if (
        own := [part for part in (observation, network) if is_import_path(part)]
    ) and not trust_code:
        raise LudoError(
            f"loading it would import {' and '.join(own)}, which can run any code. If you trust "
            "it, pass trust_code=True"
        )
    if not is_import_path(network):
        return PolicyAgent(model, name)
    torch, encoder = require("torch", "train"), encoder_of(observation, model.rules)
    model.require_features(encoder.version)
    with torch.random.fork_rng(devices=[]):
        module = own_network(network, encoder).eval().requires_grad_(False)
    try:
        module.load_state_dict({key: torch.tensor(array) for key, array in model.tensors.items()})
    except RuntimeError as error:
        raise LudoError(f"{network} has changed since the model was trained: {error}") from error
    return ScoringAgent(
        name, lambda seen: module(torch.from_numpy(seen).float())[0], observation, model.rules
    )


def own_network(path: str, encoder: Encoder | OwnEncoder) -> Any:
    make = import_named(path)
    try:
        module = make(encoder.space())
    except Exception as error:
        raise LudoError(f"{path}(observation_space) raised {error!r}") from error
    if not isinstance(module, require("torch", "train").nn.Module):
        raise LudoError(f"{path} must make a torch.nn.Module, not a {type(module).__name__}")
    return module
