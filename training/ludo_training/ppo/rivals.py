"""Whom the learner meets: named agents and its own snapshots, in shares that may change."""

import dataclasses
from collections.abc import Mapping

import numpy as np

import ludo_agents
from ludo_agents.models.model_file import Model
from ludo_agents.models.policy import PolicyAgent
from ludo_env.agent import Agent
from ludo_env.errors import located
from ludo_env.files.validation import canonical
from ludo_training.ppo.settings import SELF, PpoSettings


class Rivals:
    """Each agent keeps its index for the whole run, since games in progress refer to it."""

    def __init__(self, settings: PpoSettings, seed: int, untrained: Model) -> None:
        self._settings = settings
        self._is_self = np.array([canonical(name) == SELF for name in settings.opponents])
        with located("ppo.opponents"):
            self._named = [
                ludo_agents.load(name, seed)
                for name in settings.opponents
                if canonical(name) != SELF
            ]
        self._snapshots = [untrained] * settings.snapshots if self._is_self.any() else []
        self._selves = [PolicyAgent(model, SELF) for model in self._snapshots]
        self._taken = 0  # The untrained network is snapshot 0.

    @property
    def agents(self) -> list[Agent]:
        return [*self._named, *self._selves]

    def weights(self, progress: float) -> np.ndarray:
        """A weight for each of `agents` at this point of the run."""
        settings = self._settings
        weights = np.array(settings.opponent_weights or [1.0] * len(settings.opponents))
        if progress < settings.curriculum:
            joined = 1 + int(progress / settings.curriculum * (len(weights) - 1))
            weights[joined:] = 0
        filled = np.arange(len(self._selves)) <= self._taken
        of_selves = weights[self._is_self].sum() * filled / max(filled.sum(), 1)
        return np.concatenate([weights[~self._is_self], of_selves])

    def wants_snapshot(self, steps: int) -> bool:
        return bool(self._selves) and steps >= (self._taken + 1) * self._settings.snapshot_every

    def add_snapshot(self, model: Model) -> None:
        """It takes the oldest one's place, also in the games in progress."""
        self._taken += 1
        self._place(self._taken % len(self._selves), model)

    def _place(self, slot: int, model: Model) -> None:
        self._snapshots[slot], self._selves[slot] = model, PolicyAgent(model, SELF)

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
