"""Agents that score the four pieces from an observation, and move the best legal one."""

import abc
import dataclasses
import json
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ludo_agents.models.compiled_policy import (
    NETWORKS,
    TIE,
    Layer,
    MoveInputs,
    PaddedLayers,
    PolicyBot,
    best_legal,
)
from ludo_agents.models.model_file import Model
from ludo_env.agent import BatchAgent, CompiledAgent, require_move
from ludo_env.compiled.bots import choose_all
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.loop import Bot
from ludo_env.compiled.records import load
from ludo_env.core.board import PIECES
from ludo_env.core.engine import movable, pieces_on, survey
from ludo_env.envs.custom import ObservationFunction, OwnEncoder, encoder_of
from ludo_env.errors import LudoError, brief, require
from ludo_env.files.reading import import_named, is_import_path
from ludo_env.files.validation import as_array
from ludo_env.observations.encoder import OBSERVATIONS, Encoder
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules, pack

NetworkMaker = str | Callable[..., Any]
"""A user's class or function, from an observation space to a torch module, or its import path."""

_TORCH_GENERATOR_LOCK = threading.RLock()

_STATES_PER_BATCH = 1024  # Bounds memory, and keeps the activations in the cache.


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
        pieces[index] = best_legal(scores[index], legal, tie)


class ObservingAgent(BatchAgent):
    """It plays under any rules that give its observation the shape that it was trained on."""

    rules: Rules | None
    _tie = TIE
    _batch_size = _STATES_PER_BATCH

    def __init__(
        self, name: str, observation: str | ObservationFunction, trained_on: Rules | None
    ) -> None:
        self.name = name
        self.rules = trained_on
        self._observation = observation
        self._encoders = {trained_on: encoder_of(observation, trained_on)} if trained_on else {}

    @abc.abstractmethod
    def scores(self, observations: np.ndarray) -> np.ndarray:
        """A number for each piece in each observation; higher is better."""

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        encoder = self._encoder(rules)
        states = np.ascontiguousarray(states)
        dice = np.ascontiguousarray(dice, dtype=np.int8)
        pieces = np.empty(len(states), dtype=np.int8)
        for first in range(0, len(states), self._batch_size):
            part = slice(first, first + self._batch_size)
            scores = self.scores(encoder.for_movers(states[part], dice[part]))
            _best_legal(pack(rules), states[part], dice[part], scores, self._tie, pieces[part])
        return pieces

    def _encoder(self, rules: Rules) -> Encoder | OwnEncoder:
        encoder = self._encoders.get(rules)
        if encoder is None:
            encoder = encoder_of(self._observation, rules)
            if self.rules and not self._fits(encoder, self._encoders[self.rules]):
                causes = self._options_that_do_not_fit(self.rules, rules)
                raise LudoError(
                    f"{self.name} learned a game with {_as_settings(self.rules, causes)} and "
                    f"cannot play one with {_as_settings(rules, causes)}: its observation has "
                    "another size"
                )
            self._encoders[rules] = encoder
        return encoder

    def _options_that_do_not_fit(self, trained_on: Rules, rules: Rules) -> list[str]:
        """Of the options that differ, those that change the observation's size."""
        changed = [name for name, value in vars(rules).items() if value != vars(trained_on)[name]]
        causes = []
        for name in changed:
            with suppress(LudoError):  # Some options are not allowed without another.
                one_change = dataclasses.replace(trained_on, **{name: vars(rules)[name]})
                encoder = encoder_of(self._observation, one_change)
                if not self._fits(encoder, self._encoders[trained_on]):
                    causes.append(name)
        return causes or changed

    def _fits(self, encoder: Encoder | OwnEncoder, trained_on: Encoder | OwnEncoder) -> bool:
        return bool(encoder.shape == trained_on.shape)


class TrainedPolicy(ObservingAgent):
    """An agent whose scores are known to be logits, and not, say, Q-values."""

    def move_chances(self, position: Position, die: int) -> dict[int, float]:
        """Return each legal piece's probability, which is the softmax of the scores.

        Training draws its moves with these. `choose` plays the likeliest.
        """
        require_move(position, die)
        legal = list(position.legal_moves(die))
        dice = np.array([die], np.int8)
        seen = self._encoder(position.rules).for_movers(to_states([position]), dice)
        scores = np.nan_to_num(self.scores(seen)[0, legal].astype(np.float64))
        odds = np.exp(scores - scores.max())
        return dict(zip(legal, (odds / odds.sum()).tolist(), strict=True))


def _as_settings(rules: Rules, names: list[str]) -> str:
    return ", ".join(f"{name} = {json.dumps(vars(rules)[name])}" for name in names)


class ScoringAgent(ObservingAgent):
    """A user's function of observations, whose answers are checked."""

    runs_user_code = True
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


class OwnPolicy(ScoringAgent, TrainedPolicy):
    """A user's network that PPO trained."""

    def __init__(
        self, model: Model, name: str, observation: str | ObservationFunction, network: NetworkMaker
    ) -> None:
        super().__init__(name, self._forward, observation, model.rules)
        torch = require("torch", "train")
        encoder = self._encoder(model.rules)
        model.require_features(encoder.version)
        with seeded_torch(0):
            module = own_network(network, encoder).eval()
        try:
            module.load_state_dict({key: torch.tensor(each) for key, each in model.tensors.items()})
        except RuntimeError as error:
            raise LudoError(
                f"{label_of(network)} has changed since the model was trained: {error}"
            ) from error
        module.requires_grad_(False)  # Only now, as a lazy layer had no weights.
        self.model = model
        self.module = module

    def _forward(self, observations: np.ndarray) -> Any:
        scores, _values = self.module(require("torch", "train").from_numpy(observations).float())
        return scores


def checked_answer(what: str, given: ArrayLike, shape: tuple[int, int]) -> np.ndarray:
    """What a user's network returned, which may be a torch tensor, as an array."""
    answer = as_array(what, given)
    if answer.shape != shape:
        raise LudoError(
            f"{what} must be numbers in the shape {shape}, "
            f"not {answer.dtype} in the shape {answer.shape}"
        )
    if np.isnan(answer).any():
        raise LudoError(f"row {np.isnan(answer).any(axis=1).argmax()}: the {what} hold NaN")
    return answer


class PolicyAgent(TrainedPolicy, CompiledAgent):
    """A built-in network that PPO trained: it scores each move, given the context."""

    def __init__(
        self, model: Model, name: str, observation: str | ObservationFunction | None = None
    ) -> None:
        super().__init__(name, observation or model.details.get("observation", ""), model.rules)
        encoder = self._encoder(model.rules)
        model.require_features(encoder.version)
        self.model = model
        self.runs_user_code = not isinstance(encoder, Encoder)
        self.inputs = MoveInputs(model.details.get("network", "moves"), encoder)
        layers = _layers_of(model, *self.inputs.sizes)
        self.widths = [len(bias) for _, bias in layers[1:-1]]  # Those of the hidden layers.
        self._layers = PaddedLayers.of(layers)
        has_bot = self.inputs.is_the_default
        self._bot = PolicyBot(self.inputs.network, self._layers) if has_bot else None

    def bot_for(self, rules: Rules) -> Bot | None:
        self._encoder(rules)  # It refuses rules that do not fit.
        return self._bot.bot() if self._bot else None

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        bot = self.bot_for(rules)
        if bot is None:
            return super().choose_batch(rules, states, dice)
        pieces = np.empty(len(states), np.int64)
        choose_all(bot.function, bot.memory, pack(rules), states, dice, 0, 0, pieces)
        return pieces

    def _fits(self, encoder: Encoder | OwnEncoder, trained_on: Encoder | OwnEncoder) -> bool:
        same_inputs = MoveInputs(self.inputs.network, encoder).sizes == self.inputs.sizes
        return super()._fits(encoder, trained_on) and same_inputs

    def scores(self, observations: np.ndarray) -> np.ndarray:
        return self._layers.scores(*self.inputs.split(self.inputs(observations)))


def _layers_of(model: Model, context_size: int, move_size: int) -> list[Layer]:
    """The context's layer, which has the first bias, the move's layer, and those after them."""
    move_weight = model.tensor("weight.0", move_size, None)
    width = move_weight.shape[1]
    layers = [
        (model.tensor("context", context_size, width), model.tensor("bias.0", width)),
        (move_weight, np.zeros(width, np.float32)),
    ]
    count = max(sum(name.startswith("weight.") for name in model.tensors), 2)
    for index in range(1, count):
        outputs = 1 if index == count - 1 else None
        weight = model.tensor(f"weight.{index}", width, outputs)
        width = weight.shape[1]
        layers.append((weight, model.tensor(f"bias.{index}", width)))
    return layers


def policy_agent(
    model: Model,
    name: str,
    trust_code: bool,
    network: NetworkMaker | None = None,
    observation: str | ObservationFunction | None = None,
) -> PolicyAgent | OwnPolicy:
    """The agent of a policy model.

    A model holds no code. If it was trained with the user's own network or observation, it holds
    their names, and `network` and `observation` take the place of those.
    """
    observation = _part_of(model, "observation", observation, OBSERVATIONS, trust_code)
    network = _part_of(model, "network", network, NETWORKS, trust_code)
    return policy_agent_from(model, name, observation, network)


def _part_of(
    model: Model, key: str, given: Any, built_in: Collection[str], trust_code: bool
) -> Any:
    """The network or the observation to build a model's agent with."""
    stored = model.details.get(key, "moves" if key == "network" else "")
    if given is not None:
        if stored in built_in and given != stored:
            raise LudoError(f'it was trained with the built-in {key} "{stored}": leave out {key}')
        return given
    if is_import_path(stored):
        if not trust_code:
            named = " and ".join(filter(is_import_path, model.details.values()))
            raise LudoError(
                f"loading it would import {named}, which can run any code. If you trust it, pass "
                "trust_code=True"
            )
    elif stored and stored not in built_in:
        raise LudoError(
            f"it was trained with your own {key}, {brief(stored)}, and a model holds no code: "
            f"pass that to load as {key}="
        )
    return stored


def policy_agent_from(
    model: Model, name: str, observation: str | ObservationFunction, network: NetworkMaker
) -> PolicyAgent | OwnPolicy:
    """The same, with the observation and the network that the model was trained with."""
    if callable(network) or is_import_path(network):
        return OwnPolicy(model, name, observation, network)
    return PolicyAgent(model, name, observation)


def own_network(maker: NetworkMaker, encoder: Encoder | OwnEncoder) -> Any:
    """A torch module, in float32 on the CPU, whatever torch's defaults are."""
    make = import_named(maker) if isinstance(maker, str) else maker
    try:
        module = make(encoder.space())
    except Exception as error:
        raise LudoError(f"{label_of(maker)}(observation_space) raised {error!r}") from error
    if not isinstance(module, require("torch", "train").nn.Module):
        raise LudoError(
            f"{label_of(maker)} must make a torch.nn.Module, not a {type(module).__name__}"
        )
    return module.cpu().float()


def label_of(part: object) -> str:
    """A name as it is, and a user's function or class by its own."""
    return part if isinstance(part, str) else getattr(part, "__qualname__", type(part).__name__)


@contextmanager
def seeded_torch(seed: int, device: str = "cpu") -> Iterator[None]:
    """Lend torch's global generators to a user's network, which cannot be handed another."""
    torch = require("torch", "train")
    kind = torch.device(device).type
    gpus = [] if kind == "cpu" else [torch.device(device)]
    with _TORCH_GENERATOR_LOCK, torch.random.fork_rng(gpus, device_type=kind):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            state = torch.Generator(gpu).manual_seed(seed).get_state()
            torch.get_device_module(gpu).set_rng_state(state, gpu)
        yield
