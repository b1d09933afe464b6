"""A match: agents against each other over shared dice, played a chunk of games at a time.

`play`, at the end, seats agents at a single game. The browser shares its parts, so a seed gives the
same game there.
"""

import dataclasses
import functools
import operator
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ludo_agents.arena.deals import (
    GAME_RESULT,
    Orders,
    Purpose,
    deal_games,
    deal_size,
    fresh_seed,
    head_to_head,
    match_key,
    outcomes_of,
)
from ludo_agents.arena.entrants import (
    AgentLike,
    Entrant,
    MatchOptions,
    StoppableEvaluator,
    entrant_of,
)
from ludo_agents.arena.referee import Conduct, GaveUpError, Referee
from ludo_agents.arena.statistics import MatchResult
from ludo_agents.builtin import ShippedNetworks
from ludo_agents.loading.names import versioned_name
from ludo_agents.loading.registry import load
from ludo_agents.reporting import rules_text
from ludo_agents.search import FACES, Evaluator, Search, every_roll
from ludo_agents.workers.jobs import running
from ludo_env.agent import BatchAgent, is_agent, name_of, start_game
from ludo_env.compiled.dice import NOISE, derive_key, key_from_seed
from ludo_env.compiled.loop import advance_all
from ludo_env.core.board import COLOURS
from ludo_env.core.state import NO_PIECE
from ludo_env.envs.driver import Observer, deciders_of
from ludo_env.errors import LudoError, brief
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import as_path
from ludo_env.files.validation import canonical
from ludo_env.game import Game
from ludo_env.rules import PRESETS, Rules, RulesLike, checked_rules, pack

DEFAULT_GAMES = 10_000
MAX_GAMES = 10**12

_LUCK_CHUNK = 768

Opponents = AgentLike | Sequence[AgentLike]

Report = Callable[[float], None]
"""Told the fraction of the work that is done."""

Watch = Callable[[range], Observer]
"""From the numbers of a batch of games to what is shown each of their rolls."""

Job = tuple[int, range]
"""A match, by its index, and a chunk of its games."""


class Played(NamedTuple):
    """One chunk of a match."""

    outcomes: np.ndarray  # Of GAME_RESULT.
    conduct: list[Conduct]  # By entrant.
    gave_up: GaveUpError | None = None  # If so, there are no outcomes.


@dataclass(frozen=True)
class Match:
    """Everything that decides a match's games. Its results are those of the first entrant."""

    entrants: Sequence[Entrant]
    orders: Orders
    rules: Rules
    seed: int
    options: MatchOptions
    purpose: Purpose = "bench"
    number: int = 0  # Which of the seed's matches it is.
    luck: Evaluator | None = None  # What measures the luck of the dice, if anything does.

    @property
    def deal_size(self) -> int:
        return deal_size(self.rules, self.orders)

    @property
    def key(self) -> int:
        return match_key(self.seed, self.purpose, self.number)

    def chunks(self, games: int, start: int = 0) -> Iterator[range]:
        """The agents alone decide a chunk's size, so that the workers never affect a result."""
        size = min(entrant.chunk for entrant in self.entrants)
        if self.luck:
            size = min(size, _LUCK_CHUNK)
        while start < games:
            # A few games that are left over are not worth another worker's start.
            end = games if games - start < 1.5 * size else start + size
            yield range(start, end)
            start = end

    def play(self, chunk: range, watch: Watch | None = None) -> Played:
        outcomes = np.empty(len(chunk), dtype=GAME_RESULT)
        conduct = [Conduct() for _ in self.entrants]
        # An instance that met a deal twice could remember the dice to come.
        parts = self.deal_size if any(each.is_hosted for each in self.entrants) else 1
        try:
            for part in range(min(parts, len(chunk))):
                outcomes[part::parts] = self._play_batch(chunk[part::parts], conduct, watch)
        except GaveUpError as error:
            return Played(outcomes[:0], conduct, error.with_traceback(None))
        return Played(outcomes, conduct)

    def _play_batch(
        self, numbers: range, conduct: list[Conduct], watch: Watch | None
    ) -> np.ndarray:
        rules = self.rules
        games, seats = deal_games(rules, self.key, numbers, self.orders)
        agents_key = derive_key(derive_key(self.key, NOISE), numbers.start)
        with ExitStack() as stack:
            agents = [
                stack.enter_context(entrant.playing(derive_key(agents_key, index)))
                for index, entrant in enumerate(self.entrants)
            ]
            meter = self.luck and LuckMeter(StoppableEvaluator(self.luck), rules, agents, seats)
            observers = [each for each in (meter, watch and watch(numbers)) if each]

            def observe(before: np.ndarray, after: np.ndarray) -> None:
                for observer in observers:
                    observer(before, after)

            referee = Referee(rules, agents, games, self.options, conduct)
            referee.play(observe if observers else None)
        outcomes = outcomes_of(rules, games, seats)
        if meter:
            outcomes["luck"] = meter.totals
        return referee.settled(outcomes)

    def summary(self, outcomes: np.ndarray) -> MatchResult:
        return MatchResult.of(outcomes, self.rules.players, self.deal_size, bool(self.luck))


def playing(
    matches: Sequence[Match], jobs: Iterable[Job]
) -> AbstractContextManager[Iterator[tuple[Job, Played]]]:
    """Each job with its result, in order, and the same on any workers and on a Ray cluster."""
    options = matches[0].options
    entrants = dict.fromkeys(entrant for match in matches for entrant in match.entrants)
    has_object = any(entrant.place == "caller" for entrant in entrants)
    return running(
        functools.partial(_play_job, matches),
        jobs,
        options.workers,
        options.ray,
        place="caller" if has_object else "threads",
        send=[path for entrant in entrants for path in entrant.needs] if options.ray else (),
    )


def _play_job(matches: Sequence[Match], job: Job) -> Played:
    index, chunk = job
    return matches[index].play(chunk)


def side_by_side(
    matches: Sequence[Match], games: int, report: Report = lambda fraction: None
) -> Generator[list[Played], None, None]:
    """The same games of each match, a chunk at a time. Close it to stop those in progress."""
    slowest = min(matches, key=lambda match: len(next(match.chunks(games))))
    jobs = ((index, chunk) for chunk in slowest.chunks(games) for index in range(len(matches)))
    with playing(matches, jobs) as results:
        parts = []
        for (index, chunk), played in results:
            if played.gave_up:
                raise played.gave_up
            parts.append(played)
            report((chunk.start + len(chunk) * len(parts) / len(matches)) / games)
            if index == len(matches) - 1:
                yield parts
                parts = []


def set_up(
    agents: Sequence[AgentLike | Entrant],
    opponent: Opponents,
    rules: RulesLike,
    seed: int | None,
    options: MatchOptions,
    *,
    partner: AgentLike | None = None,
    players: int | None = None,
    purpose: Purpose = "bench",
    luck_adjusted: bool = False,
) -> list[Match]:
    """A match for each agent, over the same deals and against the same opponents.

    Its entrants are the agent, the opponents and any partner. The arguments are `evaluate`'s.
    """
    seed = seed_or_fresh(seed)
    is_one = is_agent(opponent) or isinstance(opponent, str) or not isinstance(opponent, Iterable)
    opponents = listed("opponent", [opponent] if is_one else opponent)
    partners = [] if partner is None else [partner]
    measured = [entrant_of(agent, options) for agent in agents]
    others = [entrant_of(agent, options) for agent in (*opponents, *partners)]
    rules = rules_for(rules, players, [*measured, *others])
    orders = _seatings(rules, len(opponents), bool(partners))
    luck = ShippedNetworks() if luck_adjusted else None
    return [
        Match([entrant, *others], orders, rules, seed, options, purpose, luck=luck)
        for entrant in measured
    ]


def _seatings(rules: Rules, rivals: int, has_partner: bool) -> Orders:
    """The rivals take turns in their seats. Entrant 0 is the agent, and its rivals come next."""
    seats = 2 if rules.teams else rules.players - 1
    if has_partner and not rules.teams:
        raise LudoError("a partner needs rules with teams = true")
    if rivals not in (1, seats):
        raise LudoError(
            f"give one opponent, or one for each of the {seats} rival seats, not {rivals}"
        )
    if rivals == 1 and not has_partner:
        return head_to_head(rules)
    turned = [[1 + (first + n) % rivals for n in range(seats)] for first in range(rivals)]
    if rules.teams:
        partner = rivals + 1 if has_partner else 0
        return tuple((0, left, partner, right) for left, right in turned)
    return tuple((0, *others) for others in turned)


def listed(what: str, agents: object) -> list[AgentLike]:
    """Several agents, from any kind of list."""
    if isinstance(agents, str | Mapping | set) or not isinstance(agents, Iterable):
        raise LudoError(f"{what} must be a list of agents, not {brief(agents)}")
    return list(agents)


def rules_for(rules: RulesLike, players: int | None, agents: Iterable[object] = ()) -> Rules:
    """Those given, or else those that the agents were trained under, with these players if any."""

    def sized(found: Rules) -> Rules:
        return found if players is None else dataclasses.replace(found, players=players)

    if rules is not None:
        return sized(checked_rules(rules))
    own = [(getattr(agent, "rules", None), agent) for agent in agents]
    names = {sized(found): name_of(agent) for found, agent in own if isinstance(found, Rules)}
    if len(names) > 1:
        listing = "; ".join(f"{name}: {rules_text(found)}" for found, name in names.items())
        raise LudoError(
            f"the agents were trained under different rules ({listing}): give the rules to play"
        )
    return next(iter(names), None) or sized(checked_rules(None))


def seed_or_fresh(seed: int | None) -> int:
    key_from_seed(seed)  # Refuses what is no seed.
    return fresh_seed() if seed is None else operator.index(seed)


class LuckMeter:
    """An observer of games that adds up the luck of one seat in each.

    A roll's luck is the win chance after it, less the mean of that over the six faces. As the die
    is fair, that averages to zero for any evaluator and any players. A better evaluator, or a
    better guess at the move that each face would bring, only follows the result more closely.
    """

    def __init__(
        self, evaluator: Evaluator, rules: Rules, agents: Sequence[BatchAgent], seats: np.ndarray
    ) -> None:
        self._evaluator = evaluator
        self._rules = rules
        self._deciders = deciders_of(rules, agents)
        self._seats = seats
        self.totals = np.zeros(len(seats))

    def __call__(self, before: np.ndarray, after: np.ndarray) -> None:
        rows = np.flatnonzero(after["rolls"] != before["rolls"])
        each = np.arange(len(rows))
        chances = self._chances_by_face(before.take(rows))
        by_face = chances[each, :, self._seats[rows]].astype(np.float64)
        self.totals[rows] += by_face[each, before["die"][rows] - 1] - by_face.mean(axis=1)

    def _chances_by_face(self, games: np.ndarray) -> np.ndarray:
        """A scripted bot makes its own move for each face, and the evaluator moves for the rest."""
        what_if, faces = every_roll(games)
        what_if["die"] = faces
        what_if["legal"] = 0
        self._play_one_roll(what_if, NO_PIECE)
        rows = np.flatnonzero(what_if["legal"])
        undecided = what_if.take(rows)
        pieces = Search(self._evaluator, 0).best_pieces(
            self._rules, undecided["state"], faces[rows]
        )
        self._play_one_roll(undecided, pieces)
        what_if.put(rows, undecided)
        chances = self._evaluator.chances(self._rules, what_if["state"])
        return chances.reshape(len(games), FACES, self._rules.players)

    def _play_one_roll(self, games: np.ndarray, answers: np.ndarray | int) -> None:
        games["answer"] = answers
        advance_all(pack(self._rules), games, self._deciders, True)


# A single game.


def seat_seed(seed: int | None, seat: int) -> int | None:
    """A seed for one seat's agent that tells it nothing about the dice."""
    return None if seed is None else derive_key(derive_key(key_from_seed(seed), NOISE), seat) >> 32


def play_roll(game: Game, agent: BatchAgent) -> None:
    """Roll, and let the agent move if it can."""
    die = game.roll()
    can_move = bool(game.position.legal_moves(die))
    game.play(agent.choose(game.position, die) if can_move else None)


def _gives_players(rules: RulesLike) -> bool:
    """A preset never does, and a dict or a file does if it says so or has teams."""
    if isinstance(rules, str | os.PathLike):
        is_file = canonical(os.fspath(rules)) not in PRESETS and as_path(rules).is_file()
        rules = read_toml(rules, dict) if is_file else None
    if isinstance(rules, Mapping):
        return any(canonical(str(key)) in ("players", "teams") and rules[key] for key in rules)
    return isinstance(rules, Rules)


def play(
    agents: Sequence[AgentLike] = (),
    *,
    rules: RulesLike = None,
    players: int | None = None,
    seed: int | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
) -> Game:
    """Play one game, as `ludo watch` does. A notebook shows it as an animation.

    Args:
        agents: One for each seat, from red clockwise. Hard fills any that are left.
        rules: By default those that the agents were trained under, or else `classic`.
        players: By default one for each of several agents, unless the rules give a number.
        seed: Fixes the dice, and the random choices of the agents that are given by name.
        allow_pickle: As for `load`.
        trust_code: As for `load`.

    Returns:
        The finished game, which can be saved, replayed and analysed.

    Examples:
        >>> game = play(["hard", "random"], seed=1)
        >>> game.players[game.position.winner]
        'hard'
    """
    agents = listed("agents", agents)
    if len(agents) > len(COLOURS):
        raise LudoError(f"{len(agents)} agents do not fit in at most {len(COLOURS)} seats")

    def seated(seat: int, given: AgentLike) -> Entrant:
        if not isinstance(given, str | os.PathLike):
            return Entrant(given)
        agent = load(given, seat_seed(seed, seat), allow_pickle=allow_pickle, trust_code=trust_code)
        return Entrant(agent, versioned_name(given))

    entrants = [seated(seat, given) for seat, given in enumerate(agents)]
    if players is None and len(agents) > 1 and not _gives_players(rules):
        players = len(agents)
    rules = rules_for(rules, players, entrants)
    if len(agents) > rules.players:
        raise LudoError(f"{len(agents)} agents do not fit in {rules.players} seats")
    entrants += [seated(0, "hard")] * (rules.players - len(agents))
    game = Game(rules, seed, players=[entrant.name for entrant in entrants])
    start_game([entrant.agent for entrant in entrants], game.position)
    while game.position.winner is None:
        play_roll(game, entrants[game.position.player].agent)
    return game
