"""What every environment has, whichever library's interface it speaks."""

import copy
import dataclasses
import functools
import logging
import secrets
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium.spaces import Space
from gymnasium.utils import seeding

from ludo_env.batch import PositionBatch, from_states
from ludo_env.envs.custom import encoder_of
from ludo_env.envs.episodes import NO_KEY
from ludo_env.envs.options import (
    CALLER_ALONE,
    OPTION_NAMES,
    Opponents,
    Options,
    Seed,
    check_option_names,
    keys_of,
    seating_for,
    seed_from,
    starts_of,
)
from ludo_env.envs.stepper import Outcome, Stepper, masks_of, outcome_from
from ludo_env.errors import LudoError
from ludo_env.files.validation import as_array, choose_name, plain, whole_number
from ludo_env.game import Game
from ludo_env.observations.encoder import Encoder
from ludo_env.observations.viewpoint import VIEWPOINT
from ludo_env.position import Position
from ludo_env.rules import Rules, stored_form

if TYPE_CHECKING:
    from ludo_env.render.renderer import Renderer

FRAMES_PER_SECOND = 4
EVERY_ROLL = "rgb_array_list"

_MAX_ENVS = 2**18
_IMMUTABLE = frozenset({type(None), bool, int, float, str, Encoder})


class UnavailableError(LudoError, AttributeError):
    """An attribute that this environment cannot give or set. `hasattr` then says no."""


class Step(NamedTuple):
    """A step or a reset of all the games. The arrays are the caller's to keep."""

    observations: np.ndarray
    masks: np.ndarray
    rewards: np.ndarray  # One column for the caller's seat, or one for each player.
    terminated: np.ndarray
    truncated: np.ndarray
    final_observations: np.ndarray  # If asked for, a row for each episode that ended, in order.


class BaseEnv:
    """Any number of games, with their options, seeds, records and pictures."""

    rules: Rules
    metadata: dict[str, Any]
    _option_names: ClassVar[tuple[str, ...]]  # The options that this class takes.
    _call: ClassVar[str]  # How users make one, with `{}` for the options.

    _is_seeded = False
    _seed = -1  # The seed that repeats these games, if one number does.
    _np_random: np.random.Generator | None = None  # Gymnasium's checker looks for this name.
    _copy_key = 0  # In a copy, what `_np_random` is made from when it is first read.
    _render_mode: str | None = None
    _renderer: "Renderer | None" = None

    def __init__(
        self, count: int, given: dict[str, Any], *, multi_agent: bool = False, **stepping: bool
    ) -> None:
        check_option_names(given, self._option_names, self._call)
        options = Options(**given)
        is_alone = multi_agent and options.opponents is None
        seating = CALLER_ALONE if is_alone else seating_for(options)
        count = whole_number("num_envs", count, 1, _MAX_ENVS)
        self._encoder = encoder_of(options.observation, options.rules)
        self._stepper = Stepper(options, count, seating, multi_agent=multi_agent, **stepping)
        self._set_render_mode(options.render_mode)
        self._warns_of_forfeit = options.illegal == "lose"
        _warn_of_forfeit.cache_clear()

    # Options.

    def set_opponents(self, opponents: Opponents, partner: Opponents | None = None) -> None:
        """Seat these opponents from each game's next reset. The partner stays unless given.

        `opponents` is one agent, a list with one for each other seat, or a dict of weights. A mix's
        probabilities are rounded to multiples of 1/16,384. A file has a process for each
        environment, until `close()`.
        """
        if self._get_option("opponents") is None:
            raise UnavailableError(
                "the caller plays every seat: make an environment with opponents"
            )
        options = self._stepper.options
        partner = options.partner if partner is None else partner
        options = dataclasses.replace(options, opponents=opponents, partner=partner)
        self._stepper.reconfigure(options, seating_for(options))

    def _get_option(self, name: str) -> Any:
        if name not in self._option_names:
            raise UnavailableError(f"{type(self).__name__} has no option {name!r}")
        return self._render_mode if name == "render_mode" else getattr(self._stepper.options, name)

    def _set_option(self, name: str, value: Any) -> None:
        self._get_option(name)  # It raises if there is no such option.
        if name == "opponents":
            self.set_opponents(value)
        elif name == "partner":
            self.set_opponents(self._get_option("opponents"), "hard" if value is None else value)
        elif name == "render_mode":
            self._set_render_mode(value)
        else:
            raise UnavailableError(f"{name} is fixed: make a new environment with another value")

    def _one_observation_space(self) -> Space[Any]:
        """A model that is saved with it can tell from `ludo` what it saw, and under which rules."""
        space: Any = self._encoder.space()
        if isinstance(self._encoder, Encoder):
            space.ludo = {"observation": self._encoder.name, "rules": stored_form(self.rules)}
        return space

    # Seeds and copies.

    @property
    def np_random(self) -> np.random.Generator:
        """Assign a generator for new dice to come. The position and the waiting die stay."""
        self._seed_if_unseeded()
        if self._np_random is None:
            self._np_random = np.random.default_rng(self._copy_key)
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        keys = keys_of(seed_from(generator), len(self._stepper.games))
        self._stepper.reseed(keys)
        self._stepper.seed_opponents(keys.item(0))
        self._np_random = generator
        self._seed = -1
        self._is_seeded = True

    @property
    def np_random_seed(self) -> int:
        """The seed that repeats these games, or -1 if no one number does."""
        self._seed_if_unseeded()
        return self._seed

    def _seed_if_unseeded(self) -> None:
        """As late as possible, so that processes that were sent one environment play apart."""
        if not self._is_seeded:
            self._reseed(secrets.randbits(128))

    def _reseed(self, seed: Seed, playing_on: np.ndarray | None = None) -> None:
        """Games that play on, or have None in a list of seeds, keep their dice."""
        seeds = plain(seed)
        keys = keys_of(seeds, len(self._stepper.games))
        if playing_on is None and not isinstance(seeds, list | tuple):
            self._np_random, self._seed = seeding.np_random(int(seeds))
            self._is_seeded = True
        else:
            self._seed_if_unseeded()
            self._seed = -1
            if playing_on is not None:
                keys[playing_on] = NO_KEY
        self._stepper.reseed(keys)
        if keys.item(0) != NO_KEY:
            self._stepper.seed_opponents(keys.item(0))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy has dice of its own, or a planner could read the future off it."""
        twin = memo[id(self)] = object.__new__(type(self))
        state = vars(self).copy()
        state.pop("_np_random", None)
        copies = self._copy_quickly(state)
        for name, value in state.items():
            copies[name] = value if type(value) in _IMMUTABLE else copy.deepcopy(value, memo)
        vars(twin).update(copies)
        if self._is_seeded:
            keys = self._stepper.keys_for_copy()
            twin._stepper.reseed(keys)
            twin._copy_key = keys.item(0)
            twin._seed = -1
        return twin

    def _copy_quickly(self, state: dict[str, Any]) -> dict[str, Any]:
        """Take out of `state` what `copy.deepcopy` is too slow for, and return copies of it."""
        return {}

    # Resets and steps.

    def _reset_all(self, seed: Seed, starts: np.ndarray) -> None:
        playing_on = starts["plays_on"] if np.count_nonzero(starts["plays_on"]) else None
        if playing_on is not None:
            self._stepper.require_ready()
        if seed is not None:
            self._reseed(seed, playing_on)
        self._seed_if_unseeded()
        self._stepper.reset(starts)

    def _step_all(self, actions: object, *, with_finals: bool = False) -> Step:
        stepper, encoder = self._stepper, self._encoder
        stepper.require_ready()
        given = as_array("actions", actions)
        if given.shape != stepper.games.shape or given.dtype.kind not in "iu":
            raise LudoError(
                f"actions must be whole numbers in the shape {stepper.games.shape}, "
                f"not {given.dtype} in the shape {given.shape}"
            )
        observations = None
        if isinstance(encoder, Encoder):  # It is built in, so each thread can encode its own games.
            flat = encoder.empty(len(given))
            stepper.step(given, lambda rows: encoder.write(stepper.viewpoints[rows], flat[rows]))
            observations = flat.reshape(len(flat), *encoder.shape)
        else:
            stepper.step(given)
        if self._warns_of_forfeit and np.count_nonzero(stepper.outcomes["forfeited"]):
            self._warns_of_forfeit = False
            _warn_of_forfeit()
        return self._last_step(observations, with_finals=with_finals)

    def _last_step(
        self, observations: np.ndarray | None = None, *, with_finals: bool = False
    ) -> Step:
        """The last step or reset. Its `observations` are made here unless they are given."""
        outcomes, viewpoints = self._stepper.outcomes, self._stepper.viewpoints
        terminated = outcomes["terminated"].copy()
        truncated = outcomes["truncated"].copy()
        ends = viewpoints[:0]
        if with_finals:
            ends = self._stepper.episodes["final_viewpoint"][terminated | truncated]
        if observations is None:  # A user's function is called only once a step.
            both = self._encoder.many(np.concatenate([viewpoints, ends], dtype=VIEWPOINT))
            observations, finals = both[: len(viewpoints)], both[len(viewpoints) :]
        else:
            finals = self._encoder.many(ends) if len(ends) else observations[:0]
        rewards = self._stepper.rewards.copy()
        return Step(observations, masks_of(outcomes), rewards, terminated, truncated, finals)

    # How the games stand.

    @property
    def positions(self) -> PositionBatch:
        """The position of each game."""
        self._stepper.require_ready()
        return from_states(self.rules, self._stepper.games["state"].copy())

    @property
    def dice(self) -> np.ndarray:
        """The roll that waits in each game, or 0 where the game is over."""
        self._stepper.require_ready()
        return self._stepper.viewpoints["die"].astype(np.int64)

    def action_masks(self) -> np.ndarray:
        """Return (N, 4) booleans that say which pieces may move in each game."""
        self._stepper.require_ready()
        return masks_of(self._stepper.outcomes).view(bool)

    @property
    def games(self) -> list[Game]:
        """Each game's episode so far, with every roll. It needs `record=True`."""
        return list(map(self._recorded().game, range(len(self._stepper.games))))

    @property
    def finished_games(self) -> list[Game | None]:
        """The last episode that ended in each game. A reset does not replace it."""
        return list(map(self._recorded().finished_game, range(len(self._stepper.games))))

    def _recorded(self) -> Stepper:
        if not self._stepper.options.record:
            raise UnavailableError("the game was not recorded: pass record=True to the environment")
        return self._stepper

    # Rendering. Nothing is imported or built until a frame is wanted.

    def render(self) -> Any:
        """Return a frame for each game."""
        if self._render_mode is None:
            return self._frame(0)
        return tuple(map(self._frame, range(len(self._stepper.games))))

    def _set_render_mode(self, mode: str | None) -> None:
        modes = type(self).metadata["render_modes"]
        self._render_mode = None if mode is None else choose_name("render_mode", mode, modes)
        self._close_renderer()

    def _frame(self, row: int) -> Any:
        position = self._stepper.position(row)
        die = self._stepper.die(row)
        if self._render_mode is None:
            gymnasium.logger.warn("render() draws nothing unless a render_mode was given")
            return None
        return self._open_renderer().render(position, die)

    def _open_renderer(self) -> "Renderer":
        if self._renderer is None:
            from ludo_env.render.renderer import Renderer

            self._renderer = Renderer(str(self._render_mode).removesuffix("_list"), self.rules)
        return self._renderer

    def _close_renderer(self) -> None:
        if self._renderer:
            self._renderer.close()
            self._renderer = None


def _option_property(name: str) -> property:
    return property(lambda env: env._get_option(name), lambda env, to: env._set_option(name, to))


for _name in OPTION_NAMES:  # As a plain attribute, an option could be assigned to no effect.
    setattr(BaseEnv, _name, _option_property(_name))


class CopiedOnFirstUse:
    """An attribute of a `OneGameEnv` that takes many steps' time to copy, such as a space.

    Planners copy the environment at every node and seldom read these, so a copy of the
    environment copies one only when it reads it.
    """

    def __set_name__(self, owner: type["OneGameEnv"], name: str) -> None:
        self._name = name
        owner._copied_on_first_use += (name,)

    def __get__(self, env: "OneGameEnv | None", owner: type) -> Any:
        if env is None:
            return self
        value = vars(env)[self._name] = copy.deepcopy(env._to_copy[self._name])
        return value


class OneGameEnv(BaseEnv):
    """An environment with a single game, whose pictures also show the moves between two steps."""

    _copied_on_first_use: ClassVar[tuple[str, ...]] = ()
    _to_copy: dict[str, Any]  # In a copy, the original's values of those attributes.
    _over = True  # Whether the episode has ended, or none has begun.
    _turns_shown = 0  # How many of this game's turns the renderer has been given,
    _position_shown: Position | None = None  # and where they led.

    def _copy_quickly(self, state: dict[str, Any]) -> dict[str, Any]:
        to_copy = state.pop("_to_copy", {}).copy()
        for name in self._copied_on_first_use:
            if name in state:
                to_copy[name] = state.pop(name)
        return {"_to_copy": to_copy}

    def _reset_one(self, seed: int | None, options: dict[str, Any] | None) -> Outcome:
        starts = starts_of(options, self._stepper.rules, 1)
        if options and starts["plays_on"].any():
            raise LudoError("reset_mask is for environments with many games")
        self._reset_all(seed, starts)
        self._over = False
        if self._render_mode:
            self._show_from_start()
        if self._render_mode == "human":
            self.render()
        return outcome_from(self._stepper.outcomes.tobytes())

    def _step_one(self, action: object) -> Outcome:
        self._stepper.step_one(action)
        outcome = outcome_from(self._stepper.outcomes.tobytes())
        self._over = outcome.terminated or outcome.truncated
        if outcome.forfeited and self._warns_of_forfeit:
            self._warns_of_forfeit = False
            _warn_of_forfeit()
        if self._render_mode == "human":
            self.render()
        return outcome

    @property
    def position(self) -> Position:
        """The position in which the next action is chosen, or the last of the game."""
        return self._stepper.position(0)

    @property
    def die(self) -> int | None:
        """The roll that waits to be played, or None once the game is over."""
        return self._stepper.die(0)

    @property
    def game(self) -> Game:
        """The episode so far, with every roll. It needs `record=True`."""
        return self._recorded().game(0)

    @property
    def finished_game(self) -> Game | None:
        """The last episode that ended. A reset does not replace it."""
        return self._recorded().finished_game(0)

    def action_masks(self) -> np.ndarray:
        """Return four booleans that say which pieces may move, as sb3-contrib asks for them."""
        return super().action_masks()[0]

    def render(self) -> Any:
        """Return the board as text or as a picture, as `render_mode` says.

        - `"ansi"` gives text, and `"rgb_array"` a picture that marks the moves since the last one.
        - `"human"` gives nothing: a window shows every roll. It needs the extra `window`.
        - `"rgb_array_list"`, in Gymnasium, gives a picture for every roll since the last call.
          `RecordVideo` takes one frame a step, so give it `"rgb_array"`.
        """
        if self._render_mode is None:
            return self._frame(0)
        self._stepper.require_ready()
        renderer = self._open_renderer()
        frames = []
        for turn in self._stepper.recorder().turns_since(self._turns_shown, self._position_shown):
            renderer.show(turn)
            self._turns_shown += 1
            self._position_shown = turn.after
            if self._render_mode == EVERY_ROLL:
                frames.append(renderer.render(turn.after))
        if self._render_mode == EVERY_ROLL:
            return frames or [self._frame(0)]  # Wrappers need a frame each time.
        return self._frame(0)

    def close(self) -> None:
        """Close any window, and end the process of any opponent that was given as a file."""
        self._close_renderer()
        self._stepper.stop_opponents()

    def _set_render_mode(self, mode: str | None) -> None:
        super()._set_render_mode(mode)
        self._show_from_start()
        # Stable-Baselines3 asks every environment for "rgb_array", mostly to draw nothing, so
        # that mode pays for recording the rolls only from its first frame on.
        if self._render_mode not in (None, "rgb_array"):
            self._stepper.recorder()

    def _show_from_start(self) -> None:
        self._turns_shown = 0
        self._position_shown = None
        if self._renderer:
            self._renderer.reset()


@functools.cache
def _warn_of_forfeit() -> None:
    """Environments that were made together, as for a `DummyVecEnv`, warn once between them.

    It is logged, as in PettingZoo. A `Warning` would fail the checkers, which play illegal moves.
    """
    logging.getLogger("ludo_env").warning(
        "An action chose a piece that cannot move, so its player lost the game at once. "
        'Choose within the action mask, or pass illegal="random" or "raise". '
        'info["illegal_action"] marks each such step; this message is not repeated.'
    )
