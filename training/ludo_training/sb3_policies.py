"""The networks of `ludo train` as policies for stock Stable-Baselines3, and weights both ways.

Saved models name this module and its classes, so those never move.
"""

import io
import json
import warnings
import zipfile
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import torch
from gymnasium import Env
from gymnasium.spaces import Space
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from ludo_agents.models.compiled_policy import MoveInputs, default_network
from ludo_agents.models.model_file import Model
from ludo_agents.models.pickled import encoder_for_space
from ludo_agents.models.policy import PolicyAgent
from ludo_env.agent import AnyAgent
from ludo_env.errors import LudoError, brief, located
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import convert, named_fields
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import RulesLike, checked_rules
from ludo_training.config import Layers
from ludo_training.ppo.network import (
    ILLEGAL_SCORE,
    ActorCritic,
    sample_of_random_play,
    to_arrays,
    trained_policy,
)

_DEFAULT_LAYERS = {"policy_layers": (32, 32), "value_layers": (64, 32)}
"""A saved model holds only the options that it was given, so these can never change."""
_PARTS = {"pi": "policy_layers", "vf": "value_layers"}

_FIXED_OPTIONS = {
    "activation_fn": nn.ReLU,
    "ortho_init": False,
    "features_extractor_class": FlattenExtractor,
}
"""The stock policies' options for which the built-in network has only one value."""


class _Heads(nn.Module):
    """In the place of the `mlp_extractor`, with the scores and the value as its two outputs."""

    def __init__(self, scorer: ActorCritic, masks_by: Encoder | None) -> None:
        super().__init__()
        self.scorer = scorer
        self._masks_by = masks_by

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        scores, values = self.scorer(features)
        if self._masks_by:
            seen = features.numpy(force=True)
            legal = torch.from_numpy(self._masks_by.legal_pieces(seen)).to(scores.device)
            scores = scores.masked_fill(~legal, ILLEGAL_SCORE)
        return scores, values[:, None]

    def forward_actor(self, features: Tensor) -> Tensor:
        return self.forward(features)[0]

    def forward_critic(self, features: Tensor) -> Tensor:
        return self.forward(features)[1]


class _ScoresMoves:
    """What the two policies share: the built-in network in the place of the stock one."""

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
        self._knows_legal = bool(made_for or rules) or encoder.shows_legal
        super().__init__(observation_space, *args, **options)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        stock = super()._get_constructor_parameters()  # type: ignore[misc]
        unused = ("net_arch", *_FIXED_OPTIONS)
        return {name: stock[name] for name in stock if name not in unused} | self._own_options

    def _build(self: Any, lr_schedule: Any) -> None:
        encoder = self._encoder
        own = self._own_options
        inputs = MoveInputs(default_network(encoder.name), encoder)
        scorer = ActorCritic(inputs, own["policy_layers"], own["value_layers"])
        scorer.calibrate(sample_of_random_play(encoder.rules, encoder.name, seed=0))
        masks_itself = self._knows_legal and not self._is_given_masks
        self.mlp_extractor = _Heads(scorer, encoder if masks_itself else None)
        self.action_net = nn.Identity()
        self.value_net = nn.Identity()
        options = {"lr": lr_schedule(1)} | self.optimizer_kwargs
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    def _require_legal_known(self) -> None:
        if not self._knows_legal:
            raise LudoError(
                "this model's file does not hold its rules, so it cannot tell which pieces may "
                'move: load it with custom_objects={"policy_kwargs": {"rules": ...}}'
            )


def _take_stock_options(options: dict[str, Any]) -> None:
    """Turn `net_arch` into the network's own two options, and refuse what it cannot be."""
    for name, only in _FIXED_OPTIONS.items():
        if options.get(name, only) != only:
            raise LudoError(f"this policy has only {name}={only}, not {brief(options[name])}")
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
            action_masks = self._encoder.legal_pieces(observation.numpy(force=True))
        return super()._predict(observation, deterministic, action_masks)


class LudoPolicy(_ScoresMoves, ActorCriticPolicy):  # type: ignore[misc]
    """The same for `PPO` and `A2C`. They pass no masks, so it always masks for itself.

    With `onehot`, reading the legal pieces assumes the rules that the policy was made for.
    """

    _is_given_masks = False

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        self._require_legal_known()
        return super()._predict(observation, deterministic)


def to_sb3(agent: AnyAgent | PathLike, envs: VecEnv | Env[Any, Any], **options: Any) -> MaskablePPO:
    """Return a `MaskablePPO` whose policy starts from a PPO agent's. Its value head is untrained.

    Args:
        agent: The agent of a PPO run with a built-in network, or anything that `ludo_agents.load`
            turns into one.
        envs: The games to train on, with the observation that the agent learned from.
        options: For `MaskablePPO`, such as `learning_rate`.

    Examples:
        >>> from ludo_training import make_vec_env
        >>> envs = make_vec_env(8, {"players": 2}, seed=0)
        >>> model = to_sb3("ppo-duel", envs, n_steps=64)
        >>> model.predict(envs.reset(), action_masks=envs.action_masks())[0].shape
        (8,)
    """
    policy = trained_policy(agent)
    observation = policy.model.details["observation"]
    if not isinstance(policy, PolicyAgent) or not policy.inputs.is_the_default:
        raise LudoError(
            f"{policy.name} was not trained with a built-in observation and its default network, "
            "which is all that MaskableLudoPolicy can be. Use to_torch"
        )
    encoder = encoder_for_space(envs.observation_space)
    if encoder.name != observation:
        raise LudoError(f'{policy.name} needs environments with observation="{observation}"')
    policy.check_rules(encoder.rules)
    policy_options = dict(options.pop("policy_kwargs", None) or {})
    if policy_options.keys() & {"net_arch", "policy_layers"}:
        raise LudoError("the agent sets the policy's widths: give only value_layers")
    policy_options["policy_layers"] = policy.widths
    model = MaskablePPO(MaskableLudoPolicy, envs, policy_kwargs=policy_options, **options)
    cast(_Heads, model.policy.mlp_extractor).scorer.load_model_tensors(policy.model.tensors)
    return model


def read_zip(path: PathLike) -> tuple[Model, Model]:
    """The policy in a saved `MaskableLudoPolicy` or `LudoPolicy`, and a checkpoint with its critic.

    It reads only the file's JSON and its tensors, so it runs no code from it.
    """
    with located(path):
        try:
            with zipfile.ZipFile(path) as archive:
                data = json.loads(archive.read("data"))
                saved = io.BytesIO(archive.read("policy.pth"))
            tensors = torch.load(saved, map_location="cpu", weights_only=True)
            made_for = data["observation_space"].get("ludo")
        except OSError as error:
            raise LudoError(f"cannot read it: {error.strerror or error}") from error
        except Exception as error:
            raise LudoError(f"not a Stable-Baselines3 model ({brief(error)})") from error
        prefix = "mlp_extractor.scorer."
        if not tensors or not all(name.startswith(prefix) for name in tensors):
            raise LudoError("its policy is neither a MaskableLudoPolicy nor a LudoPolicy")
        if data.get("_last_original_obs") is not None:
            raise LudoError("it was trained on observations that VecNormalize had changed")
        if not made_for:
            raise LudoError("it does not say which observation and rules it was trained on")
        weights = {name.removeprefix(prefix): tensor for name, tensor in tensors.items()}
        encoder = Encoder(made_for["observation"], checked_rules(made_for["rules"]))
        inputs = MoveInputs(default_network(encoder.name), encoder)
        try:
            network = ActorCritic(inputs, _widths(weights, "actor"), _widths(weights, "critic"))
            network.load_state_dict(weights)
        except (IndexError, RuntimeError) as error:
            raise LudoError(f"its weights do not fit its observation ({brief(error)})") from error
    checkpoint = to_arrays(network.state_dict(prefix="network."))
    return network.to_model(), Model("checkpoint", encoder.rules, encoder.version, checkpoint)


def _widths(weights: Mapping[str, Tensor], head: str) -> list[int]:
    """A head's hidden widths, which are the inputs of its layers after the first."""
    layers = (name for name in weights if name.startswith(f"{head}.") and name.endswith(".weight"))
    return [weights[name].shape[1] for name in layers]
