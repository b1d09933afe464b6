"""PPO as a `Learner`: its network, its rivals, its threads and its checkpoints.

`algorithm.py` has PPO itself.
"""

import copy
import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

import ludo_agents
from ludo_agents.models.compiled_policy import NETWORKS, MoveInputs
from ludo_agents.models.model_file import Model
from ludo_agents.models.policy import label_of, policy_agent_from, seeded_torch
from ludo_env.agent import AnyAgent, BatchAgent, adapt
from ludo_env.compiled.dice import derive_key, key_from_seed
from ludo_env.envs.self_play import SelfPlayEnv
from ludo_env.errors import LudoError, brief, located
from ludo_env.files.reading import import_named
from ludo_env.files.validation import canonical
from ludo_training.config import SELF, Config, Part
from ludo_training.ppo.algorithm import Collector, Loss, Rollout, ppo_loss, update
from ludo_training.ppo.lookahead import LookaheadCritic
from ludo_training.ppo.network import ActorCritic, OwnActorCritic, sample_of_random_play, to_arrays
from ludo_training.ppo.soap import Soap

_OPTIMISERS: dict[str, Callable[..., torch.optim.Adam]] = {
    "soap": Soap,
    "adam": functools.partial(torch.optim.Adam, fused=True),
}


class PpoLearner:
    """A step is one decision of the learner. The result does not depend on the workers."""

    def __init__(self, config: Config, workers: int) -> None:
        settings = config.ppo
        self._config = config
        self._settings = settings
        self._key = key_from_seed(config.seed)
        self.steps = 0
        device = _checked_device(settings.device)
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
        # A copy plays the next rollout while the network learns from the last one.
        self._playing_network = copy.deepcopy(self.network).eval()
        with located("ppo.loss"):
            self._loss = _loss_function(settings.loss)
        self._optimiser = _OPTIMISERS[settings.optimiser](self.network.parameters(), eps=1e-5)
        self._rivals = Rivals(config, self._key, self.export(), self.agent)
        self._critic = LookaheadCritic(config, workers) if settings.lookahead else None
        self._collector: Collector | None = None
        self._next_rollout: Rollout | None = None
        self._pool = ThreadPoolExecutor(2, initializer=torch.set_num_threads, initargs=(1,))
        # Two threads that use MPS at once can kill the process, so a GPU gets only the caller's.
        self._has_threads = workers > 1 and device.type == "cpu"

    def _new_network(self) -> ActorCritic | OwnActorCritic:
        settings = self._settings
        encoder = self._games.encoder
        sample = sample_of_random_play(encoder.rules, settings.observation, self._key)
        if settings.chosen_network not in NETWORKS:
            with seeded_torch(self._key):
                own = OwnActorCritic(settings.chosen_network, encoder)
                own.calibrate(sample)
            return own
        inputs = MoveInputs(str(settings.chosen_network), encoder)
        generator = torch.Generator("cpu").manual_seed(self._key)
        network = ActorCritic(inputs, settings.policy_layers, settings.value_layers, generator)
        network.calibrate(sample)
        return network

    def learn(self, progress: float, interrupted: Callable[[], bool]) -> Mapping[str, float]:
        """Learn from one rollout. Meanwhile play the next, and let lookahead's critic learn."""
        if self._critic and self._critic.is_warming_up:
            return self._critic.warm_up(interrupted)
        if self._rivals.wants_snapshot(self.steps):
            self._rivals.add_snapshot(self.export())
        self._games.seat_others(self._rivals.agents, self._rivals.weights(progress))
        key = derive_key(self._key, self.steps)  # So that a resumed run plays new games.

        self._collector = self._collector or Collector(self._games, self._settings, key)
        self._playing_network.load_state_dict(self.network.state_dict())
        move_values = self._critic.frozen() if self._critic else None
        collect = functools.partial(
            self._collector.collect, self._playing_network, move_values, interrupted
        )
        rollout = self._next_rollout or collect()
        if rollout is None:
            self._collector = None
            return {}

        wait_for_rollout = self._start(collect)
        wait_for_critic = self._critic and self._start(self._critic.learn, progress, interrupted)
        metrics = self._update(rollout, progress, key, interrupted)
        if wait_for_critic:
            metrics |= wait_for_critic()
        self._next_rollout = wait_for_rollout()
        if self._next_rollout is None:
            self._collector = None
        self.steps += self._settings.envs * self._settings.rollout_steps

        metrics |= rollout.metrics
        if self._rivals.include_self:  # Then the learner both wins and loses most games.
            metrics.pop("rollout/win_rate", None)
        return metrics

    def _start(self, work: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        """Begin the work on another thread, if there are any. Call the result to wait for it."""
        if self._has_threads:
            return self._pool.submit(work, *arguments).result
        return functools.partial(work, *arguments)

    def _update(
        self, rollout: Rollout, progress: float, key: int, interrupted: Callable[[], bool]
    ) -> dict[str, float]:
        settings = self._settings
        rng = np.random.default_rng([key, 1])
        # A user's code may draw from torch's global generator, as dropout does.
        runs_own_code = isinstance(self.network, OwnActorCritic) or settings.loss is not None
        with seeded_torch(key, settings.device) if runs_own_code else nullcontext():
            return update(
                self.network,
                self._optimiser,
                self._loss,
                rollout,
                settings,
                progress,
                rng,
                interrupted,
            )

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
        tensors = {f"network.{name}": each for name, each in self.network.state_dict().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{index}.{name}": each for name, each in moments.items()}
        arrays = to_arrays(tensors) | self._rivals.checkpoint() | {"steps": np.array(self.steps)}
        if self._critic:
            arrays |= self._critic.checkpoint()
        return arrays

    def restore(self, checkpoint: Model) -> None:
        checkpoint.require_features(self._games.encoder.version)
        self.network.load_state_dict(_tensors_of("network", checkpoint.tensors))
        _restore_moments(self._optimiser, _tensors_of("optimiser", checkpoint.tensors))
        self._rivals.restore(checkpoint.tensors)
        self.steps = int(checkpoint.tensors["steps"])
        if self._critic:
            self._critic.restore(checkpoint)
        self._collector = None
        self._next_rollout = None

    def start_from(self, model: Model, checkpoint: Model | None) -> None:
        own = self.export()
        for key, default in (("observation", ""), ("network", "moves")):
            needed = model.details.get(key, default)
            if needed != own.details.get(key, default):
                raise LudoError(f'it needs ppo.{key} = "{needed}"')
        model.require_features(own.feature_version)
        tensors = model.tensors
        if isinstance(self.network, ActorCritic):
            self.agent(model).check_rules(self._config.rules)
            tensors = _widened(model.tensors, own.tensors)
        elif _shapes(model.tensors) != _shapes(own.tensors):
            raise LudoError("its network has other sizes than this run's")
        # A model has no value head. Its run's checkpoint has one, which fits if the widths do.
        weights = _tensors_of("network", checkpoint.tensors if checkpoint else {})
        if _shapes(weights) == _shapes(self.network.state_dict()):
            self.network.load_state_dict(weights)
        self.network.load_model_tensors(tensors)
        self._rivals = Rivals(self._config, self._key, self.export(), self.agent)
        if self._critic:
            self._critic.restore(checkpoint)

    def close(self) -> None:
        self._pool.shutdown()
        if self._critic:
            self._critic.close()


def _loss_function(given: Part | None) -> Loss:
    if given is None:
        return ppo_loss
    loss: Loss = import_named(given) if isinstance(given, str) else given
    if not callable(loss):
        raise LudoError(f"{given} must be a function of (scores, values, batch), not {brief(loss)}")
    return loss


def _widened(
    trained: Mapping[str, np.ndarray], untrained: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """A trained move scorer inside an untrained one that is at least as wide, scoring the same."""
    if len(trained["context"]) != len(untrained["context"]):
        raise LudoError("its observation has another size under these rules")
    widths = [len(trained[f"bias.{index}"]) for index in range(len(trained) // 2 - 1)]
    fits = trained.keys() == untrained.keys() and all(
        width <= len(untrained[f"bias.{index}"]) for index, width in enumerate(widths)
    )
    if not fits:
        raise LudoError(f"it needs ppo.policy_layers = {widths}, or as many wider layers")
    tensors = {name: tensor.copy() for name, tensor in untrained.items()}
    for name, tensor in trained.items():
        outputs = tensor.shape[-1]
        tensors[name][..., :outputs] = 0  # The trained units read nothing from the new ones yet.
        tensors[name][tuple(map(slice, tensor.shape))] = tensor
    return tensors


def _shapes(tensors: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


def _tensors_of(owner: str, arrays: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    """The arrays of a checkpoint that are called `owner.name`, by that name."""
    return {
        key.removeprefix(f"{owner}."): torch.tensor(array)
        for key, array in arrays.items()
        if key.startswith(f"{owner}.")
    }


def _restore_moments(optimiser: torch.optim.Optimizer, saved: Mapping[str, torch.Tensor]) -> None:
    weights = optimiser.param_groups[0]["params"]
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in saved.items():
        index, _, name = key.partition(".")
        weight = weights[int(index)]
        # Fused Adam pairs its moments with a weight by memory order, which may be channels_last.
        is_moment = name in ("exp_avg", "exp_avg_sq")
        restored = torch.empty_like(weight).copy_(tensor) if is_moment else tensor
        state.setdefault(int(index), {})[name] = restored
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


class Rivals:
    """Who plays beside the learner: itself, its snapshots and named agents, in changing shares."""

    def __init__(
        self,
        config: Config,
        seed: int,
        untrained: Model,
        agent_of: Callable[[Model, str], BatchAgent],
    ) -> None:
        settings = config.ppo
        self._settings = settings
        self._rules = config.rules
        self._agent_of = agent_of

        def load(given: str | AnyAgent) -> BatchAgent | None:
            if not isinstance(given, str):
                return adapt(given)
            if canonical(given) == SELF:
                return None
            return adapt(ludo_agents.load(given, seed, trust_code=config.trust_code))

        with located("ppo.opponents"):
            self._named = [load(name) for name in settings.opponents]
        with located("ppo.partner"):
            self._partner = load(settings.partner) if config.rules.teams else None
        self._weights = np.array(settings.opponent_weights or [1] * len(self._named), float)
        self._is_self = np.array([agent is None for agent in self._named])
        self._snapshots = [untrained] * settings.snapshots if self._is_self.any() else []
        self._past_selves = [agent_of(model, SELF) for model in self._snapshots]
        self._snapshots_taken = 0  # The untrained network is snapshot 0.

    @property
    def agents(self) -> list[BatchAgent | None]:
        """None is the learner as it is now, and what it does in that seat is learned from."""
        return [*self._named, *self._past_selves[: self._snapshots_in_use], self._partner]

    @property
    def include_self(self) -> bool:
        return bool(self._weights[self._is_self].any())

    @property
    def _snapshots_in_use(self) -> int:
        if not self._settings.past_selves:
            return 0
        return min(self._snapshots_taken + 1, len(self._past_selves))

    def weights(self, progress: float) -> np.ndarray:
        """For each seat after the learner's, a weight for each of `agents` at this point."""
        settings = self._settings
        named = self._weights.copy()
        if progress < settings.curriculum:
            in_order = np.flatnonzero(named)  # An opponent of weight 0 never joins.
            joined = 1 + int(progress / settings.curriculum * (len(in_order) - 1))
            named[in_order[joined:]] = 0
        past_share = named[self._is_self].sum() * settings.past_selves
        named[self._is_self] *= 1 - settings.past_selves
        past = [past_share / self._snapshots_in_use for _ in range(self._snapshots_in_use)]
        partner = 0.0
        by_seat = np.tile([*named, *past, partner], (self._rules.players - 1, 1))
        if self._rules.teams:  # The seat opposite is the partner's alone.
            by_seat[1] = 0
            by_seat[1, -1] = 1
        return by_seat

    def wants_snapshot(self, steps: int) -> bool:
        is_due = steps >= (self._snapshots_taken + 1) * self._settings.snapshot_every
        return bool(self._snapshots) and is_due

    def add_snapshot(self, model: Model) -> None:
        """It takes the oldest one's place, from each game's next reset."""
        self._snapshots_taken += 1
        self._place(self._snapshots_taken % len(self._snapshots), model)

    def _place(self, slot: int, model: Model) -> None:
        self._snapshots[slot] = model
        self._past_selves[slot] = self._agent_of(model, SELF)

    def checkpoint(self) -> dict[str, np.ndarray]:
        return {"snapshots_taken": np.array(self._snapshots_taken)} | {
            f"snapshot.{slot}.{name}": tensor
            for slot, model in enumerate(self._snapshots)
            for name, tensor in model.tensors.items()
        }

    def restore(self, tensors: Mapping[str, np.ndarray]) -> None:
        self._snapshots_taken = int(tensors["snapshots_taken"])
        for slot, model in enumerate(self._snapshots):
            saved = {name: tensors[f"snapshot.{slot}.{name}"] for name in model.tensors}
            self._place(slot, dataclasses.replace(model, tensors=saved))


_threads_lock = threading.Lock()
_callers_threads: list[int] = []  # torch's thread count, once for each run in progress.


@contextmanager
def set_for_training(threads: int) -> Iterator[None]:
    """Turn gradients on and autocasting off, whatever the caller set, and put all back after."""
    with _threads_lock:
        # Asking first makes the count below hold for this thread.
        current = torch.get_num_threads()
        # A run that starts during another must not take that one's count for the caller's.
        _callers_threads.append(_callers_threads[0] if _callers_threads else current)
        torch.set_num_threads(threads)
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            yield
    finally:
        with _threads_lock:
            torch.set_num_threads(_callers_threads.pop())


def _checked_device(name: str) -> torch.device:
    try:
        tensor = torch.zeros(1, device=name)
        tensor.cpu()  # The "meta" device makes tensors, but holds no numbers.
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise LudoError(
            f'ppo.device: this machine has no usable {brief(name)} ({cause}); "cpu" always works'
        ) from error
    return tensor.device
