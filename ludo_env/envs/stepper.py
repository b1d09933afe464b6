"""The core under every environment: any number of games, with their options checked."""

import itertools
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from ludo_env.agent import Agent, CompiledAgent, is_thread_safe, name_of
from ludo_env.batch import MASKS, PositionBatch, from_states
from ludo_env.compiled.dice import key_from_seed
from ludo_env.compiled.loop import LIVE_GAME
from ludo_env.compiled.threads import MAX_WORKERS, available_cores, run_shares
from ludo_env.core.board import PIECES
from ludo_env.core.rewards import REWARDS
from ludo_env.envs import episodes
from ludo_env.envs.episodes import ANY_SEAT, EVERY_SEAT, ILLEGAL, MAX_DEALS, NEVER_ASKED
from ludo_env.envs.opponents import odds_of
from ludo_env.envs.own_observation import ObservationFunction, encoder_of
from ludo_env.envs.roll_log import RollLog
from ludo_env.envs.transition import RewardFunction, Transition, checked_rewards
from ludo_env.errors import LudoError, brief
from ludo_env.files.imports import import_named, is_import_path
from ludo_env.files.saved_game import MAX_NAME_LENGTH
from ludo_env.files.validation import choose_name, true_or_false, whole_number
from ludo_env.game import Game
from ludo_env.observations.encoder import Encoder
from ludo_env.observations.sight import SIGHT
from ludo_env.playing.driver import play_on, policies_of
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import Rules, pack

MAX_ENVS = 2**18
NO_LIMIT = 2**62

# With fewer games, waking a thread costs more than it saves.
_GAMES_PER_THREAD = 1024
_GAMES_PER_THREAD_AGAINST_NETWORKS = 512
_FEWEST_ASKS_PER_THREAD = 128  # Threads with smaller batches only take the GIL from each other.


class ResetNeededError(LudoError, gymnasium.error.ResetNeeded):
    """The environment has no game in progress."""


class Stepper:
    """Games that wait for a learner. Its arrays are overwritten by each step, so copy from them.

    Until `leave_one_seat` is called, the caller plays every seat.
    """

    def __init__(
        self,
        count: int,
        rules: Rules,
        *,
        observation: str | ObservationFunction,
        reward: str | RewardFunction,
        auto_move: bool,
        illegal: str,
        max_episode_steps: int | None,
        gamma: float,
        record: bool,
        resets_at_once: bool = False,
        keeps_transitions: bool = False,
        workers: int | None = 1,
    ) -> None:
        count = whole_number("num_envs", count, 1, MAX_ENVS)
        if not isinstance(gamma, int | float | np.floating) or not 0 < gamma <= 1:
            raise LudoError(f"gamma must be above 0 and at most 1, not {brief(gamma)}")
        limit = NO_LIMIT if max_episode_steps is None else max_episode_steps
        reward = import_named(str(reward)) if is_import_path(reward) else reward
        self.rules = rules
        self.encoder = encoder_of(observation, rules)
        self._own_reward = reward if callable(reward) else None
        named_reward = "win" if callable(reward) else choose_name("reward", reward, REWARDS)
        self.rewards_every_step = callable(reward) or named_reward == "shaped"
        self.illegal = choose_name("value of illegal", illegal, ILLEGAL)
        self._auto_move = true_or_false("auto_move", auto_move)
        self._records = true_or_false("record", record)
        self.log = RollLog(rules, count) if record else None
        self._workers = (
            None if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
        )
        self._keeps_transitions = keeps_transitions or callable(reward)
        self._setup = setup = np.zeros(1, episodes.SETUP)
        setup["start"], setup["flags"] = to_states([Position.start(rules)]), pack(rules)
        setup["max_steps"] = whole_number("max_episode_steps", limit, 1, NO_LIMIT)
        setup["reward"] = REWARDS.index(named_reward)
        setup["illegal"], setup["gamma"] = ILLEGAL.index(self.illegal), gamma
        setup["seat"], setup["resets_at_once"] = EVERY_SEAT, resets_at_once

        self.games, self.episodes = np.zeros(count, LIVE_GAME), np.zeros(count, episodes.EPISODE)
        self.outcomes: np.ndarray = np.zeros(count, episodes.OUTCOME)
        self.sights = np.zeros(count, SIGHT)
        self.rewards = np.zeros((count, rules.players))
        self._actions = np.zeros(count, np.int64)
        self._changes = np.zeros(0, episodes.CHANGE)
        self.ready = self.is_seeded = False
        self._agents: list[Agent | None] = [None]
        self.set_opponents([], np.ones((1, 0)))

    def leave_one_seat(self, seat: int | None) -> None:
        """Leave the caller this seat, or with None a random one in each game."""
        last = self.rules.players - 1
        self._setup["seat"] = ANY_SEAT if seat is None else whole_number("seat", seat, 0, last)
        self.rewards = np.zeros((len(self.games), 1))
        self._plan()

    def set_opponents(self, agents: Sequence[Agent | None], weights: np.ndarray) -> None:
        """For each game's next deal. Games in progress keep the agents that they have.

        A caller who plays every seat keeps one in each game, and any others that None draws.
        """
        lineups, old, self._agents = self.games["lineup"], self._agents, [None, *agents]
        renumbered = np.zeros(len(old), lineups.dtype)
        for index in np.unique(lineups[lineups > 0]):
            if not any(agent is old[index] for agent in self._agents):
                self._agents.append(old[index])
            renumbered[index] = [agent is old[index] for agent in self._agents].index(True)
        lineups[:] = renumbered[lineups]
        self._odds = odds_of(weights)
        self._plan()

    def follow_rolls(self) -> RollLog:
        """Log every roll from now on, which is many times slower."""
        self.log = self.log or RollLog(self.rules, len(self.games))
        self._plan()
        return self.log

    def _plan(self) -> None:
        """Choose who plays the rivals' moves: the kernel or Python, on how many threads."""
        self._policies = policies_of(self.rules, self._agents, auto_move=self._auto_move)
        rivals, count = [agent for agent in self._agents if agent is not None], len(self.games)
        compiled = all(isinstance(agent, CompiledAgent) for agent in rivals)
        self._setup["plays_inside"] = compiled and self.log is None
        least = _GAMES_PER_THREAD if compiled else _GAMES_PER_THREAD_AGAINST_NETWORKS
        workers = min(self._workers or min(available_cores(), count // least, MAX_WORKERS), count)
        if not workers or self.log or not all(map(is_thread_safe, rivals)):
            workers = 1
        bounds = [count * worker // workers for worker in range(workers + 1)]
        self._shares = [slice(first, end) for first, end in itertools.pairwise(bounds)]
        needs_python = self._keeps_transitions or self.illegal == "raise" or self.log
        self._plain_step = self._arguments(None, True) if compiled and not needs_python else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._plan()  # The pickled addresses of compiled agents were another process's.

    def position(self, index: int) -> Position:
        self.require_ready()
        return from_element(self.rules, self.games["state"][index])

    def die(self, index: int) -> int | None:
        self.require_ready()
        return int(self.sights["die"][index]) or None

    def positions(self) -> PositionBatch:
        self.require_ready()
        return from_states(self.rules, self.games["state"].copy())

    def dice(self) -> np.ndarray:
        self.require_ready()
        return self.sights["die"].astype(np.int64)

    def masks(self) -> np.ndarray:
        self.require_ready()
        return MASKS.take(self.outcomes["legal"], axis=0)

    def game(self, index: int) -> Game:
        if not self._records or not self.log:
            raise RecordNeededError(
                "the game was not recorded: pass record=True to the environment"
            )
        seated = [
            self._agents[agent] for agent in self.games["lineup"][index][: self.rules.players]
        ]
        names = ["learner" if a is None else name_of(a)[:MAX_NAME_LENGTH] for a in seated]
        return self.log.game(index, self.position(index), names if self._agents[1:] else None)

    def transition(self) -> Transition:
        """Of the last step. After a reset it has no move in it."""
        return Transition(self.rules, self._changes)

    def require_ready(self) -> None:
        if not self.ready:
            raise ResetNeededError("there is no game in progress: call reset() first")

    def reseed(self, seed: int) -> None:
        keys = np.array([key_from_seed(seed + row) for row in range(len(self.games))])
        episodes.reseed(self.games, self.episodes, keys)
        self.is_seeded = True

    def reset(
        self,
        seeds: Sequence[int | None],
        starts: np.ndarray | None,
        chosen: np.ndarray | None = None,
    ) -> None:
        """Deal every game, or the chosen ones. With no seed, a game follows on from its last."""
        if chosen is not None and not chosen.all():
            self.require_ready()
        rows = np.arange(len(self.games)) if chosen is None else np.flatnonzero(chosen)
        seeded = [row for row in rows.tolist() if seeds[row] is not None or not self.is_seeded]
        keys = [key_from_seed(seeds[row]) for row in seeded]
        dealt, self.ready, self.is_seeded = self.episodes, False, True
        if seeded:
            dealt["next_key"][seeded] = keys
        episodes.call_for_deals(dealt, rows)
        if starts is not None:
            dealt["from_given_start"][rows] = starts["is_given"][rows]
            dealt["given_die"][rows] = starts["die"][rows]
            dealt["given_start"][rows] = starts["state"][rows]
        self._run(None, new_step=False)
        for row in np.flatnonzero(dealt["phase"] == NEVER_ASKED) if starts is not None else ():
            start = from_element(self.rules, dealt["given_start"][row])
            raise LudoError(
                f"{MAX_DEALS} games in a row from '{start}' ended before the learner had a choice"
                + (": pass auto_move=False to be asked for forced moves" if self._auto_move else "")
            )
        if self._keeps_transitions:
            self._changes = np.zeros(len(self.games), episodes.CHANGE)
            self._changes["before"] = self._changes["after"] = self.games["state"]
        self.ready = True

    def step_one(self, action: object) -> None:
        """Step a single game, which must be waiting for an action."""
        self._actions[0] = whole_number("an action", action, 0, PIECES - 1)
        if self._plain_step:
            episodes.run(*self._plain_step)
            return
        if self.illegal == "raise":
            self._check(self._actions)
        self._begin_step()
        self._run(None, new_step=True)
        self._end_step()

    def step_all(self, actions: object, finals: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Step every game. One bad action leaves them all unchanged.

        Returns the observations, and with `finals` the last one of each episode that ended.
        """
        self.require_ready()
        given, count, encoder = np.asarray(actions), len(self.games), self.encoder
        if given.shape != self._actions.shape or given.dtype.kind not in "iu":
            raise LudoError(
                f"actions must be whole numbers in the shape {self._actions.shape}, "
                f"not {given.dtype} in the shape {given.shape}"
            )
        self._actions[:] = given
        self._check(self._actions)
        flat = encoder.empty(count) if isinstance(encoder, Encoder) else None

        def write_share(share: slice) -> None:
            if isinstance(encoder, Encoder) and flat is not None:
                encoder.write(self.sights[share], flat[share])

        def step_share(share: slice) -> None:
            self._run(share, new_step=True)
            write_share(share)

        self._begin_step()
        if len(self._shares) == 1 or self._setup["plays_inside"][0]:
            run_shares(step_share, self._shares)
        else:
            run_shares(self._play_large_batches, self._shares)
            self._play_on(self.games)
            self._run(None, new_step=False)
            run_shares(write_share, self._shares)
        self._end_step()
        ended = np.flatnonzero(
            self.outcomes["terminated"] | self.outcomes["truncated"] if finals else []
        )
        last = self.episodes["final"][ended]
        if flat is not None:
            seen = flat.reshape(count, *encoder.shape)
            return seen, encoder.many(last) if len(last) else seen[:0]
        seen = encoder.many(np.concatenate([self.sights, last], dtype=SIGHT))  # In one call.
        return seen[:count], seen[count:]

    def _check(self, actions: np.ndarray) -> None:
        index = episodes.first_refused(self.games, self.episodes, actions, self.illegal == "raise")
        if index >= 0:
            position, die = self.position(index), int(self.games["die"][index])
            where = f"environment {index}: " if len(actions) > 1 else ""
            raise LudoError(
                f"{where}action {actions[index]} is not a legal piece with die {die} in position "
                f"'{position}': the legal pieces are {list(position.legal_moves(die))}"
            )

    def _begin_step(self) -> None:
        self.ready = False  # It stays so if a user's code raises with the step half done.
        if self._keeps_transitions:
            self._changes = np.zeros(len(self.games), episodes.CHANGE)

    def _end_step(self) -> None:
        if self._own_reward:
            rewards = checked_rewards(self._own_reward, self.transition(), self.rules.players)
            if self.rewards.shape[1] == 1:
                rewards = np.take_along_axis(rewards, self._changes["seat"][:, None], axis=1)
            self.rewards[:] = rewards * self._changes["played"][:, None]
        self.ready = True

    def _arguments(self, share: slice | None, new_step: bool) -> Any:
        """For `episodes.run`."""
        arrays: Any = self.games, self.episodes, self._actions, self.outcomes, self.rewards
        arrays += self.sights, self._changes
        parts = [array[share] for array in arrays] if share else arrays
        return self._setup, self._policies, self._odds, new_step, *parts

    def _play_on(self, games: np.ndarray, fewest: int = 1) -> None:
        play_on(
            self.rules,
            games,
            self._agents,
            auto_move=self._auto_move,
            observer=self.log,
            fewest=fewest,
        )

    def _play_large_batches(self, share: slice) -> None:
        """Begin a step. A few games need a hundred more batches, which are left to one thread."""
        if episodes.run(*self._arguments(share, new_step=True)):
            self._play_on(self.games[share], _FEWEST_ASKS_PER_THREAD)

    def _run(self, share: slice | None, new_step: bool) -> None:
        while episodes.run(*self._arguments(share, new_step)):
            new_step = False
            self._play_on(self.games[share] if share else self.games)
        if self.log:
            self.log.forget_unplayed(self.games)


class RecordNeededError(LudoError, AttributeError):
    """An environment has `game` only when it records, so `hasattr` says no."""


def steps_for_cycles(rules: Rules, steps: int | None, cycles: int | None) -> int | None:
    """`max_cycles` is how `pettingzoo.make` says `max_episode_steps`."""
    if cycles is None or steps is not None:
        return steps
    return rules.players * whole_number("max_cycles", cycles, 1, 2**60)
