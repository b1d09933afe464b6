"""TD(lambda): actors play the next round while the last one is learned from."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ludo_agents.builtin.exploiter import value_agent
from ludo_agents.models.features import feature_count
from ludo_agents.models.known_rules import HOUSE_RULES, knows, require_known, version_for
from ludo_agents.models.layers import Weights, Workspace
from ludo_agents.models.model_file import Model
from ludo_agents.models.network import opponent_of, weights_of
from ludo_env.agent import BatchAgent
from ludo_env.compiled.dice import key_from_seed
from ludo_env.core.board import COLOUR_COUNT
from ludo_env.errors import LudoError
from ludo_training.td.actor import Samples, play_round
from ludo_training.td.adam import Adam
from ludo_training.td.deals import Dealer, Games
from ludo_training.td.feature_matrix import feature_matrix
from ludo_training.td.gradient import add_gradient
from ludo_training.td.whitened import Whitened
from ludo_training.td.widening import widened

if TYPE_CHECKING:
    from ludo_training.config import Config


def _for_both_roles(weights: Weights) -> Weights:
    """As a best response holds them, with each input once for the bot and once for itself."""
    return weights._replace(first=np.tile(weights.first, (2, 1)))


def _as_version_3(weights: Weights) -> Weights:
    """The same network of version 2, with the rows that version 3 adds at zero."""
    by_role = weights.first.reshape(-1, feature_count(2), len(weights.first_bias))
    grown = np.pad(by_role, ((0, 0), (0, feature_count(3) - feature_count(2)), (0, 0)))
    return weights._replace(first=np.concatenate(grown))


class TdLearner:
    """A step is one roll, by any player. The result does not depend on the number of workers."""

    def __init__(self, config: "Config", workers: int) -> None:
        self._rules, self._settings = config.rules, config.td
        self._key = key_from_seed(config.seed)
        self.steps = 0
        self._responds = config.td.opponent != "self"
        version = config.td.feature_version or version_for(config.rules)
        require_known(version, config.rules, f"feature_version = {version}", "leave it out")
        self._begin(version)
        self._dealer = Dealer(config.rules, config.td, HOUSE_RULES[version])
        rng = np.random.default_rng(self._key)
        self._games = [
            self._dealer.deal(config.td.games_per_actor, rng) for _ in range(config.td.actors)
        ]
        self._unlearned: list[Samples] = []
        self._pool = ThreadPoolExecutor(workers)

    def _begin(self, feature_version: int) -> None:
        rng = np.random.default_rng([self._key, feature_version])
        wide, narrow = self._settings.first_layer, self._settings.second_layer
        tensors = []
        for rows, columns, scale in (
            (feature_count(feature_version), wide, 0.02),
            (wide, narrow, (2 / wide) ** 0.5),
            (narrow, COLOUR_COUNT, 0.05),
        ):
            tensors += [scale * rng.standard_normal((rows, columns)), np.zeros(columns)]
        weights = Weights(*(tensor.astype(np.float32) for tensor in tensors))
        self._optimise(feature_version, _for_both_roles(weights) if self._responds else weights)

    def _optimise(self, feature_version: int, weights: Weights) -> None:
        self._version = feature_version
        is_adam = self._settings.optimiser == "adam"
        self._optimiser = Adam(weights) if is_adam else Whitened(weights, feature_version)

    def learn(self, progress: float, interrupted: Callable[[], bool]) -> Mapping[str, float]:
        frozen = self._optimiser.weights.packed()
        shuffler, *dice = np.random.default_rng([self._key, self.steps]).spawn(len(self._games) + 1)
        rate = self._settings.learning_rate * (1 - progress)
        fitting = self._pool.submit(self._fit, self._unlearned, rate, shuffler, interrupted)

        def act(games: Games, rng: np.random.Generator) -> Samples | None:
            if interrupted():
                return None
            space = Workspace.of(self._version, frozen)
            return play_round(space, self._dealer, self._settings, games, rng)

        self._unlearned = [played for played in self._pool.map(act, self._games, dice) if played]
        self.steps += sum(len(played.states) for played in self._unlearned)
        return fitting.result()

    def _fit(
        self,
        rounds: list[Samples],
        learning_rate: float,
        rng: np.random.Generator,
        interrupted: Callable[[], bool],
    ) -> dict[str, float]:
        if not rounds:
            return {}
        samples = Samples(
            *(np.concatenate(parts, dtype=parts[0].dtype) for parts in zip(*rounds, strict=True))
        )
        count, epochs, optimiser = len(samples.states), self._settings.epochs, self._optimiser
        optimiser.observe(samples, rng)
        space, squared_error = Workspace.of(self._version, optimiser.weights), 0.0
        batches = max(1, count // self._settings.batch_size)
        for _ in range(epochs):
            for batch in np.array_split(rng.permutation(count), batches):
                if interrupted():
                    return {}
                # Neighbours in a game share most of their rows, which then stay in the cache.
                batch.sort()
                squared_error += add_gradient(
                    samples, batch, space, optimiser.gradient, optimiser.used
                )
                optimiser.step(learning_rate, len(batch))
        error = (squared_error / (count * epochs)) ** 0.5
        return {"td/rms_error": error, "td/learning_rate": learning_rate}

    def export(self) -> Model:
        with np.errstate(all="ignore"):  # The loop notices what is not finite.
            tensors = {
                n: t.astype(np.float16) for n, t in self._optimiser.weights._asdict().items()
            }
        details = {"opponent": self._settings.opponent} if self._responds else {}
        return Model("value", self._rules, self._version, tensors, details)

    def agent(self, model: Model) -> BatchAgent:
        return value_agent(model, "learner")

    def checkpoint(self) -> dict[str, np.ndarray]:
        return self._optimiser.checkpoint() | {"steps": np.array([self.steps])}

    def restore(self, checkpoint: Model) -> None:
        self._begin(checkpoint.feature_version)
        self._optimiser.restore(checkpoint.tensors)
        self.steps = int(checkpoint.tensors["steps"][0])

    def start_from(self, model: Model, checkpoint: Model | None) -> None:
        """The inputs and outputs are the same for any number of players, so any model will do."""
        weights = weights_of(model)
        wide, narrow = weights.second.shape
        widths = self._settings.first_layer, self._settings.second_layer
        if wide > widths[0] or narrow > widths[1]:
            raise LudoError(f"it needs first_layer = {wide} and second_layer = {narrow}, or more")
        version = self._settings.feature_version or model.feature_version
        version = version if knows(version, self._rules) else version_for(self._rules)
        if (model.feature_version, version) == (2, 3):
            weights = _as_version_3(weights)
        elif model.feature_version != version:
            raise LudoError(f"it has feature_version = {model.feature_version}, not {version}")
        if (opponent := opponent_of(model)) and not self._responds:
            raise LudoError(f"it was fitted to {opponent}, so it needs a scripted bot as opponent")
        if self._responds and not opponent:
            weights = _for_both_roles(weights)
        if (wide, narrow) != widths:
            weights = self._widened(version, weights, *widths)
        self._optimise(version, weights)

    def _widened(self, version: int, weights: Weights, wide: int, narrow: int) -> Weights:
        rng, space = np.random.default_rng(self._key), Workspace.of(version, weights.packed())
        whole_games = replace(self._settings, rolls_per_round=512, games_per_actor=48, actors=1)
        games = self._dealer.deal(whole_games.games_per_actor, rng)
        samples = play_round(space, self._dealer, whole_games, games, rng)
        features = feature_matrix(version, samples, len(weights.first))
        return widened(weights, wide, narrow, features, rng)

    def close(self) -> None:
        self._pool.shutdown()
