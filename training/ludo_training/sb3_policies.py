"""The networks of `ludo train`, as policies for stock Stable-Baselines3."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Space
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import Tensor, nn

from ludo_agents.models.move_inputs import MoveInputs
from ludo_agents.models.pickled import encoder_for_space
from ludo_env.envs.legal_pieces import legal_pieces_in
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import convert, named_fields
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import RulesLike, checked_rules
from ludo_training.ppo.network import MoveScorer, sample_of_random_play
from ludo_training.ppo.settings import Layers, PpoSettings

_NEVER = -1e8  # The score of a piece that cannot move.

_DEFAULT_LAYERS = {"policy_layers": (32, 32), "value_layers": (64, 32)}
"""A saved model holds only the options that it was given, so these can never change."""
_PARTS = {"pi": "policy_layers", "vf": "value_layers"}

_FIXED_OPTIONS = {
    "activation_fn": nn.ReLU,
    "ortho_init": False,
    "features_extractor_class": FlattenExtractor,
}
"""The stock policies' options for which our network has only one value."""


class _Heads(nn.Module):
    """In the place of the `mlp_extractor`, with the scores and the value as its two outputs."""

    def __init__(self, scorer: MoveScorer, masks_by: Encoder | None) -> None:
        super().__init__()
        self.scorer, self._masks_by = scorer, masks_by

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        seen = features.detach().cpu().numpy()
        scores, values = self.scorer(torch.from_numpy(self.scorer.prepare(seen)).to(features))
        if self._masks_by:
            legal = torch.from_numpy(legal_pieces_in(seen, self._masks_by)).to(scores.device)
            scores = scores.masked_fill(~legal, _NEVER)
        return scores, values[:, None]

    def forward_actor(self, features: Tensor) -> Tensor:
        return self.forward(features)[0]

    def forward_critic(self, features: Tensor) -> Tensor:
        return self.forward(features)[1]


class _ScoresMoves:
    _is_given_masks: bool

    def __init__(
        self, observation_space: Space[Any], *args: Any, rules: RulesLike = None, **options: Any
    ) -> None:
        if made_for := getattr(observation_space, "ludo", None):
            _take_stock_options(options)
            encoder = Encoder(made_for["observation"], checked_rules(made_for["rules"]))
            if rules is not None and checked_rules(rules) != encoder.rules:
                raise LudoError("policy_kwargs gives other rules than the environment's")
        else:  # A model from version 0.2, whose network must be built as it was then.
            encoder = encoder_for_space(observation_space)
            encoder = encoder if rules is None else Encoder(encoder.name, checked_rules(rules))
            if ignored := sorted(options.keys() & {"net_arch", "activation_fn"}):
                warnings.warn(f"this model's network was built without {ignored}", stacklevel=2)
        self._own_options = {"rules": rules} | {
            name: convert(name, options.pop(name, default), Layers)
            for name, default in _DEFAULT_LAYERS.items()
        }
        self._encoder = encoder
        self._knows_legal = bool(made_for or rules) or encoder.name != "onehot"
        super().__init__(observation_space, *args, **options)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        stock = super()._get_constructor_parameters()  # type: ignore[misc]
        unused = ("net_arch", *_FIXED_OPTIONS)
        return {name: stock[name] for name in stock if name not in unused} | self._own_options

    def _build(self: Any, lr_schedule: Any) -> None:
        encoder, own = self._encoder, self._own_options
        inputs = MoveInputs(str(PpoSettings(observation=encoder.name).chosen_network), encoder)
        scorer = MoveScorer(inputs, own["policy_layers"], own["value_layers"])
        scorer.calibrate(sample_of_random_play(encoder.rules, encoder.name, seed=0))
        masks_itself = self._knows_legal and not self._is_given_masks
        self.mlp_extractor = _Heads(scorer, encoder if masks_itself else None)
        self.action_net, self.value_net = nn.Identity(), nn.Identity()
        options = {"lr": lr_schedule(1)} | self.optimizer_kwargs
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _require_legal_known(self) -> None:
        if not self._knows_legal:
            raise LudoError(
                "this model's file does not hold its rules, so it cannot tell which pieces may "
                'move: load it with custom_objects={"policy_kwargs": {"rules": ...}}'
            )


def _take_stock_options(options: dict[str, Any]) -> None:
    """Turn `net_arch` into our own two options, and refuse what the network cannot be."""
    for name, only in _FIXED_OPTIONS.items():
        if options.get(name, only) != only:
            raise LudoError(f"our policies have {name}={only}, not {brief(options[name])}")
    if (widths := options.pop("net_arch", None)) is None:
        return
    if not isinstance(widths, Mapping):
        widths = {"pi": widths, "vf": widths}
    for part, value in named_fields(widths, _PARTS).items():
        if _PARTS[part] in options:
            raise LudoError(f"give net_arch or {_PARTS[part]}, not both")
        options[_PARTS[part]] = convert("net_arch", value, Layers)


class MaskableLudoPolicy(_ScoresMoves, MaskableActorCriticPolicy):  # type: ignore[misc]
    """For `MaskablePPO`, on any of the three observations.

    `policy_kwargs` may give the layers' widths, as `net_arch` or as `policy_layers` and
    `value_layers`. Given no mask, `predict` reads the legal pieces from the observation.
    """

    _is_given_masks = True

    def _predict(
        self, observation: Any, deterministic: bool = False, action_masks: np.ndarray | None = None
    ) -> Tensor:
        if action_masks is None:
            self._require_legal_known()
            action_masks = legal_pieces_in(observation.cpu().numpy(), self._encoder)
        return super()._predict(observation, deterministic, action_masks)


class LudoPolicy(_ScoresMoves, ActorCriticPolicy):  # type: ignore[misc]
    """The same for `PPO` and `A2C`. They pass no masks, so it always masks for itself."""

    _is_given_masks = False

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        self._require_legal_known()
        return super()._predict(observation, deterministic)
