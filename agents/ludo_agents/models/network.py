"""A stored value network as an evaluator."""

from dataclasses import dataclass

import numpy as np

from ludo_agents.models.features import feature_count, responder_flags
from ludo_agents.models.known_rules import require_known
from ludo_agents.models.layers import Weights, Workspace, evaluate_all
from ludo_agents.models.model_file import Model
from ludo_agents.models.network_bot import NetworkBot
from ludo_agents.models.simd import LANES, aligned
from ludo_env.compiled.deciders import Bot
from ludo_env.core.board import COLOUR_COUNT
from ludo_env.errors import LudoError
from ludo_env.files.validation import convert
from ludo_env.rules import Rules, pack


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
    if any(width == 0 or width % LANES for width in second.shape):
        raise LudoError(f"the model's layers {second.shape} are not multiples of {LANES} wide")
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


class Network:
    """An evaluator for the number of players that it was trained for, under rules that it knows.

    One with an `opponent` must be asked through `for_team`.
    """

    def __init__(self, model: Model) -> None:
        weights = weights_of(model)
        # Version 1 keeps the precision that it was released with, and so its games.
        is_first = model.feature_version == 1
        self._weights = Weights(*map(aligned, weights)) if is_first else weights.packed()
        self._model, self.rules, self.opponent = model, model.rules, opponent_of(model)
        self._bot = NetworkBot(model.feature_version, self._weights, self.opponent is not None)

    def __reduce__(self) -> tuple[type["Network"], tuple[Model]]:
        return Network, (self._model,)  # A copy needs its own alignment and addresses.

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
    network: Network
    team: int

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        return self.network.chances(rules, states, self.team)
