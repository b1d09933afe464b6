"""A league's matches, played in order and saved as they go."""

import dataclasses
import itertools
import logging
import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from ludo_agents.arena.deals import Orders, head_to_head
from ludo_agents.arena.entrants import Entrant
from ludo_agents.arena.match import Match, Played, Report, playing
from ludo_agents.arena.referee import MOST_FAULTS, Conduct
from ludo_agents.arena.results import MatchResult, added
from ludo_agents.leagues.ratings import SharedWins
from ludo_agents.leagues.state import Disqualification, LeagueState, MatchState
from ludo_env.rules import teams_of

MOST_SLOW_FAULTS = 100

_SAVE_SECONDS = 2
_AGENTS_IN_A_BLOCK = 6  # Fewer than `hosted.MOST_IDLE_HOSTS`.
_log = logging.getLogger(__name__)


class Schedule:
    """Every pair of entrants meets, or in a mixed league every set that fills the seats.

    `template` has all that the matches share. The state is kept in `file`, if there is one.
    """

    def __init__(
        self,
        state: LeagueState,
        entrants: Mapping[str, Entrant],
        template: Match,
        file: Path | None,
    ) -> None:
        self._state, self._entrants, self._file = state, entrants, file
        self._template, self._rules = template, template.rules
        self._sides = len(set(teams_of(self._rules)))
        self.is_mixed = state.mixed and self._sides > 2
        self._conduct = {name: Conduct() for name in entrants}
        self._games_played = dict.fromkeys(entrants, 0)
        for entrant in entrants.values() if file else ():
            entrant.note_files()

    @property
    def disqualified(self) -> dict[str, Disqualification]:
        found = ((name, self._state.entrants[name].disqualified) for name in self._entrants)
        return {name: why for name, why in found if why}

    @property
    def playing(self) -> list[str]:
        return [name for name in self._entrants if name not in self.disqualified]

    def _games_a_match(self) -> int:
        """In a mixed league, enough whole deals for every two agents to share the games asked."""
        games, seats = self._state.games, self._sides
        if not self.is_mixed:
            return games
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

    def play(self, report: Report) -> None:
        """Play the games that the state lacks. Each disqualification starts the schedule again."""
        try:
            while self._play_until_one_is_out(report):
                pass
        finally:
            self._save()

    def _save(self) -> None:
        if self._file:
            for name, entrant in self._entrants.items():
                if entrant.files_read:
                    self._state.entrants[name].note_files(entrant.files_read.copy())
            self._state.save(self._file)

    def _in_blocks(self, states: list[MatchState]) -> list[MatchState]:
        """A few agents meet all the others before the next few, so that few processes restart."""
        place = {name: number for number, name in enumerate(self._entrants)}

        def key(state: MatchState) -> list[int]:
            *firsts, last = sorted(place[name] for name in state.agents)
            return [*(first * len(firsts) // _AGENTS_IN_A_BLOCK for first in firsts), last]

        return sorted(states, key=key)

    def _play_until_one_is_out(self, report: Report) -> bool:
        states, games = self._in_blocks(self.matches()), self._games_a_match()
        if not states:
            return False
        template = dataclasses.replace(self._template, orders=self._orders())
        matches = [
            dataclasses.replace(
                template, entrants=[self._entrants[n] for n in state.agents], number=state.number
            )
            for state in states
        ]
        self._count_again(states)
        done, due = sum(min(state.result.games, games) for state in states), time.monotonic()
        jobs = (
            (index, chunk)
            for index, match in enumerate(matches)
            for chunk in match.chunks(games, start=states[index].result.games)
        )
        with playing(matches, jobs) as results:
            for (index, chunk), played in results:
                if not self._add(states[index], matches[index], chunk, played):
                    return True
                if (now := time.monotonic()) >= due:
                    self._save()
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

    def conduct(self) -> dict[str, Conduct]:
        """In the matches that count, or for a disqualified agent up to then."""
        self._count_again(self.matches())
        out = {name: each.conduct for name, each in self.disqualified.items()}
        return {agent: out.get(agent, conduct) for agent, conduct in self._conduct.items()}

    def _add(self, state: MatchState, match: Match, chunk: range, played: Played) -> bool:
        """Count a chunk, and return whether everyone is still in."""
        for place, conduct in enumerate(played.conduct):
            if conduct.moves:
                self._conduct[state.agents[place]] += conduct
                self._games_played[state.agents[place]] += len(chunk)
        if not played.gave_up:
            state.result += match.summary(played.outcomes)
            for place, conduct in enumerate(played.conduct):
                if conduct.moves:
                    state.conduct[place] = state.conduct.get(place, Conduct()) + conduct
            if self.is_mixed:
                wins = SharedWins.of(np.array(played.outcomes["winner"]), self._sides)
                state.shared_wins = added(state.shared_wins, wins) if state.shared_wins else wins
        pairs = zip(state.agents, played.conduct, strict=True)
        return not [agent for agent, latest in pairs if self._disqualifies(agent, latest)]

    def _disqualifies(self, agent: str, latest: Conduct) -> bool:
        conduct, games = self._conduct[agent], self._games_played[agent]
        if latest.is_hopeless or conduct.slow_faults >= MOST_SLOW_FAULTS:
            reason = f"it timed out or died {conduct.slow_faults} times"
        elif conduct.faults >= MOST_FAULTS and 2 * conduct.faults > games:
            reason = f"it faulted in {conduct.faults} of {games} games"
        else:
            return False
        _log.warning("%s is disqualified: %s", agent, reason)
        self._state.entrants[agent].disqualified = Disqualification(reason, conduct)
        return True
