"""TD(lambda): actors play the next round while the last one is learned from."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ludo_agents.builtin import value_agent
from ludo_agents.models.features import HOUSE_RULES, knows, require_known, version_for
from ludo_agents.models.model_file import Model
from ludo_agents.models.value_network import Weights, Workspace, opponent_of, weights_of
from ludo_env.agent import BatchAgent
from ludo_env.compiled.dice import key_from_seed
from ludo_env.errors import LudoError
from ludo_training.td.actor import Games, GameStarter, Samples, play_round
from ludo_training.td.network import (
    Adam,
    Optimiser,
    Whitened,
    add_gradient,
    feature_matrix,
    for_best_response,
    new_weights,
    with_features_of_version_3,
    with_more_units,
)

if TYPE_CHECKING:
    from ludo_training.config import Config


class TdLearner:
    """A step is one roll, by any player. The result does not depend on the number of workers."""

    feature_version: int
    _optimiser: Optimiser

    def __init__(self, config: "Config", workers: int) -> None:
        self.steps = 0
        self._rules = config.rules
        self._settings = config.td
        self._key = key_from_seed(config.seed)
        self._is_best_response = config.td.opponent != "self"
        version = config.td.feature_version or version_for(config.rules)
        require_known(version, config.rules, f"feature_version = {version}", "leave it out")
        self._initialise(version)
        self._starter = GameStarter(config.rules, config.td, HOUSE_RULES[version])
        rng = np.random.default_rng(self._key)
        games = config.td.games_per_actor
        assert games is not None  # A config has settled it.
        self._games = [self._starter.start(games, rng) for _ in range(config.td.actors)]
        self._last_round: list[Samples] = []
        self._pool = ThreadPoolExecutor(workers)

    @property
    def weights(self) -> Weights:
        """The weights themselves, which `fit` changes in place."""
        return self._optimiser.weights

    def _initialise(self, feature_version: int) -> None:
        settings = self._settings
        rng = np.random.default_rng([self._key, feature_version])
        weights = new_weights(feature_version, settings.first_layer, settings.second_layer, rng)
        if self._is_best_response:
            weights = for_best_response(weights)
        self._set_weights(feature_version, weights)

    def _set_weights(self, feature_version: int, weights: Weights) -> None:
        self.feature_version = feature_version
        is_adam = self._settings.optimiser == "adam"
        self._optimiser = Adam(weights) if is_adam else Whitened(weights, feature_version)

    def learn(self, progress: float, interrupted: Callable[[], bool]) -> Mapping[str, float]:
        frozen = self.weights.packed()
        rng = np.random.default_rng([self._key, self.steps])
        fit_rng, *actor_rngs = rng.spawn(1 + len(self._games))
        learning_rate = self._settings.learning_rate * (1 - progress)
        fitting = self._pool.submit(self.fit, self._last_round, learning_rate, fit_rng, interrupted)

        def act(games: Games, rng: np.random.Generator) -> Samples | None:
            if interrupted():
                return None
            space = Workspace.of(self.feature_version, frozen)
            return play_round(space, self._starter, self._settings, games, rng)

        played = self._pool.map(act, self._games, actor_rngs)
        self._last_round = [samples for samples in played if samples]
        self.steps += sum(len(samples.states) for samples in self._last_round)
        return fitting.result()

    def fit(
        self,
        played: list[Samples],
        learning_rate: float,
        rng: np.random.Generator,
        interrupted: Callable[[], bool],
    ) -> dict[str, float]:
        """Fit the network to these positions' targets, in minibatches, and return the metrics."""
        if not played:
            return {}
        fields = zip(*played, strict=True)
        samples = Samples(*(np.concatenate(arrays, dtype=arrays[0].dtype) for arrays in fields))
        settings, optimiser = self._settings, self._optimiser
        optimiser.observe(samples, rng)
        space = Workspace.of(self.feature_version, optimiser.weights)
        count = len(samples.states)
        batches = max(1, count // settings.batch_size)
        squared_error = 0.0
        for _ in range(settings.epochs):
            for batch in np.array_split(rng.permutation(count), batches):
                if interrupted():
                    return {}
                # Neighbours in a game share most of their features, whose weights then stay cached.
                batch.sort()
                squared_error += add_gradient(
                    samples, batch, space, optimiser.gradient, optimiser.used
                )
                optimiser.step(learning_rate, len(batch))
        rms_error = (squared_error / (count * settings.epochs)) ** 0.5
        return {"td/rms_error": rms_error, "td/learning_rate": learning_rate}

    def export(self) -> Model:
        weights = self.weights._asdict()
        with np.errstate(all="ignore"):  # The loop notices what is not finite.
            tensors = {name: tensor.astype(np.float16) for name, tensor in weights.items()}
        details = {"opponent": self._settings.opponent} if self._is_best_response else {}
        return Model("value", self._rules, self.feature_version, tensors, details)

    def agent(self, model: Model) -> BatchAgent:
        return value_agent(model, "learner")

    def checkpoint(self) -> dict[str, np.ndarray]:
        return self._optimiser.checkpoint() | {"steps": np.array([self.steps])}

    def restore(self, checkpoint: Model) -> None:
        self._initialise(checkpoint.feature_version)
        self._optimiser.restore(checkpoint.tensors)
        self.steps = int(checkpoint.tensors["steps"][0])

    def start_from(self, model: Model, checkpoint: Model | None) -> None:
        """The inputs and outputs are the same for any number of players, so any model will do."""
        weights = weights_of(model)
        first, second = weights.second.shape
        widths = self._settings.first_layer, self._settings.second_layer
        if first > widths[0] or second > widths[1]:
            raise LudoError(f"it needs first_layer = {first} and second_layer = {second}, or more")

        version = self._settings.feature_version or model.feature_version
        if not knows(version, self._rules):
            version = version_for(self._rules)
        if (model.feature_version, version) == (2, 3):
            weights = with_features_of_version_3(weights)
        elif model.feature_version != version:
            raise LudoError(f"it has feature_version = {model.feature_version}, not {version}")

        opponent = opponent_of(model)
        if opponent and not self._is_best_response:
            raise LudoError(f"it was fitted to {opponent}, so it needs a scripted bot as opponent")
        if self._is_best_response and not opponent:
            weights = for_best_response(weights)
        if (first, second) != widths:
            weights = self._grown(version, weights)
        self._set_weights(version, weights)

    def _grown(self, version: int, weights: Weights) -> Weights:
        """The network at this run's widths, with new units that suit the positions it meets."""
        count = 48  # Games, each with enough rolls to be played to about its end.
        settings = replace(self._settings, rolls_per_round=512, games_per_actor=count, actors=1)
        rng = np.random.default_rng(self._key)
        games = self._starter.start(count, rng)
        space = Workspace.of(version, weights.packed())
        samples = play_round(space, self._starter, settings, games, rng)
        features = feature_matrix(version, samples, len(weights.first))
        return with_more_units(weights, settings.first_layer, settings.second_layer, features, rng)

    def close(self) -> None:
        self._pool.shutdown()
