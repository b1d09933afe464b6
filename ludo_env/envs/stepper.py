"""The core under every environment: any number of games, with their options checked."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from ludo_env.agent import Agent, CompiledAgent
from ludo_env.core.board import PIECES
from ludo_env.core.dice import key_from_seed
from ludo_env.core.loop import LIVE_GAME, NO_LIMIT
from ludo_env.core.rewards import REWARDS
from ludo_env.core.threads import MAX_WORKERS, available_cores, run_shares
from ludo_env.envs.driver import Observer, play_on, policies_of
from ludo_env.envs.episodes import (
    ANY_SEAT,
    EPISODE,
    EVERY_SEAT,
    ILLEGAL,
    MAX_DEALS,
    NEVER_ASKED,
    OUTCOME,
    SETUP,
    TO_DEAL,
    first_refused,
    run,
)
from ludo_env.envs.opponents import odds_of
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import choose_name, whole_number
from ludo_env.observations.encoder import Encoder
from ludo_env.observations.sight import SIGHT
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import Rules, pack

MAX_ENVS = 2**18
GAMES_PER_THREAD = 1024  # With fewer, waking a thread costs more than it saves.

MASKS: np.ndarray = (np.arange(1 << PIECES)[:, None] >> np.arange(PIECES) & 1).astype(np.int8)
"""The action mask for each set of legal pieces."""


class ResetNeededError(LudoError, gymnasium.error.ResetNeeded):
    """The environment has no game in progress."""


class Batch:
    """Games that wait for a learner. Its arrays are overwritten by each step, so copy from them.

    Until `seat_rivals` is called, the caller plays every seat.
    """

    def __init__(
        self,
        count: int,
        rules: Rules,
        *,
        observation: str,
        reward: str,
        auto_move: bool,
        illegal: str,
        max_episode_steps: int | None,
        gamma: float = 1.0,
        resets_at_once: bool = False,
        workers: int | None = 1,
    ) -> None:
        count = whole_number("num_envs", count, 1, MAX_ENVS)
        if not isinstance(gamma, int | float | np.floating) or not 0 < gamma <= 1:
            raise LudoError(f"gamma must be above 0 and at most 1, not {brief(gamma)}")
        if auto_move not in (True, False):
            raise LudoError(f"auto_move must be True or False, not {brief(auto_move)}")
        limit = NO_LIMIT if max_episode_steps is None else max_episode_steps
        self.rules = rules
        self.encoder = Encoder(observation, rules)
        self.reward = choose_name("reward", reward, REWARDS)
        self.illegal = choose_name("value of illegal", illegal, ILLEGAL)
        self._auto_move = auto_move
        self._observer: Observer | None = None
        self._shares = _shares(count, workers)
        self._setup = setup = np.zeros(1, SETUP)
        setup["start"], setup["rules"] = to_states([Position.start(rules)]), pack(rules)
        setup["max_steps"] = whole_number("max_episode_steps", limit, 1, NO_LIMIT)
        setup["reward"] = REWARDS.index(self.reward)
        setup["illegal"], setup["gamma"] = ILLEGAL.index(self.illegal), gamma
        setup["seat"], setup["resets_at_once"] = EVERY_SEAT, resets_at_once

        self.games, self.episodes = np.zeros(count, LIVE_GAME), np.zeros(count, EPISODE)
        self.outcomes: np.ndarray = np.zeros(count, OUTCOME)
        self.sights = np.zeros(count, SIGHT)
        self.rewards = np.zeros((count, rules.players))
        self._actions = np.zeros(count, np.int64)
        self.ready = self._seeded = False
        self.set_opponents([], np.ones((1, 1)))

    def seat_rivals(self, agents: Sequence[Agent], weights: np.ndarray, seat: int | None) -> None:
        """Leave the caller one seat, or with None a random one in each game."""
        last = self.rules.players - 1
        self._setup["seat"] = ANY_SEAT if seat is None else whole_number("seat", seat, 0, last)
        self.rewards = np.zeros((len(self.games), 1))
        self.set_opponents(agents, weights)

    def set_opponents(self, agents: Sequence[Agent], weights: np.ndarray) -> None:
        """Games in progress go on with the agents at the same indices, so give no fewer."""
        self._agents: list[Agent | None] = [None, *agents]
        self._odds = odds_of(weights)
        self._policies = policies_of(self._agents, auto_move=self._auto_move)
        self.set_observer(self._observer)

    def set_observer(self, observer: Observer | None) -> None:
        """Report every roll from now on, which is many times slower."""
        self._observer = observer
        compiled = all(isinstance(agent, CompiledAgent) for agent in self._agents[1:])
        self._setup["plays_inside"] = self._plays_inside = compiled and observer is None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # The pickled addresses of compiled agents were another process's.
        self._policies = policies_of(self._agents, auto_move=self._auto_move)

    def position(self, index: int) -> Position:
        self.require_ready()
        return from_element(self.rules, self.games["state"][index])

    def die(self, index: int) -> int | None:
        self.require_ready()
        return int(self.sights["die"][index]) or None

    def masks(self) -> np.ndarray:
        self.require_ready()
        return MASKS.take(self.outcomes["legal"], axis=0)

    def require_ready(self) -> None:
        if not self.ready:
            raise ResetNeededError("there is no game in progress: call reset() first")

    def start_of(self, options: Mapping[str, Any] | None) -> Position | None:
        """The position that a reset's options ask for. Other options are ignored."""
        position = options.get("position") if options else None
        if position is None:
            return None
        if not isinstance(position, Position):
            raise LudoError(f"the position option must be a Position, not {brief(position)}")
        if position.rules != self.rules:
            raise LudoError("the position has other rules than the environment")
        if position.winner is not None:
            raise LudoError(f"the game is already over in '{position}'")
        return position

    def reset(
        self,
        seeds: Sequence[int | None],
        starts: Sequence[Position | None],
        chosen: np.ndarray | None = None,
    ) -> None:
        """Deal every game, or the chosen ones. With no seed, a game follows on from its last."""
        if chosen is not None and not chosen.all():
            self.require_ready()
        rows = np.arange(len(self.games)) if chosen is None else np.flatnonzero(chosen)
        seeded = [row for row in rows.tolist() if seeds[row] is not None or not self._seeded]
        keys = [key_from_seed(seeds[row]) for row in seeded]
        given = {row: start for row in rows.tolist() if (start := starts[row]) is not None}
        episodes, self.ready, self._seeded = self.episodes, False, True
        episodes["next_key"][seeded] = keys
        episodes["phase"][rows], episodes["deals"][rows] = TO_DEAL, 0
        episodes["from_given_start"][rows] = False
        if given:
            episodes["from_given_start"][list(given)] = True
            episodes["given_start"][list(given)] = to_states(given.values())
        self._run(new_step=False)
        if given and (episodes["phase"] == NEVER_ASKED).any():
            self.ready = False
            start = given[int(np.argmax(episodes["phase"] == NEVER_ASKED))]
            raise LudoError(
                f"{MAX_DEALS} games in a row from '{start}' ended before the learner had a choice"
                + (": pass auto_move=False to be asked for forced moves" if self._auto_move else "")
            )

    def step_one(self, action: object) -> None:
        """Step a batch of one game, which must be waiting for an action."""
        self._actions[0] = whole_number("an action", action, 0, PIECES - 1)
        if self.illegal == "raise":
            self._check(self._actions)
        self._run(new_step=True)

    def step_all(self, actions: object) -> np.ndarray:
        """Step every game and return the observations. One bad action leaves them all unchanged."""
        self.require_ready()
        given = np.asarray(actions)
        if given.shape != self._actions.shape or given.dtype.kind not in "iu":
            raise LudoError(
                f"actions must be whole numbers in the shape {self._actions.shape}, "
                f"not {given.dtype} in the shape {given.shape}"
            )
        self._actions[:] = given
        self._check(self._actions)
        if len(self._shares) == 1 or not self._plays_inside:
            self._run(new_step=True)
            return self.encoder.many(self.sights)
        observations = self.encoder.empty(len(given))
        by_game = self._by_game()

        def step_share(share: slice) -> None:
            arrays = [array[share] for array in by_game]
            run(self._setup, self._policies, self._odds, *arrays, True)  # type: ignore[call-arg,arg-type]
            self.encoder.write(self.sights[share], observations[share])

        self.ready = False
        run_shares(step_share, self._shares)
        self.ready = True
        return observations.reshape(len(given), *self.encoder.shape)

    def _check(self, actions: np.ndarray) -> None:
        index = first_refused(self.games, self.episodes, actions, self.illegal == "raise")
        if index >= 0:
            position, die = self.position(index), int(self.games["die"][index])
            where = f"environment {index}: " if len(actions) > 1 else ""
            raise LudoError(
                f"{where}action {actions[index]} is not a legal piece with die {die} in position "
                f"'{position}': the legal pieces are {list(position.legal_moves(die))}"
            )

    def _by_game(self) -> tuple[np.ndarray, ...]:
        return self.games, self.episodes, self._actions, self.outcomes, self.rewards, self.sights

    def _run(self, new_step: bool) -> None:
        self.ready = False  # It stays so if an opponent raises with the step half done.
        while run(self._setup, self._policies, self._odds, *self._by_game(), new_step):  # type: ignore[call-arg,arg-type]
            new_step = False
            play_on(
                self.rules,
                self.games,
                self._agents,
                auto_move=self._auto_move,
                answers=self.episodes["answer"],
                observer=self._observer,
            )
        self.ready = True


def _shares(count: int, workers: int | None) -> list[slice]:
    if workers is None:
        workers = max(1, min(available_cores(), count // GAMES_PER_THREAD, MAX_WORKERS))
    workers = min(whole_number("workers", workers, 1, MAX_WORKERS), count)
    bounds = [count * worker // workers for worker in range(workers + 1)]
    return [slice(first, end) for first, end in itertools.pairwise(bounds)]
