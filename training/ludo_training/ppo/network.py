"""The torch networks: the built-in actor and critic, a user's own, and `to_torch`."""

import copy
import itertools
import os
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

import ludo_agents
from ludo_agents.models.compiled_policy import MoveInputs
from ludo_agents.models.model_file import Model
from ludo_agents.models.pickled import PickledAgent
from ludo_agents.models.policy import NetworkMaker, OwnPolicy, PolicyAgent, label_of, own_network
from ludo_env.agent import AdaptedAgent, AnyAgent, name_of
from ludo_env.core.board import PIECES
from ludo_env.envs.custom import ObservationFunction, OwnEncoder
from ludo_env.envs.self_play import SelfPlayEnv
from ludo_env.errors import LudoError
from ludo_env.files.storage import PathLike
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import Rules

ILLEGAL_SCORE = -1e8
"""The logit of a piece that cannot move. Minus infinity would make the entropy NaN."""

_MIN_STD = 0.1  # So that a rare input is not scaled up without bound.


class _Linear(nn.Linear):
    """In float32 on the CPU, whatever torch's defaults are."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias, device="cpu", dtype=torch.float32)

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        """torch calls this with no generator. It must not draw from the caller's global one."""
        if generator is not None:
            bound = self.in_features**-0.5
            for parameter in self.parameters():
                nn.init.uniform_(parameter, -bound, bound, generator)


class _StandardisedLinear(_Linear):
    """A layer that learns as if its inputs had mean 0 and standard deviation 1.

    The scaling is folded into the weights, which are far fewer than a batch's inputs.
    """

    mean: Tensor
    spread: Tensor  # The standard deviation, under the name that saved models give it.

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.register_buffer("mean", self.weight.new_zeros(inputs))
        self.register_buffer("spread", self.weight.new_ones(inputs))

    def calibrate(self, sample: Tensor) -> None:
        self.mean = sample.mean(dim=0)
        self.spread = sample.std(dim=0).clamp(min=_MIN_STD)

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and the bias of the same layer on raw inputs."""
        weight = self.weight / self.spread
        return weight, self.bias - weight @ self.mean

    def load_folded(self, weight: Tensor, bias: Tensor) -> None:
        self.weight.copy_(weight * self.spread)
        self.bias.copy_(bias + weight @ self.mean)

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.linear(input, *self.folded())


def _layers_after_the_first(widths: Sequence[int]) -> nn.Sequential:
    """From the first layer's outputs, before their ReLU, to one number."""
    layers = nn.Sequential()
    for inputs, outputs in itertools.pairwise([*widths, 1]):
        layers.extend([nn.ReLU(inplace=True), _Linear(inputs, outputs)])
    return layers


class MoveScorer(nn.Module):
    """One small network scores each of the four moves, so what one piece learns holds for all.

    It reads a move's own inputs, and a context that the four share.
    """

    def __init__(self, inputs: MoveInputs, widths: Sequence[int]) -> None:
        super().__init__()
        self.inputs = inputs
        context_size, move_size = inputs.sizes
        self.move_input = _StandardisedLinear(move_size, widths[0])
        self.context_input = _StandardisedLinear(context_size, widths[0])
        self.actor = _layers_after_the_first(widths)

    def forward(self, observations: Tensor) -> Tensor:
        """Return a score for each piece, (N, 4). Illegal pieces are not masked."""
        return self._scores(self._first_layer(*self._split(observations)))

    def _split(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The context, (N, C), and the moves, (N, 4, M)."""
        rows = observations
        if not self.inputs.is_the_observation:
            rows = torch.from_numpy(self.inputs(observations.numpy(force=True)))
        return self.inputs.split(rows.to(self.move_input.weight))

    def _first_layer(self, context: Tensor, moves: Tensor) -> Tensor:
        """Each move's hidden units, (N, 4, width)."""
        return (self.move_input(moves) + self.context_input(context)[:, None]).relu_()

    def _scores(self, hidden: Tensor) -> Tensor:
        for layer in itertools.islice(self.actor, 1, None):  # The first ReLU is done.
            hidden = layer(hidden)
        return hidden.squeeze(2)

    def _later_layers(self) -> list[nn.Linear]:
        return [layer for layer in self.actor if isinstance(layer, nn.Linear)]

    def model_tensors(self) -> dict[str, np.ndarray]:
        """The actor as a model file holds it: on raw inputs, with matrices (inputs, outputs)."""
        move_weight, move_bias = self.move_input.folded()
        context_weight, context_bias = self.context_input.folded()
        tensors = {
            "context": context_weight.T,
            "weight.0": move_weight.T,
            "bias.0": move_bias + context_bias,
        }
        for index, layer in enumerate(self._later_layers(), start=1):
            tensors[f"weight.{index}"] = layer.weight.T
            tensors[f"bias.{index}"] = layer.bias
        return to_arrays(tensors)

    def to_model(self) -> Model:
        """For a built-in observation."""
        encoder = self.inputs.encoder
        assert isinstance(encoder, Encoder)
        details = {"observation": encoder.name, "network": self.inputs.network}
        return Model("policy", encoder.rules, encoder.version, self.model_tensors(), details)

    @torch.no_grad()
    def load_model_tensors(self, arrays: Mapping[str, np.ndarray]) -> None:
        """The inverse of `model_tensors`, under this network's own scaling."""
        like = self.move_input.weight
        given = {name: torch.tensor(array).to(like) for name, array in arrays.items()}
        self.move_input.load_folded(given["weight.0"].T, given["bias.0"])
        self.context_input.load_folded(given["context"].T, torch.zeros_like(given["bias.0"]))
        for index, layer in enumerate(self._later_layers(), start=1):
            layer.weight.copy_(given[f"weight.{index}"].T)
            layer.bias.copy_(given[f"bias.{index}"])


class ActorCritic(MoveScorer):
    """The move scorer with a value head, which reads the context and the moves' hidden units."""

    def __init__(
        self,
        inputs: MoveInputs,
        policy_layers: Sequence[int],
        value_layers: Sequence[int],
        generator: torch.Generator = torch.default_generator,
    ) -> None:
        super().__init__(inputs, policy_layers)
        self.critic_input = _StandardisedLinear(inputs.sizes[0], value_layers[0])
        self.critic_moves = _Linear(policy_layers[0], value_layers[0], bias=False)
        self.critic = _layers_after_the_first(value_layers)
        for layer in self.modules():
            if isinstance(layer, _Linear):
                layer.reset_parameters(generator)
        with torch.no_grad():
            self._later_layers()[-1].weight.mul_(0.1)  # Begin with every move about as likely.
            self.context_input.weight.mul_(0.1)  # A move's own inputs matter most.

    def calibrate(self, observations: np.ndarray) -> None:
        """Take the inputs' means and standard deviations from a sample of play."""
        context, moves = self._split(torch.from_numpy(observations))
        self.move_input.calibrate(moves.flatten(0, 1))
        self.context_input.calibrate(context)
        self.critic_input.calibrate(context)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """Return the scores, (N, 4), and the values, (N,)."""
        context, moves = self._split(observations)
        hidden = self._first_layer(context, moves)
        values = self.critic(self.critic_input(context) + self.critic_moves(hidden.mean(dim=1)))
        return self._scores(hidden), values.squeeze(1)


class OwnActorCritic(nn.Module):
    """A user's module, behind the interface of `ActorCritic`."""

    def __init__(self, make: NetworkMaker, encoder: Encoder | OwnEncoder) -> None:
        super().__init__()
        self._label = label_of(make)
        self.module = own_network(make, encoder)

    def calibrate(self, observations: np.ndarray) -> None:
        """Try it once now, so that a mistake shows before the run starts, and lazy layers exist."""
        seen = torch.from_numpy(observations[:8]).float()
        try:
            scores, values = self.module(seen)
            fits = scores.shape == (len(seen), PIECES) and values.numel() == len(seen)
        except Exception as error:
            raise LudoError(f"{self._label} must return (scores, values): {error!r}") from error
        if not fits:
            raise LudoError(
                f"{self._label} must return scores (N, 4) and values (N,), but for N = {len(seen)} "
                f"they are {tuple(scores.shape)} and {tuple(values.shape)}"
            )

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        scores, values = self.module(_float_copy(observations))
        return scores.float(), values.float().reshape(-1)

    def model_tensors(self) -> dict[str, np.ndarray]:
        return to_arrays(self.module.state_dict())

    def load_model_tensors(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.module.load_state_dict({name: torch.tensor(each) for name, each in arrays.items()})


class _OwnScorer(nn.Module):
    """The scores alone of a user's network, which is `module`."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, observations: Tensor) -> Tensor:
        scores: Tensor = self.module(_float_copy(observations))[0]
        return scores


def _float_copy(observations: Tensor) -> Tensor:
    """A user's network may work in place."""
    return observations.to(torch.float32, copy=True)


def to_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def sample_of_random_play(
    rules: Rules, observation: str | ObservationFunction, seed: int
) -> np.ndarray:
    """About 4,000 observations, from all stages of the game."""
    games = SelfPlayEnv(256, rules, observation, illegal="random")
    games.reset(seed)
    guesses = np.random.default_rng(seed).integers(PIECES, size=(320, games.num_envs))
    sample = []
    for index, actions in enumerate(guesses):
        step = games.step(actions)
        if index % 20 == 0:
            sample.append(step.observation)
    return np.concatenate(sample)


def trained_policy(agent: AnyAgent | PathLike) -> PolicyAgent | OwnPolicy:
    """The policy behind what `load` returned, or behind what it takes."""
    if isinstance(agent, str | os.PathLike):
        agent = ludo_agents.load(agent)
    if isinstance(agent, AdaptedAgent):
        agent = agent.agent
    if isinstance(agent, PickledAgent):
        for module in agent.policy.modules():
            if isinstance(module, ActorCritic):
                return PolicyAgent(module.to_model(), agent.name)
    if not isinstance(agent, PolicyAgent | OwnPolicy):
        raise LudoError(
            f'{name_of(agent)} is not a policy that PPO trained here, as "ppo-duel" and the agent '
            "of a PPO run are"
        )
    return agent


def to_torch(agent: AnyAgent | PathLike) -> nn.Module:
    """Return a trainable copy of a PPO policy, from observations to scores, (N, 4).

    The scores are logits, and illegal pieces are not masked. The agent plays the legal piece with
    the highest score. For the `tactical` observation, `torch.onnx.export` works on the module.

    Args:
        agent: The agent of a PPO run, or anything that `ludo_agents.load` turns into one.

    Examples:
        >>> import torch, ludo_env
        >>> module = to_torch("ppo-duel")
        >>> step = ludo_env.self_play_env(8, {"players": 2}).reset(seed=0)
        >>> module(torch.from_numpy(step.observation)).shape
        torch.Size([8, 4])
    """
    policy = trained_policy(agent)
    if isinstance(policy, OwnPolicy):
        return _OwnScorer(copy.deepcopy(policy.module)).requires_grad_().eval()
    scorer = MoveScorer(policy.inputs, policy.widths)
    scorer.load_model_tensors(policy.model.tensors)
    return scorer.eval()
