"""What is under every environment: any number of games, taken from decision to decision.

If the games are recorded, only each roll's die and piece are kept while they play. The positions
are worked out again when someone asks for them, which most episodes never need.
"""

import copy
import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from ludo_env.agent import BatchAgent, CompiledAgent, refuse_memory, start_game
from ludo_env.batch import MASK_LIST, MASKS
from ludo_env.compiled.dice import NOISE, derive_key
from ludo_env.compiled.jit import kernel, light, of_fixed_types
from ludo_env.compiled.loop import LIVE_GAME, advance
from ludo_env.compiled.records import STATE
from ludo_env.compiled.threads import run_shares, shares_of
from ludo_env.core.board import PIECES
from ludo_env.core.rewards import REWARDS
from ludo_env.core.state import NO_PIECE
from ludo_env.envs import episodes
from ludo_env.envs.custom import own_rewards
from ludo_env.envs.driver import Driver
from ludo_env.envs.episodes import ANY_SEAT, COUNTS, ILLEGAL, MAX_RESTARTS, NO_LIMIT, OUTCOME
from ludo_env.envs.options import CALLER_ALONE, Options, Seating
from ludo_env.errors import LudoError
from ludo_env.files.saved_game import MAX_NAME_LENGTH
from ludo_env.files.validation import whole_number
from ludo_env.game import Game, replayed
from ludo_env.observations.viewpoint import VIEWPOINT
from ludo_env.position import Position, Turn, from_element, to_states
from ludo_env.rules import Rules, pack

# Recording the rolls.

_HEADER = np.dtype(
    [
        ("start", STATE),  # Where the record begins.
        ("length", np.int64),  # How many rolls it has.
        ("game_rolls", np.int64),  # The game's own count of rolls, when it was last looked at.
        ("lineup", LIVE_GAME["lineup"]),
        ("die", np.int8),  # The roll that waits.
    ],
    align=True,
)
_FIRST_CAPACITY = 256


class Episode(NamedTuple):
    """One game's record, which does not change any more."""

    header: np.void
    rolls: np.ndarray  # A die and a piece in each row.
    names: Sequence[str] | None  # Of the agents that the header's lineup counts.
    illegal_action: int | None = None  # The action that forfeited the game.

    def game(self, rules: Rules) -> Game:
        start = from_element(rules, self.header["start"])
        lineup = self.header["lineup"][: rules.players]
        players = [self.names[index] for index in lineup] if self.names else None
        game = replayed(start, turns_from(start, self.rolls), players)
        if self.illegal_action is not None:
            reason = f"action {self.illegal_action} chose a piece that cannot move"
            game.record_forfeit(reason, int(self.header["die"]))
        return game


class Recorder:
    """Plays games on, in place of a `Driver`, and keeps their rolls from now on."""

    def __init__(self, rules: Rules, games: np.ndarray) -> None:
        self._rules = rules
        self._flags = pack(rules)
        self._headers = np.zeros(len(games), _HEADER)
        self._headers["start"] = games["state"]
        self._rolls = np.zeros((len(games), _FIRST_CAPACITY, 2), np.int8)
        self.finished: dict[int, Episode] = {}  # The last episode that ended in each game.

    def play_on(self, games: np.ndarray, driver: Driver) -> None:
        """Play until every game is over or waits for the caller."""
        while True:
            if not _advance(self._flags, games, driver.deciders, self._headers, self._rolls):
                self._rolls = np.concatenate([self._rolls, np.zeros_like(self._rolls)], axis=1)
            elif not driver.ask(games):
                return

    def keep_finished(
        self, outcomes: np.ndarray, actions: np.ndarray, names: Sequence[str] | None
    ) -> None:
        """Put aside the episodes that this step ended, before new games are played over them."""
        rows = (outcomes["terminated"] | outcomes["truncated"]).nonzero()[0]
        if not len(rows):
            return
        forfeited = outcomes["forfeited"]
        for row, header in zip(rows.tolist(), self._headers.take(rows), strict=True):
            rolls = self._rolls[row, : header["length"]].copy()
            illegal_action = actions.item(row) if forfeited[row] else None
            self.finished[row] = Episode(header, rolls, names, illegal_action)

    def so_far(self, row: int, games: np.ndarray, names: Sequence[str] | None) -> Episode:
        """The episode in progress."""
        header = self._headers[row].copy()
        header["lineup"] = games["lineup"][row]  # New opponents may have renumbered it.
        return Episode(header, self._rolls[row, : header["length"]].copy(), names)

    def turns_since(self, count: int, position: Position | None) -> list[Turn]:
        """The first game's turns after its first `count`, which led to `position` if any."""
        header = self._headers[0]
        position = position or from_element(self._rules, header["start"])
        return turns_from(position, self._rolls[0, count : header["length"]])


def turns_from(position: Position, rolls: np.ndarray) -> list[Turn]:
    turns = []
    for die, moved in rolls.tolist():
        piece = None if moved == NO_PIECE else moved
        turns.append(Turn(position, die, piece, position.play(die, piece)))
        position = turns[-1].after
    return turns


@of_fixed_types
@kernel
@light
def _advance(
    flags: int, games: np.ndarray, deciders: np.ndarray, headers: np.ndarray, rolls: np.ndarray
) -> bool:
    """Play on one roll at a time, and write each down. Returns False if `rolls` got full."""
    for row in range(len(games)):
        game, header = games[row], headers[row]
        if game.rolls == 0:
            header.start, header.length = game.state, 0
        header.game_rolls, header.die = game.rolls, game.die
        for player in range(len(game.lineup)):
            header.lineup[player] = game.lineup[player]
    while True:
        advance(flags, games, deciders, True)
        any_rolled = is_full = False
        for row in range(len(games)):
            game, header = games[row], headers[row]
            if game.rolls != header.game_rolls:
                rolls[row, header.length, 0] = header.die
                rolls[row, header.length, 1] = game.last_piece
                header.length += 1
                header.game_rolls, header.die = game.rolls, game.die
                any_rolled = True
                is_full |= header.length == rolls.shape[1]
        if is_full or not any_rolled:
            return not is_full


# Stepping the games.

# With fewer games, waking a thread costs more than it saves.
_GAMES_PER_THREAD = 1024
_GAMES_PER_THREAD_AGAINST_NETWORKS = 128

# The arrays with a row for each game, in the order in which `episodes.run` takes them.
_ARRAYS = ("games", "episodes", "_actions", "outcomes", "rewards", "viewpoints", "changes")

_Share = tuple[slice, tuple[np.ndarray, ...]]
"""The rows that one thread plays, and the arguments of `episodes.run` for them."""


# For each agent with memory, by its `id`: the stepper whose game it was last told of.
_LAST_TOLD_BY: weakref.WeakValueDictionary[int, "Stepper"] = weakref.WeakValueDictionary()


class ResetNeededError(LudoError, gymnasium.error.ResetNeeded):
    """The environment has no game in progress."""


class Stepper:
    """Games that wait for the caller's actions. Each step overwrites its arrays.

    Args:
        multi_agent: Report on every player, as the caller may play several.
        same_step_reset: Reset a game in the step that ends its episode, and not in the next.
        keeps_changes: Fill `changes`, from which a `Transition` is made.
    """

    def __init__(
        self,
        options: Options,
        count: int,
        seating: Seating,
        *,
        multi_agent: bool = False,
        same_step_reset: bool = False,
        keeps_changes: bool = False,
    ) -> None:
        self.options = options
        self.rules = options.rules
        self.ready = False  # Whether the games wait for actions.
        self._is_copy = False  # A deep copy shares its opponents' processes with the original.
        self._multi_agent = multi_agent
        self._same_step_reset = same_step_reset
        self.games = np.zeros(count, LIVE_GAME)
        self.episodes = np.zeros(count, episodes.EPISODE)
        self._actions = np.zeros(count, np.int64)
        self.outcomes: np.ndarray = np.zeros(count, OUTCOME)
        self.rewards = np.zeros((count, self.rules.players if multi_agent else 1))
        self.viewpoints = np.zeros(count, VIEWPOINT)
        keeps_changes |= callable(options.reward)
        self.changes = np.zeros(count if keeps_changes else 0, episodes.CHANGE)
        self._recorder = Recorder(self.rules, self.games) if options.record else None
        self._seating = CALLER_ALONE
        self.reconfigure(options, seating)

    def reconfigure(self, options: Options, seating: Seating | None = None) -> None:
        """Take new options. A new seating holds from each game's next reset."""
        if seating:
            for agent in filter(None, seating.agents if len(self.games) > 1 else ()):
                refuse_memory(agent, "a vector environment's opponent")
            self._seating = seating.take_over(self._seating, self.games["lineup"])
        self.options = options
        self._prepare()

    def recorder(self) -> Recorder:
        """The record of the rolls, which begins now if there was none."""
        if self._recorder is None:
            self._recorder = Recorder(self.rules, self.games)
            self._prepare()
        return self._recorder

    def _prepare(self) -> None:
        """Work out everything that stays the same from step to step."""
        options, agents = self.options, self._seating.agents
        self._driver = Driver(self.rules, agents, options.auto_move)
        self._plays_inside = not (self._driver.asked_in_python or self._recorder)
        self._setup = self._new_setup()
        self._names = None  # Without opponents, a `Game` has its default names.
        if len(agents) > 1:
            self._names = [agent.name[:MAX_NAME_LENGTH] if agent else "learner" for agent in agents]

        opponents = [agent for agent in agents if agent]
        self._has_memory = any(agent.has_new_game for agent in opponents)

        needs_one_thread = self._recorder or any(agent.runs_user_code for agent in opponents)
        workers = 1 if needs_one_thread else options.workers
        fewest = _GAMES_PER_THREAD_AGAINST_NETWORKS
        if all(isinstance(agent, CompiledAgent) and agent.is_scripted for agent in opponents):
            fewest = _GAMES_PER_THREAD
        self._share_out(shares_of(len(self.games), workers, fewest))

    def _new_setup(self) -> np.ndarray:
        options = self.options
        seat = options.seats[0] if options.seats else options.seat
        setup = np.zeros(1, episodes.SETUP)
        setup["start"] = to_states([Position.start(self.rules)])
        setup["flags"] = pack(self.rules)
        setup["max_steps"] = options.max_episode_steps or NO_LIMIT
        setup["gamma"] = options.gamma
        setup["reward"] = REWARDS.index("win" if callable(options.reward) else options.reward)
        setup["illegal"] = ILLEGAL.index(options.illegal)
        setup["seat"] = ANY_SEAT if seat is None else seat
        setup["multi_agent"] = self._multi_agent
        setup["plays_inside"] = self._plays_inside
        setup["same_step_reset"] = self._same_step_reset
        return setup

    def _share_out(self, slices: list[slice]) -> None:
        common = self._setup, self._driver.deciders, self._seating.thresholds
        arrays = [getattr(self, name) for name in _ARRAYS]
        self._shares: list[_Share] = [
            (rows, (*common, *[array[rows] for array in arrays])) for rows in slices
        ]
        # The arguments of `episodes.run`, if that one call is a single game's whole step.
        self._whole_step: tuple[Any, ...] = ()
        if self.is_compiled and not self._recorder and self.options.illegal != "raise":
            self._whole_step = (*self._shares[0][1], True)

    @property
    def is_compiled(self) -> bool:
        """Whether the opponents and the reward are all compiled, and so have no state to copy."""
        return not (self._driver.asked_in_python or callable(self.options.reward))

    def __getstate__(self) -> dict[str, Any]:
        """Without views of the arrays and memory addresses, which `_prepare` makes again."""
        return vars(self) | dict.fromkeys(("_driver", "_shares", "_whole_step"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for name in _ARRAYS:  # Ray hands over arrays that are read-only.
            setattr(self, name, np.require(state[name], requirements="W"))
        self._prepare()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Stepper":
        """Planners copy at every node of a search, so what cannot change is shared."""
        twin = memo[id(self)] = object.__new__(Stepper)
        vars(twin).update(vars(self), _is_copy=True)
        for name in _ARRAYS:
            setattr(twin, name, quick_copy(getattr(self, name)))
        if self._recorder:
            twin._recorder = copy.deepcopy(self._recorder, memo)
        if self.is_compiled and not callable(self.options.observation):
            twin._share_out([rows for rows, _ in self._shares])
        else:
            twin.options = copy.deepcopy(self.options, memo)
            twin._seating = copy.deepcopy(self._seating, memo)
            twin._prepare()
        return twin

    def require_ready(self) -> None:
        if not self.ready:
            raise ResetNeededError("there is no game in progress: call reset() first")

    def position(self, row: int) -> Position:
        self.require_ready()
        return from_element(self.rules, self.games["state"][row])

    def die(self, row: int) -> int | None:
        self.require_ready()
        return int(self.viewpoints["die"][row]) or None

    def game(self, row: int) -> Game:
        """The record of the episode so far."""
        self.require_ready()
        if self.episodes["phase"][row] == episodes.ENDED:  # This one knows of any forfeit.
            return self.recorder().finished[row].game(self.rules)
        return self.recorder().so_far(row, self.games, self._names).game(self.rules)

    def finished_game(self, row: int) -> Game | None:
        """The record of the last episode that ended."""
        self.require_ready()
        episode = self.recorder().finished.get(row)
        return episode.game(self.rules) if episode else None

    def reseed(self, keys: np.ndarray) -> None:
        episodes.reseed(self.games, self.episodes, keys)

    def seed_opponents(self, key: int) -> None:
        """Seed `random` and the like in the opponents' own processes, as the caller cannot."""
        for index, agent in enumerate(self._seating.agents):
            if seed_generators := getattr(type(agent), "seed_generators", None):
                seed_generators(agent, derive_key(derive_key(key, NOISE), index))

    def stop_opponents(self) -> None:
        """End the processes of the files that were loaded for these games."""
        for agent in () if self._is_copy else self._seating.loaded:
            if stop := getattr(type(agent), "stop", None):
                stop(agent)

    def keys_for_copy(self) -> np.ndarray:
        keys = np.empty(len(self.games), np.int64)
        episodes.draw_keys_for_copy(self.episodes, keys)
        return keys

    def reset(self, starts: np.ndarray) -> None:
        """Start new games as a START array asks."""
        self.ready = False
        episodes.request_resets(starts, self.episodes, self.outcomes, self.rewards)
        for share in self._shares:
            self._run(share, new_step=False)
        row = self.episodes["phase"].tobytes().find(episodes.NEVER_ASKED)
        if row >= 0:
            start = from_element(self.rules, starts["state"][row])
            message = (
                f"{MAX_RESTARTS} games in a row from '{start}' ended before the learner had a "
                "choice"
            )
            if self.options.auto_move:
                message += ": pass auto_move=False to be asked for forced moves"
            raise LudoError(message)
        if len(self.changes):
            self.changes["before"] = self.changes["after"] = self.games["state"]
            self.changes["played"] = False
        self.ready = True

    def step(self, actions: np.ndarray, then: Callable[[slice], None] | None = None) -> None:
        """Step every game. One bad action leaves them all unchanged.

        Each thread calls `then` with its rows, while they are still in its processor's cache.
        """
        self._actions[:] = actions
        self._check_actions()
        if self._has_memory:
            self._check_memories()
        self.ready = False  # It stays so if a user's code raises with the step half done.

        def step_share(share: _Share) -> None:
            self._run(share, new_step=True)
            if then:
                then(share[0])

        run_shares(step_share, self._shares)
        if callable(self.options.reward):
            rewards = own_rewards(self.options.reward, self.rules, self.changes)
            if not self._multi_agent:
                rewards = np.take_along_axis(rewards, self.changes["seat"][:, None], axis=1)
            self.rewards[:] = rewards
        self.ready = True

    def step_one(self, action: object) -> None:
        """`step` for a single game. That takes microseconds, so it skips what it does not need."""
        self._actions[0] = whole_number("an action", action, 0, PIECES - 1)
        if self._whole_step:
            episodes.run(*self._whole_step)
        else:
            self.step(self._actions)

    def _check_actions(self) -> None:
        only_legal = self.options.illegal == "raise"
        row = episodes.first_refused(self.episodes, self.outcomes, self._actions, only_legal)
        if row >= 0:
            position = self.position(row)
            die = int(self.games["die"][row])
            where = f"environment {row}: " if len(self.games) > 1 else ""
            raise LudoError(
                f"{where}action {self._actions[row]} is not a legal piece with die {die} in "
                f"position '{position}': the legal pieces are {list(position.legal_moves(die))}"
            )

    def _run(self, share: _Share, *, new_step: bool) -> None:
        """Take a share's games to their next decisions, and play them on where `run` cannot."""
        rows, arguments = share
        run: Callable[..., bool] = episodes.run
        must_play = run(*arguments, new_step)
        while must_play:
            if self._has_memory and self.episodes["phase"][0] == episodes.STARTED:
                self._announce_game()
            if self._recorder:
                self._recorder.play_on(self.games, self._driver)
            else:
                self._driver.play_on(self.games[rows])
            must_play = run(*arguments, False)
            if self._recorder and new_step:
                self._recorder.keep_finished(self.outcomes, self._actions, self._names)
            new_step = False

    # Opponents with memory, which only an environment with one game has.

    def _seated(self) -> list[BatchAgent | None]:
        lineup = self.games["lineup"][0, : self.rules.players]
        return [self._seating.agents[index] for index in lineup.tolist()]

    def _memory_ids(self) -> dict[int, BatchAgent]:
        """The seated agents with memory, by the `id` of the user's own object."""
        agents = [agent for agent in self._seated() if agent and agent.has_new_game]
        return {id(getattr(agent, "agent", agent)): agent for agent in agents}

    def _announce_game(self) -> None:
        _LAST_TOLD_BY.update(dict.fromkeys(self._memory_ids(), self))
        start_game(self._seated(), from_element(self.rules, self.games["state"][0]))

    def _check_memories(self) -> None:
        """Single environments that share an opponent, as in a `DummyVecEnv`, interleave too."""
        for key, agent in self._memory_ids().items():
            if _LAST_TOLD_BY.get(key, self) is not self:
                raise LudoError(
                    f"{agent.name} has new_game, so it must play one game at a time, but another "
                    "environment has started a game with it: give each environment its own"
                )


def quick_copy(array: np.ndarray) -> np.ndarray:
    """NumPy copies records field by field, which takes several times as long as their bytes."""
    return np.ndarray(array.shape, array.dtype, bytearray(array.tobytes()))


# A step's OUTCOME, in the forms that the environments hand on.

Info = dict[str, Any]
INFO_TYPES = {"seat": int, "illegal_action": bool, "place": int} | dict.fromkeys(COUNTS, int)


@dataclass(frozen=True, slots=True)
class Outcome:
    """One game's OUTCOME as Python values. Many steps share it, so its dicts must be copied."""

    terminated: bool
    truncated: bool
    forfeited: bool
    legal: int
    seat: int
    illegal_action: bool
    counts: Info  # The COUNTS that are not 0.
    template: Info  # Copying a dict is several times quicker than building one.

    def info(self) -> Info:
        info = self.template.copy()
        info["action_mask"] = MASK_LIST[self.legal].copy()
        return info


@functools.cache
def outcome_from(stored: bytes) -> Outcome:
    """There are only a few thousand outcomes, and looking one up is quicker than making it."""
    record: Any = np.frombuffer(stored, OUTCOME).item()
    terminated, truncated, forfeited, legal, *fields = record
    template: Info = {"action_mask": None} | dict(zip(INFO_TYPES, fields, strict=True))
    counts = {name: template[name] for name in COUNTS if template[name]}
    seat, illegal_action = template["seat"], template["illegal_action"]
    return Outcome(terminated, truncated, forfeited, legal, seat, illegal_action, counts, template)


def masks_of(outcomes: np.ndarray) -> np.ndarray:
    return MASKS.take(outcomes["legal"], axis=0)
