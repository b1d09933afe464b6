"""The networks of `ludo train`, as policies for stock Stable-Baselines3."""

from collections.abc import Sequence
from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from torch import Tensor, nn

from ludo_agents.models.move_inputs import MoveInputs
from ludo_agents.models.pickled import encoder_for_space
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import RulesLike, checked_rules
from ludo_training.ppo.network import MoveScorer, sample_of_random_play
from ludo_training.ppo.settings import PpoSettings


class _Heads(nn.Module):
    """In the place of the `mlp_extractor`, with the scores and the value as its two outputs."""

    def __init__(self, scorer: MoveScorer) -> None:
        super().__init__()
        self.scorer = scorer

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        parts = self.scorer.prepare(features.detach().cpu().numpy())
        scores, values = self.scorer(*(torch.from_numpy(part).to(features) for part in parts))
        return scores, values[:, None]

    def forward_actor(self, features: Tensor) -> Tensor:
        return self.forward(features)[0]

    def forward_critic(self, features: Tensor) -> Tensor:
        return self.forward(features)[1]


class _ScoresMoves:
    def __init__(
        self,
        *args: Any,
        rules: RulesLike = None,
        policy_layers: Sequence[int] = PpoSettings.policy_layers,
        value_layers: Sequence[int] = PpoSettings.value_layers,
        **kwargs: Any,
    ) -> None:
        self._own = {"rules": rules, "policy_layers": policy_layers, "value_layers": value_layers}
        super().__init__(*args, **kwargs)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._own  # type: ignore[misc]

    def _build(self: Any, lr_schedule: Any) -> None:
        rules, *layers = self._own.values()
        encoder = encoder_for_space(self.observation_space)
        encoder = encoder if rules is None else Encoder(encoder.name, checked_rules(rules))
        inputs = MoveInputs(PpoSettings(observation=encoder.name).chosen_network, encoder)
        scorer = MoveScorer(inputs, *layers)
        scorer.calibrate(sample_of_random_play(encoder.rules, encoder.name, seed=0))
        self.mlp_extractor, self.action_net, self.value_net = (
            _Heads(scorer),
            nn.Identity(),
            nn.Identity(),
        )
        options = {"lr": lr_schedule(1)} | self.optimizer_kwargs
        self.optimizer = self.optimizer_class(self.parameters(), **options)


class MaskableLudoPolicy(_ScoresMoves, MaskableActorCriticPolicy):  # type: ignore[misc]
    """For `MaskablePPO`, on any of the three observations.

    `policy_kwargs` may give `policy_layers`, `value_layers`, and the `rules`, which make the
    network smaller for two players on `board`.
    """


class LudoPolicy(_ScoresMoves, ActorCriticPolicy):  # type: ignore[misc]
    """The same for `PPO` and `A2C`, which need `illegal="random"` as they take no masks."""
