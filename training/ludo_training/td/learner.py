"""TD(lambda) self-play: actors play the next round while torch learns from the last one."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np
import torch

from ludo_agents.models.features_v1 import FEATURE_VERSION
from ludo_agents.models.model_file import Model
from ludo_agents.models.network import Network
from ludo_env.core.dice import key_from_seed
from ludo_training.td.actor import Samples, opening_states, play_round
from ludo_training.td.model import ValueModel
from ludo_training.torch_state import from_arrays, to_arrays

if TYPE_CHECKING:
    from ludo_training.config import Config


class TdLearner:
    """A step is one roll of self-play. The result does not depend on the number of workers."""

    def __init__(self, config: "Config", workers: int) -> None:
        self._rules, self._settings = config.rules, config.td
        self._key = key_from_seed(config.seed)
        self.steps = 0
        generator = torch.Generator().manual_seed(self._key)
        self._model = ValueModel(config.td.first_layer, config.td.second_layer, generator)
        self._optimiser = torch.optim.Adam(self._model.parameters(), fused=True)
        rng = np.random.default_rng(self._key)
        self._games = [
            opening_states(config.rules, config.td.games_per_actor, rng)
            for _ in range(config.td.actors)
        ]
        self._unlearned: list[Samples] = []
        self._torch_threads = torch.get_num_threads()
        torch.set_num_threads(1)  # The other cores belong to the actors.
        self._pool = ThreadPoolExecutor(workers)

    def learn(self, progress: float, interrupted: Callable[[], bool]) -> Mapping[str, float]:
        network = Network(self._weights(np.float32))
        shuffler, *dice = np.random.default_rng([self._key, self.steps]).spawn(len(self._games) + 1)
        rate = self._settings.learning_rate * (1 - progress)
        fitting = self._pool.submit(self._fit, self._unlearned, rate, shuffler, interrupted)

        def act(games: np.ndarray, rng: np.random.Generator) -> Samples | None:
            if interrupted():
                return None
            return play_round(network, self._rules, self._settings, games, rng)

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
        torch.set_flush_denormal(True)  # Moments of rare features decay into slow denormals.
        states = np.concatenate([played.states for played in rounds], dtype=rounds[0].states.dtype)
        targets = np.concatenate([played.targets for played in rounds])
        self._optimiser.param_groups[0]["lr"] = learning_rate
        batches = max(1, len(states) // self._settings.batch_size)
        errors = []
        for _ in range(self._settings.epochs):
            for rows in np.array_split(rng.permutation(len(states)), batches):
                if interrupted():
                    return {}
                logits = self._model(self._rules, states.take(rows))
                # The gradient of the cross-entropy with respect to the logits.
                error = logits.detach().softmax(dim=1) - torch.from_numpy(targets[rows])
                self._optimiser.zero_grad()
                logits.backward(error / len(rows))
                self._optimiser.step()
                errors.append(float(error.square().mean()))
        return {"td/rms_error": float(np.mean(errors)) ** 0.5, "td/learning_rate": learning_rate}

    def _weights(self, precision: type[np.floating]) -> Model:
        tensors = {n: t.numpy().astype(precision) for n, t in self._model.state_dict().items()}
        return Model("value", self._rules, FEATURE_VERSION, tensors)

    def export(self) -> Model:
        return self._weights(np.float16)

    def checkpoint(self) -> dict[str, np.ndarray]:
        return to_arrays(self._model, self._optimiser) | {"steps": np.array([self.steps])}

    def restore(self, tensors: Mapping[str, np.ndarray]) -> None:
        from_arrays(self._model, self._optimiser, tensors)
        self.steps = int(tensors["steps"][0])

    def close(self) -> None:
        self._pool.shutdown()
        torch.set_num_threads(self._torch_threads)
