"""PPO as a `Learner`: the next rollout is played while the last one is learned from."""

import functools
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from ludo_agents.models.model_file import Model
from ludo_agents.models.move_inputs import NETWORKS, MoveInputs
from ludo_agents.models.policy import label_of, policy_agent_from, seeded_torch
from ludo_env.agent import BatchAgent
from ludo_env.compiled.dice import derive_key, key_from_seed
from ludo_env.envs.self_play import SelfPlayEnv
from ludo_env.errors import LudoError, located
from ludo_training.config import Config
from ludo_training.learner import DivergedError
from ludo_training.ppo.network import MoveScorer, OwnNetwork, sample_of_random_play
from ludo_training.ppo.objective import FIGURES, Objective
from ludo_training.ppo.passes import passes
from ludo_training.ppo.rivals import Rivals
from ludo_training.ppo.rollouts import Collector, Rollout
from ludo_training.ppo.soap import Soap
from ludo_training.torch_state import checked_device, from_arrays, to_arrays

_VALUE_WEIGHT, _MAX_GRADIENT_NORM = 2.0, 0.5
# Under lookahead, how much of what really followed a move the policy still learns from. It is
# mostly luck, but corrects what the critic cannot see.
_SAMPLE_WEIGHT = 0.3
_OPTIMISERS: dict[str, Callable[..., torch.optim.Adam]] = {
    "soap": Soap,
    "adam": functools.partial(torch.optim.Adam, fused=True),
}


class PpoLearner:
    """A step is one decision of the learner. The result does not depend on the workers."""

    def __init__(self, config: Config, workers: int) -> None:
        self._config, self._settings = config, (settings := config.ppo)
        self._key, device = key_from_seed(config.seed), checked_device(settings.device)
        self.steps = 0
        with located("ppo"):
            self._games = SelfPlayEnv(
                settings.envs,
                config.rules,
                settings.observation,
                settings.reward,
                gamma=settings.gamma,
                workers=1,
            )
            self.network = self._new_network().to(device)
        self._optimiser = _OPTIMISERS[settings.optimiser](self.network.parameters(), eps=1e-5)
        self._rivals = Rivals(config, self._key, self.export(), self.agent)
        self._collector: Collector | None = None
        self._unlearned: Rollout | None = None
        self._overlaps = workers > 1
        self._pool = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,))

    def _new_network(self) -> MoveScorer | OwnNetwork:
        settings, encoder = self._settings, self._games.encoder
        sample = sample_of_random_play(
            encoder.rules, settings.observation, self._key, bool(settings.lookahead)
        )
        if (chosen := settings.chosen_network) not in NETWORKS:
            with seeded_torch(self._key):
                (own := OwnNetwork(chosen, encoder)).calibrate(sample)
            return own
        layers = settings.policy_layers, settings.value_layers
        generator = torch.Generator("cpu").manual_seed(self._key)
        network = MoveScorer(MoveInputs(str(chosen), encoder), *layers, generator)
        network.calibrate(sample)
        return network

    def learn(self, progress: float, interrupted: Callable[[], bool]) -> Mapping[str, float]:
        if self._rivals.wants_snapshot(self.steps):
            self._rivals.add_snapshot(self.export())
        self._games.seat_others(self._rivals.agents, self._rivals.weights(progress))
        key = derive_key(self._key, self.steps)  # So that a resumed run plays new games.
        if not self._collector:
            self._collector = Collector(self._games, self.network.prepare, self._settings, key)
        frozen = passes(self.network, self._settings, frozen=True)
        collect = functools.partial(self._collector.collect, frozen, interrupted)
        rollout = self._unlearned or collect()
        if rollout is None:
            return {}
        playing = self._pool.submit(collect)
        if not self._overlaps:
            playing.result()
        rng = np.random.default_rng([key, 1])
        figures = self._update(rollout, max(1 - progress, 0.0), rng, interrupted)
        self._unlearned = playing.result()
        self.steps += self._settings.envs * self._settings.rollout_steps
        if self._rivals.include_self:  # Then the learner both wins and loses most games.
            rollout.figures.pop("rollout/win_rate", None)
        return rollout.figures | figures

    def _update(
        self,
        rollout: Rollout,
        remaining: float,
        rng: np.random.Generator,
        interrupted: Callable[[], bool],
    ) -> dict[str, float]:
        if len(rollout.rows) < 2:  # The first decisions of a very short rollout all wait.
            return {}
        settings, seen = self._settings, []
        self._optimiser.param_groups[0]["lr"] = rate = settings.learning_rate * remaining
        advantages, values = (rollout.decisions[n][rollout.rows] for n in ("advantage", "value"))
        objective = functools.partial(
            Objective,
            clip_range=float(settings.clip_range),
            entropy_bonus=float(settings.entropy_bonus * remaining),
            value_weight=_VALUE_WEIGHT,
            sample_weight=_SAMPLE_WEIGHT if settings.lookahead else 1.0,
            advantage_mean=float(advantages.mean()),
            advantage_std=float(advantages.std()) + 1e-8,
        )
        live = passes(self.network, settings)
        for rows in self._batches(rollout.rows, rng):
            self._optimiser.zero_grad()
            batch = rollout.inputs, rows, rollout.decisions, objective(len(rows))
            seen.append(live.backward(*batch, int(rng.integers(2**62))))
            self._descend()
            if interrupted():
                break
        figures = dict(zip(FIGURES, np.mean(seen, axis=0).tolist(), strict=True))
        unexplained = advantages.var() / ((values + advantages).var() + 1e-12)
        figures |= {"explained_variance": 1 - float(unexplained), "learning_rate": rate}
        return {f"train/{name}": value for name, value in figures.items()}

    def _batches(self, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Their sizes vary a little, with the decisions that are carried in and out."""
        settings = self._settings
        count = min(-(-settings.envs * settings.rollout_steps // settings.batch_size), len(rows))
        for _ in range(settings.epochs):
            yield from map(np.sort, np.array_split(rng.permutation(rows), count))

    def _descend(self) -> None:
        parameters = self._optimiser.param_groups[0]["params"]
        if not torch.nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM).isfinite():
            raise DivergedError("the gradient is no longer finite")
        self._optimiser.step()

    def agent(self, model: Model, name: str = "learner") -> BatchAgent:
        settings = self._settings
        return policy_agent_from(model, name, settings.observation, settings.chosen_network)

    def export(self) -> Model:
        details = {"observation": label_of(self._settings.observation)}
        if self._settings.chosen_network != "moves":
            details["network"] = label_of(self._settings.chosen_network)
        tensors = self.network.model_tensors()
        return Model("policy", self._config.rules, self._games.encoder.version, tensors, details)

    def checkpoint(self) -> dict[str, np.ndarray]:
        network = to_arrays(self.network, self._optimiser)
        return network | self._rivals.checkpoint() | {"steps": np.array(self.steps)}

    def restore(self, checkpoint: Model) -> None:
        checkpoint.require_features(self._games.encoder.version)
        from_arrays(self.network, self._optimiser, checkpoint.tensors)
        self._rivals.restore(checkpoint.tensors)
        self.steps, self._collector, self._unlearned = int(checkpoint.tensors["steps"]), None, None

    def start_from(self, model: Model, checkpoint: Model | None) -> None:
        own = self.export()
        for key, default in (("observation", ""), ("network", "moves")):
            if (needed := model.details.get(key, default)) != own.details.get(key, default):
                raise LudoError(f'it needs ppo.{key} = "{needed}"')
        model.require_features(own.feature_version)
        if _shapes(model.tensors) != _shapes(own.tensors):
            raise LudoError(
                "its network has other sizes: give that run's policy_layers, and rules with as "
                "many colours"
            )
        weights = to_arrays(self.network, self._optimiser)
        if checkpoint and _shapes(weights).items() <= _shapes(checkpoint.tensors).items():
            critic_too = {name: checkpoint.tensors[name] for name in weights}
            from_arrays(self.network, self._optimiser, critic_too)
        self.network.load_model_tensors(model.tensors)
        self._rivals = Rivals(self._config, self._key, self.export(), self.agent)

    def close(self) -> None:
        self._pool.shutdown()


def _shapes(tensors: Mapping[str, np.ndarray]) -> dict[str, tuple[int, ...]]:
    return {name: tensor.shape for name, tensor in tensors.items()}
