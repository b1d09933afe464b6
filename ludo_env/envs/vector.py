"""The Gymnasium vector environment: one compiled call steps every game."""

import functools
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from gymnasium.spaces import Discrete, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ludo_env.core.board import PIECES
from ludo_env.core.dice import key_from_seed
from ludo_env.envs.display import FRAMES_PER_SECOND, Display
from ludo_env.envs.episodes import ENDED
from ludo_env.envs.opponents import Opponents, refuse_names, seat_opponents
from ludo_env.envs.stepper import MASKS, Batch, ResetNeededError
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import choose_name
from ludo_env.rules import Rules, checked_rules

Info = dict[str, Any]


class LudoVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """Game `i` under seed `s` plays the episodes of a single environment under seed `s + i`.

    It takes the single environment's options; docs/environments.md explains the others.
    """

    metadata = {  # noqa: RUF012 - Gymnasium declares it so.
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": FRAMES_PER_SECOND,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }
    load_agent = staticmethod(refuse_names)

    def __init__(
        self,
        num_envs: int = 1,
        rules: Rules | None = None,
        opponents: Opponents = "hard",
        *,
        observation: str = "tactical",
        reward: str = "win",
        auto_move: bool = True,
        seat: int | None = None,
        illegal: str = "lose",
        max_episode_steps: int | None = None,
        gamma: float = 1.0,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        workers: int | None = None,
    ) -> None:
        self.rules = rules = checked_rules(rules)
        self._mode = _autoreset_mode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self._mode}
        self.batch = Batch(
            num_envs,
            rules,
            observation=observation,
            reward=reward,
            auto_move=auto_move,
            illegal=illegal,
            max_episode_steps=max_episode_steps,
            gamma=gamma,
            resets_at_once=self._mode is AutoresetMode.SAME_STEP,
            workers=workers,
        )
        self.batch.seat_rivals(*seat_opponents(opponents, rules.players - 1, self.load_agent), seat)
        self._display = Display(
            render_mode, self.metadata["render_modes"], self.batch, follows=False
        )
        self.render_mode = self._display.mode
        self.num_envs = int(num_envs)
        self.single_observation_space = self.batch.encoder.space()
        self.single_action_space = Discrete(PIECES)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @functools.cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        """Built on demand: its bounds take several times the memory of the games themselves."""
        return batch_space(self.single_observation_space, self.num_envs)

    def action_masks(self) -> np.ndarray:
        """Which pieces may move in each game."""
        return self.batch.masks().view(bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, Info]:
        """Deal every game, or those in `options["reset_mask"]`, from any `options["position"]`."""
        batch, chosen = self.batch, self._checked_mask((options or {}).get("reset_mask"))
        batch.reset(
            seeds_of(seed, self.num_envs), [batch.start_of(options)] * self.num_envs, chosen
        )
        if isinstance(seed, SupportsIndex) and np.ndim(seed) == 0:
            super().reset(seed=int(seed))
        return batch.encoder.many(batch.sights), self._info()

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        batch = self.batch
        if self._mode is AutoresetMode.DISABLED and (batch.episodes["phase"] == ENDED).any():
            raise ResetNeededError('an episode is over: call reset(options={"reset_mask": ...})')
        observations = batch.step_all(actions)
        outcomes, info = batch.outcomes, self._info()
        terminated, truncated = outcomes["terminated"].copy(), outcomes["truncated"].copy()
        illegal, places = outcomes["illegal"].copy(), outcomes["place"].astype(np.int64)
        if self._mode is AutoresetMode.SAME_STEP and (ended := terminated | truncated).any():
            info |= self._final_info(ended, illegal & ended, places)
            illegal &= ~ended
        else:
            _add_if_any(info, "place", places, terminated)
        _add_if_any(info, "illegal_action", illegal, illegal)
        return observations, batch.rewards[:, 0].copy(), terminated, truncated, info

    def _info(self) -> Info:
        return {
            "action_mask": self.batch.masks(),
            "_action_mask": np.ones(self.num_envs, dtype=bool),
            "seat": self.batch.outcomes["player"].astype(np.int64),
            "_seat": np.ones(self.num_envs, dtype=bool),
        }

    def _final_info(self, ended: np.ndarray, illegal: np.ndarray, places: np.ndarray) -> Info:
        batch, rows = self.batch, np.flatnonzero(ended)
        observations = np.full(self.num_envs, None, dtype=object)
        for row, seen in zip(rows, batch.encoder.many(batch.episodes["final"][rows]), strict=True):
            observations[row] = seen
        final: Info = {}
        masks = MASKS.take(batch.outcomes["final_legal"] * ended, axis=0)
        _add_if_any(final, "action_mask", masks, ended)
        _add_if_any(final, "seat", batch.outcomes["final_player"].astype(np.int64) * ended, ended)
        _add_if_any(final, "illegal_action", illegal, illegal)
        _add_if_any(final, "place", places, places > 0)
        return {
            "final_obs": observations,
            "_final_obs": ended.copy(),
            "final_info": final,
            "_final_info": ended.copy(),
        }

    def _checked_mask(self, given: object) -> np.ndarray | None:
        mask = None if given is None else np.asarray(given)
        if mask is not None and (mask.shape != (self.num_envs,) or mask.dtype != bool):
            raise LudoError(f"reset_mask must be {self.num_envs} booleans, not {brief(given)}")
        return mask

    def render(self) -> tuple[Any, ...] | None:
        """A frame for each game."""
        if self.render_mode is None:
            return self._display.render()
        return tuple(map(self._display.render, range(self.num_envs)))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_display"):  # Gymnasium 1.2 closes even one that failed to build.
            self._display.close()


def seeds_of(seed: Any, count: int) -> Sequence[int | None]:
    """A seed for each game, from None, the first game's seed, or a list of them all."""
    if seed is None:
        return [None] * count
    if isinstance(seed, list | tuple | range) or np.ndim(seed):
        if len(seed) != count:
            raise LudoError(f"a list of seeds needs one for each of {count} games, not {len(seed)}")
        return seed
    key_from_seed(seed)  # Refuses what is no seed.
    return range(int(seed), int(seed) + count)


def _add_if_any(info: Info, key: str, values: np.ndarray, present: np.ndarray) -> None:
    if present.any():
        info[key], info[f"_{key}"] = values, present.copy()


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    return AutoresetMode(choose_name("autoreset_mode", mode, [m.value for m in AutoresetMode]))
