"""PPO as a `Learner`: the next rollout is played while the last one is learned from."""

import copy
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from ludo_agents.models.model_file import Model
from ludo_agents.models.move_inputs import MoveInputs
from ludo_agents.models.policy import policy_agent
from ludo_env.agent import BatchAgent
from ludo_env.compiled.dice import derive_key, key_from_seed
from ludo_env.envs.self_play import SelfPlayEnv
from ludo_env.errors import LudoError, located
from ludo_env.files.imports import is_import_path
from ludo_training.config import Config
from ludo_training.learner import DivergedError
from ludo_training.ppo.network import MoveScorer, OwnNetwork, sample_of_random_play
from ludo_training.ppo.rivals import Rivals
from ludo_training.ppo.rollouts import MASKED, Collector, Rollout
from ludo_training.ppo.soap import Soap
from ludo_training.torch_state import checked_device, from_arrays, to_arrays

_VALUE_WEIGHT, _MAX_GRADIENT_NORM = 2.0, 0.5
_OPTIMISERS: dict[str, Callable[..., torch.optim.Adam]] = {
    "soap": Soap,
    "adam": functools.partial(torch.optim.Adam, fused=True),
}
_FIGURES = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")


class PpoLearner:
    """A step is one decision of the learner. The result does not depend on the workers."""

    def __init__(self, config: Config, workers: int) -> None:
        self._config, self._settings = config, (settings := config.ppo)
        self._key, self._device = key_from_seed(config.seed), checked_device(settings.device)
        self.steps, self._threads = 0, torch.get_num_threads()
        with located("ppo"):
            games = SelfPlayEnv(
                settings.envs,
                config.rules,
                settings.observation,
                settings.reward,
                gamma=settings.gamma,
                workers=1,
            )
            self._games = games
            self.network = self._new_network().to(self._device)
        self._optimiser = _OPTIMISERS[settings.optimiser](self.network.parameters(), eps=1e-5)
        self._collector = Collector(games, copy.deepcopy(self.network), settings)
        self._rivals = Rivals(config, self._key, self.export())
        self._unlearned: Rollout | None = None
        self._is_dealt = False
        torch.set_num_threads(min(settings.torch_threads, workers))
        self._overlaps = workers > 1
        self._pool = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,))

    def _new_network(self) -> MoveScorer | OwnNetwork:
        settings, encoder, name = (
            self._settings,
            self._games.encoder,
            self._settings.chosen_network,
        )
        with torch.random.fork_rng(devices=[]):  # The global generator is the caller's.
            torch.manual_seed(self._key)
            network = (
                OwnNetwork(name, encoder)
                if is_import_path(name)
                else MoveScorer(
                    MoveInputs(name, encoder), settings.policy_layers, settings.value_layers
                )
            )
            network.calibrate(sample_of_random_play(encoder.rules, settings.observation, self._key))
        return network

    def learn(self, progress: float, interrupted: Callable[[], bool]) -> Mapping[str, float]:
        if self._rivals.wants_snapshot(self.steps):
            self._rivals.add_snapshot(self.export())
        self._games.seat_others(self._rivals.agents, self._rivals.weights(progress))
        self._collector.network.load_state_dict(self.network.state_dict())
        if not self._is_dealt:  # By the step count, so that a resumed run plays new games.
            self._collector.deal(derive_key(self._key, self.steps))
            self._is_dealt = True
        rollout = self._unlearned or self._collector.collect(interrupted)
        if rollout is None:
            return {}
        playing = self._pool.submit(self._collector.collect, interrupted)
        if not self._overlaps:
            playing.result()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_key(self._key, self.steps))
            figures = self._update(rollout, max(1 - progress, 0.0), interrupted)
        self._unlearned = playing.result()
        self.steps += len(rollout.actions)
        if self._rivals.include_self:  # Then the learner both wins and loses most games.
            rollout.figures.pop("rollout/win_rate", None)
        return rollout.figures | figures

    def _update(
        self, rollout: Rollout, remaining: float, interrupted: Callable[[], bool]
    ) -> dict[str, float]:
        settings, seen = self._settings, []
        self._optimiser.param_groups[0]["lr"] = rate = settings.tuning().learning_rate * remaining
        for batch in self._batches(rollout):
            seen.append(self._descend(settings.entropy_bonus * remaining, *batch))
            if interrupted():
                break
        figures = dict(zip(_FIGURES, torch.stack(seen).mean(0).tolist(), strict=True))
        returns = rollout.values + rollout.advantages
        figures["explained_variance"] = 1 - float(
            rollout.advantages.var() / (returns.var() + 1e-12)
        )
        figures["learning_rate"] = rate
        return {f"train/{name}": value for name, value in figures.items()}

    def _batches(self, rollout: Rollout) -> Iterator[Sequence[torch.Tensor]]:
        arrays, size = (*rollout[1:-1], *rollout.inputs), self._settings.tuning().batch_size
        columns = [torch.from_numpy(array).to(self._device) for array in arrays]
        yield from zip(*(column.split(size) for column in columns), strict=True)
        for _ in range(self._settings.epochs - 1):  # The rollout came shuffled for the first.
            for rows in torch.randperm(len(rollout.actions)).to(self._device).split(size):
                yield [column.index_select(0, rows) for column in columns]

    def _descend(self, entropy_bonus: float, *batch: torch.Tensor) -> torch.Tensor:
        """One step of the optimiser. Returns `_FIGURES`."""
        masks, actions, old_log_chances, old_values, advantages, *inputs = batch
        scores, values = self.network(*(each.float() for each in inputs))
        # torch is far quicker along a long last axis than along one of four.
        log_chances = torch.where(masks, scores, MASKED).T.contiguous().log_softmax(0)
        log_ratio = log_chances.gather(0, actions[None])[0] - old_log_chances
        ratio, clip = log_ratio.exp(), self._settings.clip_range
        gain = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        policy_loss = -torch.min(gain * ratio, gain * ratio.clamp(1 - clip, 1 + clip)).mean()
        value_loss = torch.nn.functional.mse_loss(values, old_values + advantages)
        entropy_loss = (log_chances.exp() * log_chances).sum() / len(actions)

        self._optimiser.zero_grad()
        (policy_loss + _VALUE_WEIGHT * value_loss + entropy_bonus * entropy_loss).backward()
        parameters = self._optimiser.param_groups[0]["params"]
        if not torch.nn.utils.clip_grad_norm_(
            parameters, _MAX_GRADIENT_NORM, foreach=True
        ).isfinite():
            raise DivergedError("the gradient is no longer finite")
        self._optimiser.step()
        with torch.no_grad():
            drift = (ratio - 1 - log_ratio).mean(), ((ratio - 1).abs() > clip).float().mean()
            return torch.stack([policy_loss, value_loss, entropy_loss, *drift])

    def agent(self, model: Model) -> BatchAgent:
        return policy_agent(model, "learner", trust_code=True)

    def export(self) -> Model:
        details = {"observation": self._settings.observation}
        if self._settings.chosen_network != "moves":
            details["network"] = self._settings.chosen_network
        tensors = self.network.model_tensors()
        return Model("policy", self._config.rules, self._games.encoder.version, tensors, details)

    def checkpoint(self) -> dict[str, np.ndarray]:
        network = to_arrays(self.network, self._optimiser)
        return network | self._rivals.checkpoint() | {"steps": np.array(self.steps)}

    def restore(self, checkpoint: Model) -> None:
        checkpoint.require_features(self._games.encoder.version)
        from_arrays(self.network, self._optimiser, checkpoint.tensors)
        self._rivals.restore(checkpoint.tensors)
        self.steps, self._is_dealt, self._unlearned = int(checkpoint.tensors["steps"]), False, None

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
        self._rivals = Rivals(self._config, self._key, self.export())

    def close(self) -> None:
        self._pool.shutdown()
        torch.set_num_threads(self._threads)


def _shapes(tensors: Mapping[str, np.ndarray]) -> dict[str, tuple[int, ...]]:
    return {name: tensor.shape for name, tensor in tensors.items()}
