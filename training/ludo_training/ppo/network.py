"""The actor and the critic: ours, and a user's own behind the same interface."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ludo_agents.models.move_inputs import MoveInputs
from ludo_agents.models.policy import NetworkMaker, label_of, own_network
from ludo_env.core.board import PIECES
from ludo_env.envs.own_observation import ObservationFunction, OwnEncoder
from ludo_env.envs.self_play import SelfPlayEnv
from ludo_env.errors import LudoError
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import Rules
from ludo_training.ppo.lookahead import observe_afterstates

_LEAST_STD = 0.1  # So that a rare feature is not blown up without bound.
_SAMPLE_GAMES, _SAMPLE_STEPS, _SAMPLE_EVERY = 256, 320, 20


class _Linear(nn.Linear):
    """In float32 on the CPU, whatever torch's defaults are."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias, device="cpu", dtype=torch.float32)

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        """torch calls this with no generator, and would draw from the global one."""
        bound = self.in_features**-0.5
        for parameter in self.parameters() if generator else ():
            nn.init.uniform_(parameter, -bound, bound, generator)


class _Standardised(_Linear):
    """A layer that learns as if its inputs had mean 0 and standard deviation 1.

    The scaling is folded into the weights, which are far fewer than a batch's inputs.
    """

    mean: Tensor
    spread: Tensor  # The standard deviation, under the name that checkpoints give it.

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.register_buffer("mean", self.weight.new_zeros(inputs))
        self.register_buffer("spread", self.weight.new_ones(inputs))

    def calibrate(self, sample: Tensor) -> None:
        self.mean, self.spread = sample.mean(0), sample.std(0).clamp(min=_LEAST_STD)

    def folded(self) -> tuple[Tensor, Tensor]:
        weight = self.weight / self.spread
        return weight, self.bias - weight @ self.mean

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.linear(input, *self.folded())


def _tail(widths: Sequence[int]) -> nn.Sequential:
    """From the first layer's sums to one number."""
    pairs = itertools.pairwise([*widths, 1])
    return nn.Sequential(*(part for pair in pairs for part in (nn.ReLU(True), _Linear(*pair))))


def _linear_ones(parts: Iterable[nn.Module]) -> list[nn.Linear]:
    return [part for part in parts if isinstance(part, nn.Linear)]


class MoveScorer(nn.Module):
    """One network scores each of the four moves, so that what one piece learns, all know."""

    def __init__(
        self,
        inputs: MoveInputs,
        actor: Sequence[int],
        critic: Sequence[int],
        generator: torch.Generator = torch.default_generator,
    ) -> None:
        super().__init__()
        self.prepare = inputs
        context_size, move_size = inputs.sizes
        self.move_input = _Standardised(move_size, actor[0])
        self.context_input = _Standardised(context_size, actor[0])
        self.actor = _tail(actor)
        self.critic_input = _Standardised(context_size, critic[0])
        self.critic_moves = _Linear(actor[0], critic[0], bias=False)
        self.critic = _tail(critic)
        for layer in self.modules():
            if isinstance(layer, _Linear):
                layer.reset_parameters(generator)
        with torch.no_grad():  # Begin with every move alike, and the moves' own features foremost.
            _linear_ones(self.actor)[-1].weight.mul_(0.1)
            self.context_input.weight.mul_(0.1)

    def calibrate(self, observations: np.ndarray) -> None:
        """Take the inputs' means and standard deviations from a sample of play."""
        context, moves = self.prepare.split(torch.from_numpy(self.prepare(observations)).float())
        self.move_input.calibrate(moves.flatten(0, 1))
        self.context_input.calibrate(context)
        self.critic_input.calibrate(context)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Each move's score, and the position's value."""
        count, (context, moves) = len(inputs), self.prepare.split(inputs)
        weight, bias = self.move_input.folded()  # The bias joins the context's, a quarter as many.
        hidden = nn.functional.linear(moves, weight) + (self.context_input(context) + bias)[:, None]
        scores = hidden.relu_().view(count * PIECES, -1)
        for layer in itertools.islice(self.actor, 1, None):
            scores = layer(scores)
        values = self.critic(self.critic_input(context) + self.critic_moves(hidden.sum(1) / PIECES))
        return scores.view(count, PIECES), values[:, 0]

    def layers(self) -> tuple[list[nn.Linear], list[nn.Linear]]:
        """The actor's and the critic's, each in the order of a `dense.Network`."""
        actor = self.context_input, self.move_input, *self.actor
        critic = self.critic_input, self.critic_moves, *self.critic
        return _linear_ones(actor), _linear_ones(critic)

    def model_tensors(self) -> dict[str, np.ndarray]:
        """The actor as `PolicyAgent` reads it."""
        move_weight, move_bias = self.move_input.folded()
        context_weight, context_bias = self.context_input.folded()
        layers = [(move_weight, move_bias + context_bias)]
        layers += [(part.weight, part.bias) for part in _linear_ones(self.actor)]
        tensors = {"context": context_weight.T}
        for index, (weight, bias) in enumerate(layers):
            tensors |= {f"weight.{index}": weight.T, f"bias.{index}": bias}
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}

    @torch.no_grad()
    def load_model_tensors(self, arrays: Mapping[str, np.ndarray]) -> None:
        """The inverse of `model_tensors`, under this network's own scaling."""
        given = {name: torch.tensor(a).to(self.move_input.weight) for name, a in arrays.items()}
        firsts = (
            (self.move_input, given["weight.0"].T, given["bias.0"]),
            (self.context_input, given["context"].T, torch.zeros_like(given["bias.0"])),
        )
        for layer, weight, bias in firsts:
            layer.weight.copy_(weight * layer.spread)
            layer.bias.copy_(bias + weight @ layer.mean)
        for index, part in enumerate(_linear_ones(self.actor), start=1):
            part.weight.copy_(given[f"weight.{index}"].T)
            part.bias.copy_(given[f"bias.{index}"])


class OwnNetwork(nn.Module):
    """A user's module, from float observations to scores, (N, 4), and values, (N,)."""

    def __init__(self, make: NetworkMaker, encoder: Encoder | OwnEncoder) -> None:
        super().__init__()
        self._label, self.module = label_of(make), own_network(make, encoder)

    def prepare(self, observations: np.ndarray) -> np.ndarray:
        return observations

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
        scores, values = self.module(observations)
        return scores, values.reshape(-1)

    def model_tensors(self) -> dict[str, np.ndarray]:
        return {name: each.cpu().numpy().copy() for name, each in self.module.state_dict().items()}

    def load_model_tensors(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.module.load_state_dict({name: torch.tensor(each) for name, each in arrays.items()})


def sample_of_random_play(
    rules: Rules, observation: str | ObservationFunction, seed: int, afterstates: bool = False
) -> np.ndarray:
    """Observations at decisions and, with `afterstates`, after their moves too."""
    games, seen = SelfPlayEnv(_SAMPLE_GAMES, rules, observation, illegal="random"), []
    games.reset(seed)
    guesses = np.random.default_rng(seed).integers(PIECES, size=(_SAMPLE_STEPS, _SAMPLE_GAMES))
    for index, actions in enumerate(guesses):
        step = games.step(actions)
        if index % _SAMPLE_EVERY == 0:
            seen += [step.observation, *([observe_afterstates(games)[0]] if afterstates else [])]
    return np.concatenate(seen)
