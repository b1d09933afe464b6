"""The core under every environment: it takes any number of games from decision to decision."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from ludo_env.compiled.loop import LIVE_GAME
from ludo_env.compiled.threads import run_shares, shares_of
from ludo_env.core.board import PIECES
from ludo_env.core.rewards import REWARDS
from ludo_env.envs import episodes
from ludo_env.envs.episodes import ANY_SEAT, EVERY_SEAT, ILLEGAL, MAX_DEALS, NO_LIMIT
from ludo_env.envs.opponents import CALLER_ALONE, Seating
from ludo_env.envs.options import Options
from ludo_env.envs.roll_log import RollLog
from ludo_env.envs.transition import own_rewards
from ludo_env.errors import LudoError
from ludo_env.files.validation import whole_number
from ludo_env.observations.viewpoint import VIEWPOINT
from ludo_env.playing.driver import Driver
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import pack

# With fewer games, waking a thread costs more than it saves.
_GAMES_PER_THREAD = 1024
_GAMES_PER_THREAD_AGAINST_NETWORKS = 128

_Share = tuple[slice, tuple[np.ndarray, ...]]
"""The rows that one thread plays, and the arrays that `episodes.run` takes for them."""


class ResetNeededError(LudoError, gymnasium.error.ResetNeeded):
    """The environment has no game in progress."""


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
        keeps_changes: bool = False,
    ) -> None:
        self._options, self.rules = options, options.rules
        self.games = np.zeros(count, LIVE_GAME)
        self.episodes = np.zeros(count, episodes.EPISODE)
        self.outcomes: np.ndarray = np.zeros(count, episodes.OUTCOME)
        self.viewpoints = np.zeros(count, VIEWPOINT)
        self.rewards = np.zeros((count, 1 if seating else options.rules.players))
        keeps_changes |= callable(options.reward)
        self.changes = np.zeros(count if keeps_changes else 0, episodes.CHANGE)
        self.ready = False  # Whether the games wait for actions.
        self._log = RollLog(options.rules) if options.record else None
        self._actions = np.zeros(count, np.int64)
        self._setup = _setup_of(options, seating is None, deals_at_once)
        self._seating = seating or CALLER_ALONE
        self._plan()

    def seat(self, seating: Seating) -> None:
        """For each game's next deal."""
        self._seating = seating.take_over(self._seating, self.games["lineup"])
        self._plan()

    def follow_rolls(self) -> RollLog:
        """Log every roll from now on, which is many times slower."""
        if self._log is None:
            self._log, rows = RollLog(self.rules), np.arange(len(self.games) if self.ready else 0)
            self._log.begin(self.games, rows, self._seating.agents)
            self._plan()
        return self._log

    def _plan(self) -> None:
        """Share the games out among threads, and make ready each share's arguments for `run`."""
        options = self._options
        self._driver = driver = Driver(self.rules, self._seating.agents, options.auto_move)
        self._setup["plays_inside"] = plays_inside = not (driver.asked_in_python or self._log)
        workers = options.workers if driver.is_thread_safe and not self._log else 1
        least = _GAMES_PER_THREAD if driver.is_scripted else _GAMES_PER_THREAD_AGAINST_NETWORKS
        common = self._setup, driver.deciders, self._seating.odds
        inputs = self.games, self.episodes, self._actions
        outputs = self.outcomes, self.rewards, self.viewpoints, self.changes
        self._shares: list[_Share] = [
            (rows, (*common, *(array[rows] for array in inputs + outputs)))
            for rows in shares_of(len(self.games), workers, least)
        ]
        needs_python = callable(options.reward) or options.illegal == "raise" or not plays_inside
        self._whole_step: tuple[Any, ...] = () if needs_python else (*self._shares[0][1], True)

    def __getstate__(self) -> dict[str, Any]:
        """Without what `_plan` makes, which holds views of the arrays and memory addresses."""
        return vars(self) | dict.fromkeys(("_driver", "_shares", "_whole_step"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():  # Ray hands over arrays that are read-only.
            is_array = isinstance(value, np.ndarray)
            setattr(self, name, np.require(value, requirements="W") if is_array else value)
        self._plan()

    def require_ready(self) -> None:
        if not self.ready:
            raise ResetNeededError("there is no game in progress: call reset() first")

    def position(self, row: int) -> Position:
        self.require_ready()
        return from_element(self.rules, self.games["state"][row])

    def die(self, row: int) -> int | None:
        self.require_ready()
        return int(self.viewpoints["die"][row]) or None

    def reseed(self, keys: np.ndarray) -> None:
        """New dice for the rest of each game that has a key, and for the games after it."""
        episodes.reseed(self.games, self.episodes, keys)

    def keys_for_copy(self) -> np.ndarray:
        """They differ at each call, and tell nothing of these games' dice."""
        keys = np.empty(len(self.games), np.int64)
        episodes.draw_keys_for_copy(self.episodes, keys)
        return keys

    def reset(self, starts: np.ndarray) -> None:
        """Deal the games as a START array asks."""
        self.ready = False
        episodes.call_for_deals(starts, self.episodes, self.outcomes, self.rewards)
        for share in self._shares:
            self._play(share, new_step=False)
        if (row := self.episodes["phase"].tobytes().find(episodes.NEVER_ASKED)) >= 0:
            start = from_element(self.rules, starts["state"][row])
            hint = ": pass auto_move=False to be asked for forced moves" * self._options.auto_move
            raise LudoError(
                f"{MAX_DEALS} games in a row from '{start}' ended before the learner had a choice"
                + hint
            )
        if len(self.changes):
            self.changes["before"] = self.changes["after"] = self.games["state"]
            self.changes["played"] = False
        self.ready = True

    def step(self, actions: np.ndarray, then: Callable[[slice], None] | None = None) -> None:
        """Step every game. One bad action leaves them all unchanged.

        Each thread calls `then` with its rows, while they are still in its cache.
        """
        self._actions[:] = actions
        self._check_actions()
        self.ready = False  # It stays so if a user's code raises with the step half done.
        if self._log:
            self._log.before_step(self.games)

        def play(share: _Share) -> None:
            self._play(share, new_step=True)
            if then:
                then(share[0])

        run_shares(play, self._shares)
        if self._log:
            self._log.after_step(self._actions, self.outcomes)
        if callable(reward := self._options.reward):
            self.rewards[:] = own_rewards(reward, self.rules, self.changes)
        self.ready = True

    def step_one(self, action: object) -> None:
        """`step` for a single game. That takes microseconds, so it skips what it does not need."""
        self._actions[0] = whole_number("an action", action, 0, PIECES - 1)
        if self._whole_step:
            episodes.run(*self._whole_step)
        else:
            self.step(self._actions)

    def _check_actions(self) -> None:
        actions, only_legal = self._actions, self._options.illegal == "raise"
        if (row := episodes.first_refused(self.episodes, self.outcomes, actions, only_legal)) >= 0:
            position, die = self.position(row), int(self.games["die"][row])
            where = f"environment {row}: " if len(actions) > 1 else ""
            raise LudoError(
                f"{where}action {actions[row]} is not a legal piece with die {die} in position "
                f"'{position}': the legal pieces are {list(position.legal_moves(die))}"
            )

    def _play(self, share: _Share, *, new_step: bool) -> None:
        """Take a share's games to their next decisions, with Python's help where `run` needs it."""
        rows, arrays = share
        while episodes.run(*arrays, new_step):  # type: ignore[call-arg,arg-type]
            new_step = False
            if self._log:
                dealt = np.flatnonzero(self.episodes["phase"] == episodes.DEALT)
                self._log.begin(self.games, dealt, self._seating.agents)
            self._driver.play_on(self.games[rows], self._log)


def _setup_of(options: Options, has_every_seat: bool, deals_at_once: bool) -> np.ndarray:
    setup = np.zeros(1, episodes.SETUP)
    setup["start"], setup["flags"] = to_states([Position.start(options.rules)]), pack(options.rules)
    setup["max_steps"], setup["gamma"] = options.max_episode_steps or NO_LIMIT, options.gamma
    setup["reward"] = REWARDS.index("win" if callable(options.reward) else options.reward)
    setup["illegal"], setup["deals_at_once"] = ILLEGAL.index(options.illegal), deals_at_once
    seat = ANY_SEAT if options.seat is None else options.seat
    setup["seat"] = EVERY_SEAT if has_every_seat else seat
    return setup
