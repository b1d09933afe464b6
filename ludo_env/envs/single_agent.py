"""The Gymnasium environments, in which the caller plays one seat: one game, or many at once."""

import functools
from typing import Any, SupportsIndex

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from ludo_env.core.board import PIECES
from ludo_env.envs.base import (
    EVERY_ROLL,
    FRAMES_PER_SECOND,
    BaseEnv,
    CopiedOnFirstUse,
    OneGameEnv,
    Step,
)
from ludo_env.envs.episodes import ENDED, OUTCOME
from ludo_env.envs.options import COMMON_OPTIONS, Opponents, Seed, starts_of
from ludo_env.envs.stepper import INFO_TYPES, Info, ResetNeededError, masks_of
from ludo_env.files.validation import choose_name
from ludo_env.rules import RulesLike

# Beside each key `k` of an info, Gymnasium puts a mask `_k` of the games that have it.
_MASK_KEYS = [f"_{key}" for key in ("action_mask", *INFO_TYPES)]


class LudoEnv(OneGameEnv, gymnasium.Env[np.ndarray, Any]):
    """One learner against any opponents. An action is the piece to move.

    Dice, passes and the opponents' moves happen inside. docs/environments.md explains the options.

    Examples:
        >>> env = gymnasium.make("ludo_env:Ludo-v0", rules={"players": 2}, opponents="hard")
        >>> observation, info = env.reset(seed=0)
        >>> action = info["action_mask"].argmax()
        >>> observation, reward, terminated, truncated, info = env.step(action)
    """

    metadata = {  # noqa: RUF012 - Gymnasium declares it so.
        "render_modes": ["ansi", "rgb_array", "human", EVERY_ROLL],
        "render_fps": FRAMES_PER_SECOND,
    }
    _option_names = (*COMMON_OPTIONS, "opponents", "partner", "seat")
    _call = 'gymnasium.make("ludo_env:Ludo-v0", {})'
    observation_space: Any = CopiedOnFirstUse()
    action_space: Any = CopiedOnFirstUse()
    spec: Any = CopiedOnFirstUse()

    def __init__(
        self, rules: RulesLike = None, opponents: Opponents = "hard", **options: Any
    ) -> None:
        super().__init__(1, options | {"rules": rules, "opponents": opponents})
        self.observation_space = self._one_observation_space()
        self.action_space = Discrete(PIECES)
        self.spec = None  # `gymnasium.make` fills it in.

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, Info]:
        """Start a game.

        A seed gives the first player and the dice of `Game(rules, seed)`. It also fixes your seat,
        the mix of opponents, the scripted bots' choices, `random` in a file opponent's process, and
        later resets. Assigning `np_random = default_rng(s)` acts as the seed `s`.

        `options["position"]` starts this one episode from a `Position`. Without a `seat`, you take
        the side to move. `options["die"]` is the first roll. Another key is ignored, as it may be a
        wrapper's, but a typo for these or an option of the environment is an error.

        If a game ends before you have a choice, another starts, up to 1,000 times.
        """
        outcome = self._reset_one(seed, options)
        return self._encoder.one(self._stepper.viewpoints), outcome.info()

    def step(self, action: SupportsIndex) -> tuple[np.ndarray, float, bool, bool, Info]:
        """Move a piece, and play on to the learner's next decision.

        | Key of `info` | Holds |
        |---|---|
        | `action_mask` | int8; all 0 after the end |
        | `seat` | Your player |
        | `place` | The final place, from 1; 0 until the end |
        | `illegal_action` | Whether the mask forbade the action |
        | `captures_made`, `captures_suffered` | Pieces captured since you were last asked |
        | `repelled` | Your own moves since then that ended in your yard |

        PettingZoo's infos have the last five. If an opponent fails, an `AgentError` names the
        position and the die, and the environment needs a reset.
        """
        stepper = self._stepper
        if self._over or not stepper.ready:
            stepper.require_ready()
            raise ResetNeededError("the episode is over: call reset()")
        outcome = self._step_one(action)
        observation = self._encoder.one(stepper.viewpoints)
        reward = stepper.rewards.item(0)
        return observation, reward, outcome.terminated, outcome.truncated, outcome.info()


class LudoVectorEnv(BaseEnv, VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """Many games, which one compiled call steps.

    Given a seed for each game, it returns what a `SyncVectorEnv` of single environments would.
    docs/environments.md explains the options.

    It takes three more: `num_envs`, at most 262,144; Gymnasium's `autoreset_mode`, which is
    `"NextStep"`, `"SameStep"` or `"Disabled"`; and `workers`.

    The workers are threads, and do not change any result. By default there is one for each 1,024
    games, or 128 against a network, up to the cores. One is used with `record` or your own
    opponent.
    """

    metadata = {  # noqa: RUF012 - Gymnasium declares it so.
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": FRAMES_PER_SECOND,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }
    _option_names = (*LudoEnv._option_names, "workers")
    _call = 'gymnasium.make_vec("ludo_env:Ludo-v0", num_envs, {})'

    def __init__(
        self,
        num_envs: int = 1,
        rules: RulesLike = None,
        opponents: Opponents = "hard",
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        self._mode = _autoreset_mode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self._mode}
        options.update(rules=rules, opponents=opponents)
        super().__init__(num_envs, options, same_step_reset=self._mode is AutoresetMode.SAME_STEP)
        self.num_envs = int(num_envs)
        self._every_row = np.ones(self.num_envs, dtype=bool)
        self.single_observation_space = self._one_observation_space()
        self.single_action_space = Discrete(PIECES)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        return self._mode

    @functools.cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        """Built on demand: its bounds take several times the memory of the games themselves."""
        return batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self, *, seed: Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, Info]:
        """Reset every game, or those in `options["reset_mask"]`.

        `options["position"]` and `options["die"]` give one start for all games, or one for each.
        """
        self._reset_all(seed, starts_of(options, self.rules, self.num_envs))
        step = self._last_step()
        return step.observations, self._info(step)

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Move a piece in each game, and play on to the learner's next decision."""
        if self._mode is AutoresetMode.DISABLED and ENDED in self._stepper.episodes["phase"]:
            raise ResetNeededError('an episode is over: call reset(options={"reset_mask": ...})')
        step = self._step_all(actions, with_finals=self._mode is AutoresetMode.SAME_STEP)
        info = self._info(step)
        return step.observations, step.rewards[:, 0], step.terminated, step.truncated, info

    def close_extras(self, **kwargs: Any) -> None:
        """End the process of any opponent that was given as a file."""
        if hasattr(self, "_stepper"):  # Gymnasium also closes one whose options were refused.
            self._stepper.stop_opponents()

    def _info(self, step: Step) -> Info:
        info = _vector_info(self._stepper.outcomes, step.masks, self._every_row)
        if len(step.final_observations):  # Those games have been reset already.
            ended = step.terminated | step.truncated
            finals = np.full(self.num_envs, None)
            for row, final in zip(np.flatnonzero(ended), step.final_observations, strict=True):
                finals[row] = final
            endings = np.zeros(self.num_envs, OUTCOME)
            endings[ended] = self._stepper.episodes["final_outcome"][ended]
            info["final_obs"] = finals
            info["_final_obs"] = ended.copy()
            info["final_info"] = _vector_info(endings, masks_of(endings), ended)
            info["_final_info"] = ended
        return info


def _vector_info(outcomes: np.ndarray, masks: np.ndarray, rows: np.ndarray) -> Info:
    info = {key: outcomes[key].astype(kind) for key, kind in INFO_TYPES.items()}
    return {"action_mask": masks, **info, **{key: rows.copy() for key in _MASK_KEYS}}


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    modes = {name: each for each in AutoresetMode for name in (each.value, each.name)}
    return modes[choose_name("autoreset_mode", mode, modes)]
