"""What every environment has, whichever library's interface it speaks."""

import copy
import dataclasses
import functools
import logging
import secrets
from typing import Any, ClassVar, Self, cast

import numpy as np
from gymnasium.spaces import Space
from gymnasium.utils import seeding

from ludo_env.agent import AnyAgent
from ludo_env.batch import PositionBatch, from_states
from ludo_env.envs.display import Display
from ludo_env.envs.episodes import NO_KEY
from ludo_env.envs.opponents import Opponents, seating_of
from ludo_env.envs.options import MANY_GAMES_ONLY, ONE_SEAT_ONLY, OPTION_NAMES, Options
from ludo_env.envs.own_observation import encoder_of
from ludo_env.envs.resets import Seed, keys_of, seed_from, starts_of
from ludo_env.envs.results import Outcome, Step, masks_of, outcome_from
from ludo_env.envs.roll_log import RollLog
from ludo_env.envs.stepper import Stepper
from ludo_env.errors import LudoError, brief, unknown
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import as_array, plain, whole_number
from ludo_env.game import Game
from ludo_env.observations.encoder import Encoder
from ludo_env.observations.viewpoint import VIEWPOINT
from ludo_env.position import Position
from ludo_env.rules import Rules, stored_form

_MAX_ENVS = 2**18


class UnavailableError(LudoError, AttributeError):
    """An attribute that this environment cannot give or set. `hasattr` then says no."""


class BaseEnv:
    """Any number of games, with their options, seeds, records and pictures."""

    rules: Rules
    metadata: dict[str, Any]
    _plays_every_seat: ClassVar[bool] = False
    _has_one_game: ClassVar[bool] = False
    _np_random: np.random.Generator | None = None  # Gymnasium's checker looks for this name.
    _seed = -1  # What deals these games again, if one number does.

    def __init__(self, count: int, given: dict[str, Any], **stepping: bool) -> None:
        self._lacks = ONE_SEAT_ONLY * self._plays_every_seat + MANY_GAMES_ONLY * self._has_one_game
        known = [name for name in OPTION_NAMES if name not in self._lacks]
        for name in given.keys() - known:
            raise unknown("option", name, known)
        self._settings = options = Options(**given)
        seating = None
        if not self._plays_every_seat:
            seating = seating_of(options.rules, options.opponents, options.partner, self.load_agent)
        count = whole_number("num_envs", count, 1, _MAX_ENVS)
        self._encoder = encoder_of(options.observation, options.rules)
        self._stepper = Stepper(options, count, seating, **stepping)
        self._display = self._display_in(options.render_mode)
        self._forfeit_is_news = options.illegal == "lose"
        _say_once.cache_clear()

    @staticmethod
    def load_agent(name: PathLike) -> AnyAgent:
        raise LudoError(
            f"this class takes agent objects, not the name {brief(name)}: pass "
            f'ludo_agents.load({brief(name)}), or use gymnasium.make("ludo_env:Ludo-v0")'
        )

    def set_opponents(self, opponents: Opponents, partner: Opponents | None = None) -> None:
        """Seat these from each game's next deal on. The partner stays unless one is given."""
        self._require_option("opponents")
        partner = self._settings.partner if partner is None else partner
        self._stepper.seat(seating_of(self.rules, opponents, partner, self.load_agent))
        self._settings = dataclasses.replace(self._settings, opponents=opponents, partner=partner)

    def _require_option(self, name: str) -> None:
        if name in self._lacks:
            raise UnavailableError(f"{type(self).__name__} has no option {name!r}")

    def _get_option(self, name: str) -> Any:
        self._require_option(name)
        return self._display.mode if name == "render_mode" else getattr(self._settings, name)

    def _set_option(self, name: str, value: Any) -> None:
        self._require_option(name)
        if name == "opponents":
            self.set_opponents(value)
        elif name == "partner":
            self.set_opponents(self._settings.opponents, "hard" if value is None else value)
        elif name == "render_mode":
            old, self._display = self._display, self._display_in(value)
            old.close()
        else:
            raise UnavailableError(f"{name} is fixed: make a new environment with another value")

    def _display_in(self, mode: str | None) -> Display:
        modes = type(self).metadata["render_modes"]
        return Display(mode, modes, self._stepper, shows_moves=self._has_one_game)

    def _one_observation_space(self) -> Space[Any]:
        """A model that is saved with it can tell from `ludo` what it saw, and under which rules."""
        space: Any = self._encoder.space()
        if isinstance(self._encoder, Encoder):
            space.ludo = {"observation": self._encoder.name, "rules": stored_form(self.rules)}
        return space

    @property
    def np_random(self) -> np.random.Generator:
        """Assign a generator for new dice to come. The position and the waiting die stay."""
        self._seed_if_unseeded()
        return cast(np.random.Generator, self._np_random)

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._stepper.reseed(keys_of(seed_from(generator), len(self._stepper.games)))
        self._np_random, self._seed = generator, -1

    @property
    def np_random_seed(self) -> int:
        """The seed that deals these games again, or -1 if no one number does."""
        self._seed_if_unseeded()
        return self._seed

    def _seed_if_unseeded(self) -> None:
        """As late as possible, so that processes that were sent one environment play apart."""
        if self._np_random is None:
            self._reseed(secrets.randbits(128))

    def _reseed(self, seed: Seed, spared: np.ndarray | None = None) -> None:
        """Games that are spared, or have None in a list of seeds, follow on from their last."""
        seeds = plain(seed)
        keys = keys_of(seeds, len(self._stepper.games))
        if spared is None and not isinstance(seeds, list | tuple):
            self._np_random, self._seed = seeding.np_random(int(seeds))
        else:
            self._seed_if_unseeded()
            keys, self._seed = np.where(False if spared is None else spared, NO_KEY, keys), -1
        self._stepper.reseed(keys)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy has dice of its own, or a planner could read the future off it."""
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        if self._np_random is not None:
            twin._stepper.reseed(keys := self._stepper.keys_for_copy())
            twin._np_random, twin._seed = np.random.default_rng(keys[0]), -1
        return twin

    def _deal(self, seed: Seed, starts: np.ndarray) -> None:
        spared = starts["plays_on"] if np.count_nonzero(starts["plays_on"]) else None
        if spared is not None:
            self._stepper.require_ready()
        if seed is not None:
            self._reseed(seed, spared)
        self._seed_if_unseeded()
        self._stepper.reset(starts)

    def _step_all(self, actions: object, *, with_finals: bool = False) -> Step:
        stepper, encoder = self._stepper, self._encoder
        stepper.require_ready()
        given, shape = as_array("actions", actions), stepper.games.shape
        if given.shape != shape or given.dtype.kind not in "iu":
            raise LudoError(
                f"actions must be whole numbers in the shape {shape}, "
                f"not {given.dtype} in the shape {given.shape}"
            )
        seen = None
        if isinstance(encoder, Encoder):  # Ours, so each thread can observe its own games.
            flat = encoder.empty(len(given))
            stepper.step(given, lambda rows: encoder.write(stepper.viewpoints[rows], flat[rows]))
            seen = flat.reshape(len(flat), *encoder.shape)
        else:
            stepper.step(given)
        if self._forfeit_is_news and np.count_nonzero(stepper.outcomes["forfeited"]):
            self._announce_forfeit()
        return self._report(seen, with_finals=with_finals)

    def _report(self, seen: np.ndarray | None = None, *, with_finals: bool = False) -> Step:
        """The last step or reset. `seen` holds its observations, if they are made already."""
        outcomes, viewpoints = self._stepper.outcomes, self._stepper.viewpoints
        terminated, truncated = outcomes["terminated"].copy(), outcomes["truncated"].copy()
        ends = viewpoints[:0]
        if with_finals:
            ends = self._stepper.episodes["final_viewpoint"][terminated | truncated]
        if seen is None:  # A user's function is called only once.
            both = self._encoder.many(np.concatenate([viewpoints, ends], dtype=VIEWPOINT))
            seen, finals = both[: len(viewpoints)], both[len(viewpoints) :]
        else:
            finals = self._encoder.many(ends) if len(ends) else seen[:0]
        rewards = self._stepper.rewards.copy()
        return Step(seen, masks_of(outcomes), rewards, terminated, truncated, finals)

    def _announce_forfeit(self) -> None:
        self._forfeit_is_news = False
        _say_once(
            "An action chose a piece that cannot move, so its player lost the game at once. "
            'Choose within the action mask, or pass illegal="random" or "raise". '
            'info["illegal_action"] marks each such step; this message is not repeated.'
        )

    @property
    def positions(self) -> PositionBatch:
        """The position of each game."""
        self._stepper.require_ready()
        return from_states(self.rules, self._stepper.games["state"].copy())

    @property
    def dice(self) -> np.ndarray:
        """The roll that waits in each game, or 0 where it is over."""
        self._stepper.require_ready()
        return self._stepper.viewpoints["die"].astype(np.int64)

    @property
    def games(self) -> list[Game]:
        """Each episode so far, with every roll. It needs `record=True`."""
        return list(map(self._game, range(len(self._stepper.games))))

    @property
    def finished_games(self) -> list[Game | None]:
        """The last episode that ended in each game, which the next deal does not replace."""
        return list(map(self._finished_game, range(len(self._stepper.games))))

    def _game(self, row: int) -> Game:
        return self._log().current[row].game()

    def _finished_game(self, row: int) -> Game | None:
        episode = self._log().finished.get(row)
        return episode.game() if episode else None

    def _log(self) -> RollLog:
        if not self._settings.record:
            raise UnavailableError("the game was not recorded: pass record=True to the environment")
        self._stepper.require_ready()
        return self._stepper.follow_rolls()

    def action_masks(self) -> np.ndarray:
        """(N, 4) booleans: which pieces may move in each game."""
        self._stepper.require_ready()
        return masks_of(self._stepper.outcomes).view(bool)

    def render(self) -> Any:
        """A frame for each game."""
        return self._display.render_all()


def _option_property(name: str) -> property:
    return property(lambda env: env._get_option(name), lambda env, to: env._set_option(name, to))


for _name in OPTION_NAMES:  # As a plain attribute, an option could be assigned to no effect.
    setattr(BaseEnv, _name, _option_property(_name))


class OneGameEnv(BaseEnv):
    """The same for a single game, in the singular."""

    _has_one_game = True
    _over = True  # Whether the episode has ended, or none has begun.

    def _deal_one(self, seed: int | None, options: dict[str, Any] | None) -> Outcome:
        starts = starts_of(options, self._stepper.rules, 1)
        if options and starts["plays_on"].any():
            raise LudoError("reset_mask is for environments with many games")
        self._deal(seed, starts)
        self._over = False
        if self._display.mode == "human":
            self.render()
        return outcome_from(self._stepper.outcomes.tobytes())

    def _step_one(self, action: object) -> Outcome:
        self._stepper.step_one(action)
        outcome = outcome_from(self._stepper.outcomes.tobytes())
        self._over = outcome.terminated or outcome.truncated
        if outcome.forfeited and self._forfeit_is_news:
            self._announce_forfeit()
        if self._display.mode == "human":
            self.render()
        return outcome

    @property
    def position(self) -> Position:
        return self._stepper.position(0)

    @property
    def die(self) -> int | None:
        """The roll that waits to be played, or None once the game is over."""
        return self._stepper.die(0)

    @property
    def game(self) -> Game:
        """The episode so far, with every roll. It needs `record=True`."""
        return self._game(0)

    @property
    def finished_game(self) -> Game | None:
        """The last episode that ended, which a reset does not replace."""
        return self._finished_game(0)

    def action_masks(self) -> np.ndarray:
        """Which pieces may move, as sb3-contrib asks for it."""
        return super().action_masks()[0]

    def render(self) -> Any:
        return self._display.render()

    def close(self) -> None:
        self._display.close()


@functools.cache
def _say_once(message: str) -> None:
    """Environments that were made together, as for a `DummyVecEnv`, say it once between them.

    It is logged, as in PettingZoo. A warning would fail the checkers, which play illegal moves.
    """
    logging.getLogger("ludo_env").warning(message)
