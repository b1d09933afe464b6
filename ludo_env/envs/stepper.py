"""The core under every environment: it takes any number of games from decision to decision."""

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from ludo_env.agent import CompiledAgent
from ludo_env.batch import MASKS
from ludo_env.compiled.loop import LIVE_GAME
from ludo_env.compiled.threads import run_shares, shares_of
from ludo_env.core.board import PIECES
from ludo_env.core.rewards import REWARDS
from ludo_env.envs import episodes
from ludo_env.envs.episodes import ANY_SEAT, EVERY_SEAT, ILLEGAL, MAX_DEALS, NO_LIMIT
from ludo_env.envs.opponents import CALLER_ALONE, Seating, weighted_seating
from ludo_env.envs.options import Options
from ludo_env.envs.own_observation import encoder_of
from ludo_env.envs.roll_log import RollLog
from ludo_env.envs.transition import Transition, checked_rewards
from ludo_env.errors import LudoError
from ludo_env.files.validation import as_array, whole_number
from ludo_env.observations.encoder import Encoder
from ludo_env.observations.sight import SIGHT
from ludo_env.playing.driver import Driver
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import pack

# With fewer games, waking a thread costs more than it saves.
_GAMES_PER_THREAD = 1024
_GAMES_PER_THREAD_AGAINST_NETWORKS = 256

_NO_CHANGES = np.zeros(0, episodes.CHANGE)

_Share = tuple[slice, tuple[Any, ...]]
"""The rows that one thread plays, and the arguments of `episodes.run` for them."""


class ResetNeededError(LudoError, gymnasium.error.ResetNeeded):
    """The environment has no game in progress."""


class Outcome(NamedTuple):
    """One game's `episodes.OUTCOME` as Python values."""

    player: int
    legal: int
    terminated: bool
    truncated: bool
    illegal: bool
    place: int
    final_player: int
    final_legal: int


class Step(NamedTuple):
    """What a step or a reset of all the games led to. The arrays are the caller's to keep."""

    observations: np.ndarray
    masks: np.ndarray
    players: np.ndarray  # Whose observations and masks these are.
    rewards: np.ndarray  # One column for the learner, or one for each player if it has every seat.
    terminated: np.ndarray
    truncated: np.ndarray
    illegal: np.ndarray
    places: np.ndarray
    final_observations: np.ndarray  # If asked for, a row for each episode that ended, in order.


class Stepper:
    """Games that wait for the caller's actions. Each step overwrites its arrays.

    Without a `seating`, the caller plays every seat. With `deals_at_once`, a game whose episode
    ends is dealt again in the same step, and otherwise in the next.
    """

    def __init__(
        self,
        options: Options,
        count: int,
        seating: Seating | None,
        *,
        deals_at_once: bool = False,
        keeps_transitions: bool = False,
    ) -> None:
        self.options, self.rules = options, options.rules
        self.encoder = encoder_of(options.observation, options.rules)
        self.games = np.zeros(count, LIVE_GAME)
        self.episodes = np.zeros(count, episodes.EPISODE)
        self.outcomes: np.ndarray = np.zeros(count, episodes.OUTCOME)
        self.sights = np.zeros(count, SIGHT)
        self.rewards = np.zeros((count, 1 if seating else options.rules.players))
        self.log = RollLog(options.rules) if options.record else None
        self.ready = False  # Whether the games wait for actions.
        self.seed: int | None = None  # What deals these games again: -1 if no one number does.
        self._actions, self._changes = np.zeros(count, np.int64), _NO_CHANGES
        self._keeps_transitions = keeps_transitions or callable(options.reward)
        self._setup = _setup_of(options, seating is None, deals_at_once)
        self._seating = seating or CALLER_ALONE
        self._plan()

    def seat(self, seating: Seating) -> None:
        """For each game's next deal."""
        self._seating = seating.take_over(self._seating, self.games["lineup"])
        self._plan()

    def set_opponents(self, agents: Any, weights: np.ndarray) -> None:
        self.seat(weighted_seating(self.rules, agents, weights))

    def follow_rolls(self) -> RollLog:
        """Log every roll from now on, which is many times slower."""
        if self.log is None:
            self.log = RollLog(self.rules)
            self.log.begin(
                self.games, np.arange(len(self.games) * self.ready), self._seating.agents
            )
            self._plan()
        return self.log

    def _plan(self) -> None:
        """Share the games out among threads, and make ready each share's arguments for `run`."""
        options, agents = self.options, self._seating.agents
        self._driver = driver = Driver(self.rules, agents, auto_move=options.auto_move)
        self._setup["plays_inside"] = plays_inside = not (driver.asked_in_python or self.log)
        rivals = [agent for agent in agents if agent is not None]
        can_share = self.log is None and all(agent.is_thread_safe for agent in rivals)
        are_bots = all(isinstance(agent, CompiledAgent) and agent.is_scripted for agent in rivals)
        least = _GAMES_PER_THREAD if are_bots else _GAMES_PER_THREAD_AGAINST_NETWORKS
        common = self._setup, driver.policies, self._seating.odds
        arrays = self.games, self.episodes, self._actions, self.outcomes, self.rewards, self.sights
        self._shares: list[_Share] = [
            (rows, (*common, *(array[rows] for array in arrays)))
            for rows in shares_of(len(self.games), options.workers if can_share else 1, least)
        ]
        # A single game's step takes a few microseconds, so it skips Python's part if it has none.
        needs_python = self._keeps_transitions or options.illegal == "raise" or not plays_inside
        self._whole_step: Any = () if needs_python else (*self._shares[0][1], _NO_CHANGES, True)

    def __getstate__(self) -> dict[str, Any]:
        """Without what `_plan` makes, which holds views of the arrays and memory addresses."""
        return vars(self) | dict.fromkeys(("_driver", "_shares", "_whole_step"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():  # Ray hands over arrays that are read-only.
            is_array = isinstance(value, np.ndarray)
            setattr(self, name, np.require(value, requirements="W") if is_array else value)
        self._plan()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Stepper":
        """A copy has dice of its own, or a planner could read the future off it."""
        twin = memo[id(self)] = object.__new__(Stepper)
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        if self.seed is not None:
            keys = np.empty(len(self.games), np.int64)
            episodes.draw_keys_for_copy(self.episodes, keys)
            twin.reseed(keys, seed=-1)
        return twin

    def require_ready(self) -> None:
        if not self.ready:
            raise ResetNeededError("there is no game in progress: call reset() first")

    def position(self, row: int) -> Position:
        self.require_ready()
        return from_element(self.rules, self.games["state"][row])

    def die(self, row: int) -> int | None:
        self.require_ready()
        return int(self.sights["die"][row]) or None

    def masks(self) -> np.ndarray:
        self.require_ready()
        return MASKS.take(self.outcomes["legal"], axis=0)

    def outcome(self, row: int) -> Outcome:
        return _outcome_from(self.outcomes[row : row + 1].tobytes())

    def transition(self) -> Transition:
        """Of the last step. After a reset it has no move in it."""
        return Transition(self.rules, self._changes)

    def reseed(self, keys: np.ndarray, seed: int) -> None:
        """New dice for the rest of each game that has a key, and for the games after it."""
        episodes.reseed(self.games, self.episodes, keys)
        self.seed = seed

    def reset(self, starts: np.ndarray) -> None:
        """Deal the games as a START array asks."""
        self.ready = False
        episodes.call_for_deals(starts, self.episodes, self.outcomes, self.rewards)
        self._changes = _NO_CHANGES
        for share in self._shares:
            self._play(share, new_step=False)
        if (row := self.episodes["phase"].tobytes().find(episodes.NEVER_ASKED)) >= 0:
            start = from_element(self.rules, starts["state"][row])
            hint = ": pass auto_move=False to be asked for forced moves" * self.options.auto_move
            raise LudoError(
                f"{MAX_DEALS} games in a row from '{start}' ended before the learner had a choice"
                + hint
            )
        if self._keeps_transitions:
            self._changes = np.zeros(len(self.games), episodes.CHANGE)
            self._changes["before"] = self._changes["after"] = self.games["state"]
        self.ready = True

    def step_one(self, action: object) -> Outcome:
        """Step a single game, which must be waiting for an action."""
        self._actions[0] = whole_number("an action", action, 0, PIECES - 1)
        if self._whole_step:
            episodes.run(*self._whole_step)
        else:
            self._check_actions()
            self._step(self._play)
        return _outcome_from(self.outcomes.tobytes())

    def step_all(self, actions: object, *, with_finals: bool = False) -> Step:
        """Step every game. One bad action leaves them all unchanged."""
        self.require_ready()
        given = as_array("actions", actions)
        if given.shape != self._actions.shape or given.dtype.kind not in "iu":
            raise LudoError(
                f"actions must be whole numbers in the shape {self._actions.shape}, "
                f"not {given.dtype} in the shape {given.shape}"
            )
        self._actions[:] = given
        self._check_actions()
        encoder = self.encoder
        if not isinstance(encoder, Encoder):
            self._step(self._play)
            return self.report(with_finals=with_finals)
        flat = encoder.empty(len(given))

        def play_and_observe(share: _Share) -> None:
            self._play(share)
            encoder.write(self.sights[share[0]], flat[share[0]])

        self._step(play_and_observe)
        return self.report(flat.reshape(len(flat), *encoder.shape), with_finals=with_finals)

    def report(self, seen: np.ndarray | None = None, *, with_finals: bool = False) -> Step:
        """The last step or reset. `seen` holds its observations, if they are made already."""
        outcomes, count = self.outcomes, len(self.games)
        terminated, truncated = outcomes["terminated"].copy(), outcomes["truncated"].copy()
        ends = self.episodes["final"][terminated | truncated] if with_finals else self.sights[:0]
        if seen is None:  # A user's function is called only once.
            both = self.encoder.many(np.concatenate([self.sights, ends], dtype=SIGHT))
            seen, finals = both[:count], both[count:]
        else:
            finals = self.encoder.many(ends) if len(ends) else seen[:0]
        return Step(
            observations=seen,
            masks=self.masks(),
            players=outcomes["player"].astype(np.int64),
            rewards=self.rewards.copy(),
            terminated=terminated,
            truncated=truncated,
            illegal=outcomes["illegal"].copy(),
            places=outcomes["place"].astype(np.int64),
            final_observations=finals,
        )

    def _check_actions(self) -> None:
        actions, only_legal = self._actions, self.options.illegal == "raise"
        if (row := episodes.first_refused(self.episodes, self.outcomes, actions, only_legal)) >= 0:
            position, die = self.position(row), int(self.games["die"][row])
            where = f"environment {row}: " if len(actions) > 1 else ""
            raise LudoError(
                f"{where}action {actions[row]} is not a legal piece with die {die} in position "
                f"'{position}': the legal pieces are {list(position.legal_moves(die))}"
            )

    def _step(self, play: Callable[[_Share], None]) -> None:
        self.ready = False  # It stays so if a user's code raises with the step half done.
        if self._keeps_transitions:
            self._changes = np.zeros(len(self.games), episodes.CHANGE)
        if self.log:
            self.log.before_step(self.games)
        run_shares(play, self._shares)
        if self.log:
            self.log.after_step(self._actions, self.outcomes, self.options.illegal == "lose")
        if callable(reward := self.options.reward):
            rewards = checked_rewards(reward, self.transition(), self.rules.players)
            if self.rewards.shape[1] == 1:
                rewards = np.take_along_axis(rewards, self._changes["seat"][:, None], axis=1)
            self.rewards[:] = rewards * self._changes["played"][:, None]
        self.ready = True

    def _play(self, share: _Share, new_step: bool = True) -> None:
        """Take a share's games to their next decisions, with Python's help where `run` needs it."""
        rows, arguments = share
        changes = self._changes[rows] if self._keeps_transitions else _NO_CHANGES
        while episodes.run(*arguments, changes, new_step):  # type: ignore[call-arg]
            new_step = False
            if self.log:
                dealt = np.flatnonzero(self.episodes["phase"] == episodes.DEALT)
                self.log.begin(self.games, dealt, self._seating.agents)
            self._driver.play_on(self.games[rows], self.log)


def _setup_of(options: Options, has_every_seat: bool, deals_at_once: bool) -> np.ndarray:
    setup = np.zeros(1, episodes.SETUP)
    setup["start"], setup["flags"] = to_states([Position.start(options.rules)]), pack(options.rules)
    setup["max_steps"], setup["gamma"] = options.max_episode_steps or NO_LIMIT, options.gamma
    setup["reward"] = REWARDS.index("win" if callable(options.reward) else options.reward)
    setup["illegal"], setup["deals_at_once"] = ILLEGAL.index(options.illegal), deals_at_once
    seat = ANY_SEAT if options.seat is None else options.seat
    setup["seat"] = EVERY_SEAT if has_every_seat else seat
    return setup


@functools.cache
def _outcome_from(stored: bytes) -> Outcome:
    """There are only a few hundred, and looking one up is quicker than making it."""
    return Outcome(*np.frombuffer(stored, episodes.OUTCOME).item())
