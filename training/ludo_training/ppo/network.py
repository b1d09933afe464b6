"""The actor and the critic, in the form that MaskablePPO trains."""

import itertools
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from ludo_env.core.board import PIECES
from ludo_env.observations.encoder import Encoder

_MASKED = -1e9
_LEAST_SPREAD = 0.1  # So that a rare feature is not blown up without bound.


class Standardised(nn.Linear):
    """A layer that learns as if its inputs had mean 0 and spread 1.

    The scaling is folded into the weights, which are far fewer than a batch's inputs.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))

    def calibrate(self, sample: Tensor) -> None:
        self.mean, self.spread = sample.mean(0), sample.std(0).clamp(min=_LEAST_SPREAD)

    def folded(self) -> tuple[Tensor, Tensor]:
        weight = self.weight / self.spread
        return weight, self.bias - weight @ self.mean

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.linear(input, *self.folded())


def _tail(widths: Sequence[int]) -> nn.Sequential:
    """From the first layer's sums to one number."""
    pairs = itertools.pairwise([*widths, 1])
    return nn.Sequential(*(part for pair in pairs for part in (nn.ReLU(True), nn.Linear(*pair))))


class SharedMovePolicy(MaskableActorCriticPolicy):
    """One network scores each of the four moves, so that what one piece learns, all know.

    It does its own sampling, as torch's distribution objects cost more than networks this small.
    """

    def __init__(
        self,
        *args: Any,
        encoder: Encoder,
        policy_layers: Sequence[int],
        value_layers: Sequence[int],
        **kwargs: Any,
    ) -> None:
        self._encoder, self._widths = encoder, (policy_layers, value_layers)
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        (context_size, move_size), (actor, critic) = self._encoder.part_sizes(), self._widths
        self.move_input = Standardised(move_size, actor[0])
        self.context_input = Standardised(context_size, actor[0])
        self.actor = _tail(actor)
        self.critic_input = Standardised(context_size, critic[0])
        self.critic_moves = nn.Linear(actor[0], critic[0], bias=False)
        self.critic = _tail(critic)
        with torch.no_grad():  # Begin with every move alike, and the moves' own features foremost.
            cast(nn.Linear, self.actor[-1]).weight.mul_(0.1)
            self.context_input.weight.mul_(0.1)
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-5, fused=True)

    def _split(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        flat, layout = observations.flatten(1).float(), self._encoder.layout
        return flat[:, layout.context], flat[:, layout.moves].reshape(len(flat) * PIECES, -1)

    def calibrate(self, observations: np.ndarray) -> None:
        """Take the inputs' means and spreads from a sample of play."""
        context, moves = self._split(torch.from_numpy(observations))
        self.move_input.calibrate(moves)
        self.context_input.calibrate(context)
        self.critic_input.calibrate(context)

    def _judge(self, observations: Tensor, masks: Any) -> tuple[Tensor, Tensor]:
        """Each move's log probability, and the position's value."""
        context, moves = self._split(observations)
        count = len(context)
        hidden = self.move_input(moves).view(count, PIECES, -1)
        hidden = (hidden + self.context_input(context)[:, None]).relu_()
        scores = self.actor[1:](hidden.view(count * PIECES, -1)).view(count, PIECES)
        if masks is not None:
            legal = torch.as_tensor(masks, dtype=torch.bool).view(count, PIECES)
            scores = torch.where(legal, scores, _MASKED)
        values = self.critic(self.critic_input(context) + self.critic_moves(hidden.mean(1)))
        return scores.log_softmax(1), values

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_chances, values = self._judge(obs, action_masks)
        if deterministic:
            actions = log_chances.argmax(1)
        else:  # The Gumbel-max trick.
            uniform = torch.rand_like(log_chances).clamp_(min=1e-20)
            actions = (log_chances - uniform.log_().neg_().log_()).argmax(1)
        return actions, values, log_chances.gather(1, actions[:, None])[:, 0]

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_chances, values = self._judge(obs, action_masks)
        entropy = -(log_chances.exp() * log_chances).sum(1)
        return values, log_chances.gather(1, actions[:, None])[:, 0], entropy

    def predict_values(self, obs: Any) -> Tensor:
        return self._judge(obs, None)[1]

    def actor_tensors(self) -> dict[str, np.ndarray]:
        """The weights as `PolicyAgent` reads them."""
        move_weight, move_bias = self.move_input.folded()
        context_weight, context_bias = self.context_input.folded()
        layers = [(move_weight, move_bias + context_bias)]
        layers += [(part.weight, part.bias) for part in self.actor if isinstance(part, nn.Linear)]
        tensors = {"context": context_weight.T}
        for index, (weight, bias) in enumerate(layers):
            tensors |= {f"weight.{index}": weight.T, f"bias.{index}": bias}
        return {name: tensor.detach().numpy().copy() for name, tensor in tensors.items()}
