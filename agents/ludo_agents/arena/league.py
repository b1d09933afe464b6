"""`league`: agents enter, play a round robin that is saved as it goes, and are rated."""

import itertools
import logging
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ludo_agents.arena.deals import Orders, head_to_head
from ludo_agents.arena.entrants import AgentLike, Entrant, MatchKeywords, MatchOptions, entrant_of
from ludo_agents.arena.league_state import (
    STATE_FILE,
    Disqualification,
    LeagueState,
    Limits,
    MatchState,
)
from ludo_agents.arena.match import (
    DEFAULT_GAMES,
    MAX_GAMES,
    Match,
    Played,
    Report,
    listed,
    playing,
    rules_for,
    seed_or_fresh,
)
from ludo_agents.arena.ratings import SharedWins
from ludo_agents.arena.referee import MOST_FAULTS, Conduct
from ludo_agents.arena.standings import REFERENCE, Standings, refuse_to_replace, write_results
from ludo_agents.arena.statistics import MatchResult, added
from ludo_agents.builtin import NEWEST_CHAMPION, ScriptedBot
from ludo_agents.loading.names import identity_of, parse_name, versioned_name
from ludo_agents.reporting import progress_bar
from ludo_agents.workers.jobs import running
from ludo_env.agent import adapt, encodable, name_of
from ludo_env.errors import LudoError
from ludo_env.files.storage import PathLike, as_path, only_writer
from ludo_env.files.validation import true_or_false, whole_number
from ludo_env.rules import Rules, RulesLike, checked_rules, stored_form, teams_of

MAX_AGENTS = 64
MAX_MIXED_AGENTS = 33  # Every set of four plays, and this many make 40,920 of those.
MOST_SLOW_FAULTS = 100

Agents = Sequence[AgentLike] | Mapping[str, AgentLike]

_SAVE_SECONDS = 2
_AGENTS_IN_A_BLOCK = 6  # Fewer than the processes that may stay idle.
_log = logging.getLogger(__name__)


def league(
    agents: Agents,
    rules: RulesLike = None,
    games: int = DEFAULT_GAMES,
    seed: int | None = None,
    *,
    players: int | None = None,
    mixed: bool = False,
    out: PathLike | None = None,
    reuse: bool = False,
    **keywords: Unpack[MatchKeywords],
) -> Standings:
    """Rate agents on the Elo scale, as `ludo league` does. Hard joins as the reference, at 0.

    The arguments that are not listed here are those of `evaluate`.

    With `on_fault="forfeit"` an agent is disqualified, and its games count for nobody, if:

    - It cannot be loaded, is a model for other rules, or takes over 60 seconds to start.
    - It has faults in over half of its games, and at least 20.
    - It has 100 time-outs and dead processes in all.
    - It has 20 of those in one batch of games, or 5 if they are half of its moves. This limit also
      stops `evaluate` and `compare`.

    A move's time does not count while numba compiles or the league is suspended. With a
    `move_time`, `choose_many` gets one position at a time. Without one, an agent that is silent for
    30 seconds is named, and `"forfeit"` ends its move after 60. In a mixed game the others play on
    after a fault: the offender's lowest legal piece is moved for it, and it is placed last.

    Each worker needs a process for each user's file in its game. Up to 8 more stay idle, or one for
    each core if that is more.

    A league in `out` is saved every two seconds and on Ctrl-C. To carry on, its rules, games and
    seed must be the same. Plain `champion` and `exploiter` stay the versions that it began with. A
    removed agent's games are kept for its return, until the folder holds 50,000 matches.

    Args:
        agents: A list of agents or of names that `load` takes, or a dict from names to those.
        games: The games in each match. If `mixed`, the least that every two agents play together.
        seed: Fixes the games. Without it, one is drawn, or a stored league keeps its own.
        mixed: Put another agent in each seat, and not one agent against copies of another.
        out: A folder for the games and the results. A league that is there is carried on. It keeps
            the games of bots and of unchanged models, and plays those of users' code again.
        reuse: Your word that only the named files can have changed since the league last played.
            The games of each file whose bytes are the same are then kept too, unless `on_fault` or
            `move_time` has changed. An object's games are never kept.

    Examples:
        >>> standings = league(["easy", "random"], {"players": 2}, games=1000, seed=0)
        >>> list(standings.ratings)
        ['hard', 'easy', 'random']
    """
    options = MatchOptions.of(keywords)
    mixed = true_or_false("mixed", mixed)
    reuse = true_or_false("reuse", reuse)
    games = whole_number("games", games, 1, MAX_GAMES)
    agents = agents if isinstance(agents, Mapping) else listed("agents", agents)
    most = MAX_MIXED_AGENTS if mixed else MAX_AGENTS
    if not 2 <= len(_by_name(agents, NEWEST_CHAMPION)) <= most:
        raise LudoError(f"a league needs from 1 to {most - 1} agents beside {REFERENCE}")
    folder = None if out is None else as_path(out).absolute()  # An object may change folder.
    state_file = folder / STATE_FILE if folder else None
    if state_file and not state_file.is_file():
        refuse_to_replace(state_file.parent)

    with only_writer(folder), progress_bar("League", options.progress) as report:
        state = LeagueState.load(state_file) if state_file and state_file.is_file() else None
        roster = _Roster(_by_name(agents, state.champion if state else NEWEST_CHAMPION), options)
        rules = roster.agree_on_rules(rules, players, mixed)
        if state is None:
            state = LeagueState(stored_form(rules), games, mixed, seed_or_fresh(seed))
        elif difference := state.difference(rules, games, mixed, seed):
            raise LudoError(f"{out} holds a league {difference}: pick another folder")
        else:
            _log.info("Carrying on from %s", out)
        roster.record_in(state, reuse)

        has_user_code = any(each.has_user_code for each in roster.identities.values())
        again = "same command, with --reuse," if has_user_code else "same command"
        schedule = _Schedule(state, roster.entrants, options, state_file)
        try:
            schedule.play(report)
        except KeyboardInterrupt:
            if folder:
                _log.info("Stopped. The %s carries on from %s", again, out)
            raise
        disqualified = schedule.disqualified() | roster.unable_to_play()
        standings = Standings(state, schedule.matches(), schedule.conduct(), disqualified, folder)
        if folder:
            write_results(standings, folder, f"The games are saved, and the {again} tries again")
        return standings


def _by_name(agents: Agents, champion: str) -> dict[str, AgentLike]:
    """What each name stands for, with the reference. Plain `champion` is the given version."""
    pairs: list[tuple[Any, Any]]
    pairs = list(agents.items()) if isinstance(agents, Mapping) else [(None, a) for a in agents]
    named: dict[str, AgentLike] = {}
    for key, agent in pairs:
        if isinstance(agent, str | os.PathLike):
            agent = versioned_name(agent, champion)
        own_name = agent if isinstance(agent, str) else name_of(agent)
        name = encodable(own_name if key is None else str(key))
        is_bot = isinstance(agent, str) or isinstance(adapt(agent), ScriptedBot)
        if name == REFERENCE and not (is_bot and own_name == REFERENCE):
            raise LudoError(
                f"the name {REFERENCE} is kept for the Hard bot, which is the 0 of the ratings: "
                "give your agent another name"
            )
        if name in named and (isinstance(agent, str) or agent is named[name]):
            raise LudoError(f"{name} is named twice")
        numbered = (f"{name} ({number})" for number in itertools.count(2))
        free_name = next(each for each in itertools.chain([name], numbered) if each not in named)
        named[free_name] = agent
    return named | {REFERENCE: REFERENCE}


class _Roster:
    """The agents, loaded. Under forfeit, a file that cannot play is left out."""

    def __init__(self, named: Mapping[str, AgentLike], options: MatchOptions) -> None:
        self._named = named
        self._options = options
        self._errors: dict[str, str] = {}
        # Before loading, so that a file that is edited meanwhile is seen to differ next time.
        self.identities = {name: identity_of(given) for name, given in named.items()}
        with running(self._load, named, options.workers) as results:
            self.entrants = {name: entrant for name, entrant in results if entrant}

    def _load(self, name: str) -> Entrant | None:
        with self._disqualifying(name):
            return entrant_of(self._named[name], self._options, name)
        return None

    @contextmanager
    def _disqualifying(self, name: str) -> Iterator[None]:
        try:
            yield
        except LudoError as error:
            given = self._named[name]
            kind = parse_name(given).kind if isinstance(given, str) else "object"
            if not (self._options.forfeits and kind in ("file", "module", "model")):
                raise
            self._errors[name] = encodable(str(error))
            _log.warning("%s is disqualified: %s", name, self._errors[name])

    def unable_to_play(self) -> dict[str, str]:
        """Why each agent was left out, in the order that they were given."""
        return {name: self._errors[name] for name in self._named if name in self._errors}

    def agree_on_rules(self, given: RulesLike, players: int | None, mixed: bool) -> Rules:
        """Return the rules to play, and check that enough agents can play them."""
        # Under forfeit, one student's `rules` attribute must not decide or stop everyone's league.
        deciding = [
            entrant
            for entrant in self.entrants.values()
            if not (self._options.forfeits and entrant.is_hosted)
        ]
        rules = rules_for(given, players, deciding)
        for name, entrant in self.entrants.items():
            with self._disqualifying(name):
                entrant.agent.check_rules(rules)
        for name in self._errors:
            self.entrants.pop(name, None)
        needed = len(set(teams_of(rules))) if mixed else 2
        if len(self.entrants) < needed:
            causes = "".join(f". {cause}" for cause in self.unable_to_play().values())
            raise LudoError(
                f"this league needs {needed - 1} or more agents beside {REFERENCE}{causes}"
            )
        return rules

    def record_in(self, state: LeagueState, reuse: bool) -> None:
        """Drop the stored games that may no longer hold, and say why."""
        limits = Limits(self._options.on_fault, self._options.move_time)
        names_by_reason = defaultdict(list)
        for name, entrant in self.entrants.items():
            own_limits = limits if entrant.agent.runs_user_code else None
            if reason := state.enter(name, self.identities[name], own_limits, reuse):
                names_by_reason[reason].append(name)
        for reason, names in names_by_reason.items():
            _log.info("Playing the games of %s again: %s.", ", ".join(names), reason)
        state.drop_absent_if_full(self.entrants)


class _Schedule:
    """Every pair of entrants meets, or in a mixed league every set that fills the seats."""

    def __init__(
        self,
        state: LeagueState,
        entrants: Mapping[str, Entrant],
        options: MatchOptions,
        state_file: Path | None,
    ) -> None:
        self._state = state
        self._entrants = entrants
        self._options = options
        self._state_file = state_file
        self._rules = checked_rules(state.rules)
        self._sides = state.sides
        self._conduct = {name: Conduct() for name in entrants}
        self._games_played = dict.fromkeys(entrants, 0)

    def _disqualifications(self) -> dict[str, Disqualification]:
        found = {name: self._state.entrants[name].disqualified for name in self._entrants}
        return {name: each for name, each in found.items() if each}

    def disqualified(self) -> dict[str, str]:
        return {name: each.reason for name, each in self._disqualifications().items()}

    def _still_in(self) -> list[str]:
        return [name for name in self._entrants if not self._state.entrants[name].disqualified]

    def conduct(self) -> dict[str, Conduct]:
        """Each entrant's, in the matches that count. A disqualified agent's is up to then."""
        self._count_faults(self.matches())
        out = {name: each.conduct for name, each in self._disqualifications().items()}
        return self._conduct | out

    def matches(self) -> list[MatchState]:
        """Those between the agents that are still in. New ones are added to the state."""
        state = self._state
        # With more than two sides, one agent against copies of another is not the reverse.
        is_ordered = self._sides > 2 and not state.mixed
        key_of = tuple if is_ordered else frozenset
        choose = itertools.permutations if is_ordered else itertools.combinations
        lineups = list(choose(self._still_in(), self._sides if state.mixed else 2))
        known = {key_of(match.agents): match for match in state.matches}
        numbers = itertools.count(max((match.number + 1 for match in state.matches), default=0))
        for agents in lineups:
            if key_of(agents) not in known:
                match = MatchState(agents, next(numbers), MatchResult.empty(self._rules.players))
                known[key_of(agents)] = match
                state.matches.append(match)
        return [known[key_of(agents)] for agents in lineups]

    def _games_in_a_match(self) -> int:
        """In a mixed league, enough whole deals for every two agents to share the games asked."""
        if not self._state.has_mixed_seats:
            return self._state.games
        seats = self._sides
        shared_matches = math.comb(max(len(self._still_in()), seats) - 2, seats - 2)
        return math.ceil(self._state.games / shared_matches / seats) * seats

    def _orders(self) -> Orders:
        if not self._state.has_mixed_seats:
            return head_to_head(self._rules)
        return tuple((0, *others) for others in itertools.permutations(range(1, self._sides)))

    def _in_blocks(self, states: list[MatchState]) -> list[MatchState]:
        """A few agents meet all the others before the next few, so that few processes restart."""
        index_of = {name: index for index, name in enumerate(self._entrants)}

        def blocks_then_last(state: MatchState) -> list[int]:
            *others, last = sorted(index_of[name] for name in state.agents)
            return [*(index * len(others) // _AGENTS_IN_A_BLOCK for index in others), last]

        return sorted(states, key=blocks_then_last)

    def play(self, report: Report) -> None:
        """Play the games that the state lacks. Each disqualification starts the schedule again."""
        try:
            while self._play_until_one_is_out(report):
                pass
        finally:
            self._save()

    def _save(self) -> None:
        if self._state_file:
            self._state.save(self._state_file)

    def _match_of(self, state: MatchState) -> Match:
        entrants = [self._entrants[name] for name in state.agents]
        seed = self._state.seed
        return Match(
            entrants, self._orders(), self._rules, seed, self._options, "league", state.number
        )

    def _play_until_one_is_out(self, report: Report) -> bool:
        """Return whether an agent was disqualified before the end."""
        states = self._in_blocks(self.matches())
        if not states:
            return False
        self._count_faults(states)
        games = self._games_in_a_match()
        matches = list(map(self._match_of, states))
        jobs = (
            (index, chunk)
            for index, match in enumerate(matches)
            for chunk in match.chunks(games, start=states[index].result.games)
        )
        done = sum(min(state.result.games, games) for state in states)
        next_save = time.monotonic()
        with playing(matches, jobs) as results:
            for (index, chunk), played in results:
                if not played.gave_up:
                    self._add_games(states[index], matches[index], played)
                if self._add_faults(states[index], len(chunk), played):
                    return True
                now = time.monotonic()
                if now >= next_save:
                    self._save()
                    # A large state is saved less often, so that saving takes 5% of the time.
                    next_save = now + max(_SAVE_SECONDS, 20 * (time.monotonic() - now))
                done += len(chunk)
                report(done / (games * len(states)))
        return False

    def _add_games(self, state: MatchState, match: Match, played: Played) -> None:
        state.result += match.summary(played.outcomes)
        for index, conduct in enumerate(played.conduct):
            if conduct.moves:
                state.conduct[index] = state.conduct.get(index, Conduct()) + conduct
        if self._state.has_mixed_seats:
            wins = SharedWins.of(np.array(played.outcomes["winner"]), self._sides)
            state.shared_wins = added(state.shared_wins, wins) if state.shared_wins else wins

    def _count_faults(self, states: list[MatchState]) -> None:
        """Count from the start, since faults against a disqualified agent no longer count."""
        for name in self._still_in():
            self._conduct[name] = Conduct()
            self._games_played[name] = 0
        for state in states:
            for index, conduct in state.conduct.items():
                self._conduct[state.agents[index]] += conduct
                self._games_played[state.agents[index]] += state.result.games

    def _add_faults(self, state: MatchState, games: int, played: Played) -> bool:
        """Return whether they disqualify anyone."""
        is_anyone_out = False
        for name, latest in zip(state.agents, played.conduct, strict=True):
            if latest.moves:
                self._conduct[name] += latest
                self._games_played[name] += games
            if reason := self._reason_to_disqualify(name, latest):
                _log.warning("%s is disqualified: %s", name, reason)
                entrant = self._state.entrants[name]
                entrant.disqualified = Disqualification(reason, self._conduct[name])
                is_anyone_out = True
        return is_anyone_out

    def _reason_to_disqualify(self, name: str, latest: Conduct) -> str | None:
        conduct = self._conduct[name]
        games = self._games_played[name]
        if latest.is_hopeless or conduct.slow_faults >= MOST_SLOW_FAULTS:
            return f"it timed out or died {conduct.slow_faults} times"
        if conduct.faults >= MOST_FAULTS and 2 * conduct.faults > games:
            return f"it faulted in {conduct.faults} of {games} games"
        return None
