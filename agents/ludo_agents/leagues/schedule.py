"""A league's matches, played in order and saved as they go."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ludo_agents.arena.deals import Orders, head_to_head, match_key
from ludo_agents.arena.entrants import Entrant, place_for
from ludo_agents.arena.faults import MOST_FAULTS, Conduct
from ludo_agents.arena.match import Match, Played, Report
from ludo_agents.arena.results import MatchResult, added
from ludo_agents.leagues.ratings import SharedWins
from ludo_agents.leagues.state import Disqualification, Identity, LeagueState, MatchState
from ludo_agents.parallel.jobs import running
from ludo_env.rules import Rules, teams_of

MOST_SLOW_FAULTS = 100

_SAVE_SECONDS = 2
_log = logging.getLogger(__name__)

Job = tuple[int, range]


@dataclass(frozen=True)
class _Work:
    matches: list[Match]

    def __call__(self, job: Job) -> Played:
        return self.matches[job[0]].play(job[1])


class Schedule:
    """Every pair of entrants meets, or in a mixed league every set that fills the seats."""

    def __init__(
        self, state: LeagueState, entrants: Mapping[Identity, Entrant], rules: Rules
    ) -> None:
        self._state, self._entrants, self._rules = state, entrants, rules
        self._sides = len(set(teams_of(rules)))
        self.is_mixed = state.settings["mixed"] and self._sides > 2
        self._conduct = {identity: Conduct() for identity in entrants}
        self._games_played = dict.fromkeys(entrants, 0)

    @property
    def playing(self) -> list[Identity]:
        out = {each.agent for each in self._state.disqualified}
        return [identity for identity in self._entrants if identity not in out]

    def _games_a_match(self) -> int:
        """In a mixed league, enough whole deals for every two agents to share the games asked."""
        games, seats = self._state.settings["games"], self._sides
        if not self.is_mixed:
            return int(games)
        shared_matches = math.comb(max(len(self.playing), seats) - 2, seats - 2)
        return math.ceil(games / shared_matches / seats) * seats

    def matches(self) -> list[MatchState]:
        """Those between the agents that are still in. New ones are added to the state."""
        # With more than two sides, one agent against copies of another is not the reverse.
        is_ordered = self._sides > 2 and not self.is_mixed
        key: Callable[..., object] = tuple if is_ordered else frozenset
        known = {key(match.agents): match for match in self._state.matches}
        numbers = itertools.count(max((m.number + 1 for m in self._state.matches), default=0))
        choose = itertools.permutations if is_ordered else itertools.combinations
        lineups = list(choose(self.playing, self._sides if self.is_mixed else 2))
        for agents in (agents for agents in lineups if key(agents) not in known):
            match = MatchState(agents, next(numbers), MatchResult.empty(self._rules.players))
            known[key(agents)] = match
            self._state.matches.append(match)
        return [known[key(agents)] for agents in lineups]

    def _orders(self) -> Orders:
        if not self.is_mixed:
            return head_to_head(self._rules)
        return tuple((0, *others) for others in itertools.permutations(range(1, self._sides)))

    def play(
        self, workers: int | None, ray: str | None, save: Callable[[], None], report: Report
    ) -> None:
        """Play the games that the state lacks. Each disqualification starts the schedule again."""
        try:
            while self._play_until_one_is_out(workers, ray, save, report):
                pass
        finally:
            save()

    def _play_until_one_is_out(
        self, workers: int | None, ray: str | None, save: Callable[[], None], report: Report
    ) -> bool:
        states, games, orders = self.matches(), self._games_a_match(), self._orders()
        matches = [
            Match(
                [self._entrants[agent] for agent in state.agents],
                orders,
                self._rules,
                match_key(self._state.seed, "league", state.number),
                limits=self._state.limits,
            )
            for state in states
        ]
        self._count_again(states)
        done, due = sum(min(state.result.games, games) for state in states), time.monotonic()
        jobs: Iterator[Job] = (
            (index, chunk)
            for index, match in enumerate(matches)
            for chunk in match.chunks(games, start=states[index].result.games)
        )
        place = place_for(self._entrants.values())
        with running(_Work(matches), jobs, workers, ray, place=place) as results:
            for (index, chunk), played in results:
                if not self._add(states[index], matches[index], chunk, played):
                    return True
                if (now := time.monotonic()) >= due:
                    save()
                    due = now + max(_SAVE_SECONDS, 20 * (time.monotonic() - now))
                report((done := done + len(chunk)) / (games * len(states)))
        return False

    def _count_again(self, states: list[MatchState]) -> None:
        for agent in self.playing:
            self._conduct[agent], self._games_played[agent] = Conduct(), 0
        for state in states:
            for place, conduct in state.conduct.items():
                self._conduct[state.agents[place]] += conduct
                self._games_played[state.agents[place]] += state.result.games

    def conduct(self) -> dict[Identity, Conduct]:
        """In the matches that count, or for a disqualified agent up to then."""
        self._count_again(self.matches())
        out = {each.agent: each.conduct for each in self._state.disqualified}
        return {agent: out.get(agent, conduct) for agent, conduct in self._conduct.items()}

    def _add(self, state: MatchState, match: Match, chunk: range, played: Played) -> bool:
        """Count a chunk, and return whether everyone is still in."""
        for place, conduct in enumerate(played.conduct):
            if conduct.moves:
                self._conduct[state.agents[place]] += conduct
                self._games_played[state.agents[place]] += len(chunk)
        if played.outcomes is not None:
            state.result += match.summary(played.outcomes)
            for place, conduct in enumerate(played.conduct):
                if conduct.moves:
                    state.conduct[place] = state.conduct.get(place, Conduct()) + conduct
            if self.is_mixed:
                wins = SharedWins.of(np.array(played.outcomes["winner"]), self._sides)
                state.shared_wins = added(state.shared_wins, wins) if state.shared_wins else wins
        pairs = zip(state.agents, played.conduct, strict=True)
        return not [agent for agent, latest in pairs if self._disqualifies(agent, latest)]

    def _disqualifies(self, agent: Identity, latest: Conduct) -> bool:
        conduct, games = self._conduct[agent], self._games_played[agent]
        if latest.is_hopeless or conduct.slow_faults >= MOST_SLOW_FAULTS:
            reason = f"it timed out or died {conduct.slow_faults} times"
        elif conduct.faults >= MOST_FAULTS and 2 * conduct.faults > games:
            reason = f"it faulted in {conduct.faults} of {games} games"
        else:
            return False
        _log.warning("%s is disqualified: %s", agent.name, reason)
        self._state.disqualified.append(Disqualification(agent, reason, conduct))
        return True
