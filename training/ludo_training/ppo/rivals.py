"""Who plays beside the learner: itself, its snapshots and named agents, in changing shares."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np

import ludo_agents
from ludo_agents.models.model_file import Model
from ludo_env.agent import AnyAgent, BatchAgent, adapt
from ludo_env.errors import located
from ludo_env.files.validation import canonical
from ludo_training.config import Config
from ludo_training.ppo.settings import SELF


class Rivals:
    def __init__(
        self,
        config: Config,
        seed: int,
        untrained: Model,
        agent_of: Callable[[Model, str], BatchAgent],
    ) -> None:
        self._settings, self._rules = (settings := config.ppo), config.rules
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
        self._is_self = np.array([agent is None for agent in self._named])
        self._snapshots = [untrained] * settings.snapshots if self._is_self.any() else []
        self._selves = [agent_of(model, SELF) for model in self._snapshots]
        self._taken = 0  # The untrained network is snapshot 0.

    @property
    def agents(self) -> list[BatchAgent | None]:
        """None is the learner as it is now, and what it does in that seat is learned from."""
        return [*self._named, *self._selves[: self._kept], self._partner]

    @property
    def include_self(self) -> bool:
        return bool(self._is_self.any())

    @property
    def _kept(self) -> int:
        return min(self._taken + 1, len(self._selves)) if self._settings.past_selves else 0

    def weights(self, progress: float) -> np.ndarray:
        """For each seat after the learner's, a weight for each of `agents` at this point."""
        settings = self._settings
        weights = np.array(settings.opponent_weights or [1.0] * len(settings.opponents), float)
        if progress < settings.curriculum:
            joined = 1 + int(progress / settings.curriculum * (len(weights) - 1))
            weights[joined:] = 0
        past = weights[self._is_self].sum() * settings.past_selves
        weights[self._is_self] *= 1 - settings.past_selves
        row = [*weights, *(past / self._kept for _ in range(self._kept)), 0.0]
        by_seat = np.tile(row, (self._rules.players - 1, 1))
        if self._rules.teams:
            by_seat[1] = np.arange(len(row)) == len(row) - 1
        return by_seat

    def wants_snapshot(self, steps: int) -> bool:
        return bool(self._selves) and steps >= (self._taken + 1) * self._settings.snapshot_every

    def add_snapshot(self, model: Model) -> None:
        """It takes the oldest one's place from each game's next deal."""
        self._taken += 1
        self._place(self._taken % len(self._selves), model)

    def _place(self, slot: int, model: Model) -> None:
        self._snapshots[slot] = model
        self._selves[slot] = self._agent_of(model, SELF)

    def checkpoint(self) -> dict[str, np.ndarray]:
        return {"snapshots_taken": np.array(self._taken)} | {
            f"snapshot.{slot}.{name}": tensor
            for slot, model in enumerate(self._snapshots)
            for name, tensor in model.tensors.items()
        }

    def restore(self, tensors: Mapping[str, np.ndarray]) -> None:
        self._taken = int(tensors["snapshots_taken"])
        for slot, model in enumerate(self._snapshots):
            saved = {name: tensors[f"snapshot.{slot}.{name}"] for name in model.tensors}
            self._place(slot, dataclasses.replace(model, tensors=saved))
