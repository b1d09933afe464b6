"""`league`: agents rated against each other."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ludo_agents.arena.entrants import AgentLike, Entrant, entrant_of, place_for
from ludo_agents.arena.faults import Limits
from ludo_agents.arena.match import MAX_GAMES
from ludo_agents.arena.setup import DEFAULT_GAMES, plays_apart, rules_for, seed_or_fresh
from ludo_agents.builtin.champion import NEWEST
from ludo_agents.display.showing import progress_bar
from ludo_agents.leagues import folders
from ludo_agents.leagues.fingerprints import fingerprint
from ludo_agents.leagues.schedule import Schedule
from ludo_agents.leagues.standings import Standings
from ludo_agents.leagues.state import STATE_FILE, Identity, LeagueState
from ludo_agents.loading.names import parse_name, versioned_name
from ludo_agents.parallel.jobs import running
from ludo_env.agent import name_of
from ludo_env.errors import AgentError, LudoError, brief
from ludo_env.files.storage import PathLike, only_writer
from ludo_env.files.validation import true_or_false, whole_number
from ludo_env.rules import RulesLike, stored_form

MAX_AGENTS = 64
MAX_MIXED_AGENTS = 33  # Every set of four plays, and this many make 40,920 of those.
REFERENCE = "hard"

Agents = Sequence[AgentLike] | Mapping[str, AgentLike]

_log = logging.getLogger(__name__)


def league(
    agents: Agents,
    rules: RulesLike = None,
    games: int = DEFAULT_GAMES,
    seed: int | None = None,
    *,
    players: int | None = None,
    mixed: bool = False,
    on_fault: str = "stop",
    move_time: float | None = None,
    out: PathLike | None = None,
    under: PathLike | None = None,
    workers: int | None = None,
    ray: str | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> Standings:
    """Rate agents on the Elo scale, as `ludo league` does. Hard joins as the reference, at 0.

    Args:
        agents: A list of agents or of names that `load` takes, or a dict from names to those.
        rules: As for `evaluate`, as are the options that are not described here.
        games: For each match. If `mixed`, the least that every two agents play together.
        seed: Fixes the games. Without it, one is drawn, or a stored league keeps its own.
        mixed: Put another agent in each seat, and not one agent against copies of another.
        on_fault: `"stop"` raises at an agent's first fault. With `"forfeit"` it loses that game.
        move_time: The seconds that a user's agent has for a move. Objects are then copied to
            other processes, where they can be stopped.
        out: A folder for the games and the results. A league that is there is carried on: its
            games are kept, also when entrants have come, gone or changed.
        under: In place of `out`, a folder in which this league's own folder is found or made.

    Example:
        >>> standings = league(["easy", "random"], {"players": 2}, games=1000, seed=0)
        >>> list(standings.ratings)
        ['hard', 'easy', 'random']
    """
    limits, apart = Limits(on_fault, move_time), plays_apart(workers, ray)
    options = {"allow_pickle": allow_pickle, "trust_code": trust_code}

    def enter(name: str, given: AgentLike) -> Entrant:
        return entrant_of(given, apart=apart, limits=limits, name=name, **options)

    roster = _Roster(agents, enter, limits, MAX_MIXED_AGENTS if mixed else MAX_AGENTS)
    games = whole_number("games", games, 1, MAX_GAMES)
    rules = rules_for(rules, players, roster.entrants(NEWEST, workers).values())
    settings = {"rules": stored_form(rules), "games": games, "mixed": true_or_false("mixed", mixed)}
    folder, state = _find(out, under, settings, seed, roster)
    entrants = roster.entrants(state.champion, workers)
    if len(entrants) < (needed := round(1 / rules.par) if mixed else 2):
        causes = "".join(f". {cause}" for cause in roster.unloadable.values())
        raise LudoError(f"this league needs {needed - 1} or more agents beside {REFERENCE}{causes}")

    def identify(name: str) -> Identity:
        return Identity(name, fingerprint(entrants[name], rules, limits) if folder else "")

    def save() -> None:
        if folder:
            state.save(folder / STATE_FILE)

    with only_writer(folder), progress_bar("League", progress) as report:
        with running(identify, entrants, workers, place=place_for(entrants.values())) as found:
            by_identity = {identity: entrants[name] for name, identity in found}
        folders.bring_up_to_date(state, by_identity, limits)
        schedule = Schedule(state, by_identity, rules)
        try:
            schedule.play(workers, ray, save, report)
        except KeyboardInterrupt:
            if folder:
                _log.info("Stopped. The same command carries on from %s", folder)
            raise
        standings = Standings(schedule, state, rules, REFERENCE, roster.unloadable, folder)
        if folder:
            standings.save(folder)
        return standings


class _Roster:
    """The entrants, each of which is loaded once."""

    def __init__(
        self, agents: Agents, enter: Callable[[str, AgentLike], Entrant], limits: Limits, most: int
    ) -> None:
        if isinstance(agents, str) or not isinstance(agents, Sequence | Mapping):
            raise LudoError(f"agents must be a list, or a dict of names, not {brief(agents)}")
        self._agents, self._enter, self._limits = agents, enter, limits
        self._entrants: dict[tuple[str, object], Entrant | None] = {}
        self.unloadable: dict[str, str] = {}
        if not 2 <= len(self.named(NEWEST)) <= most:
            raise LudoError(f"a league needs from 1 to {most - 1} agents beside {REFERENCE}")

    def named(self, champion: str) -> dict[str, AgentLike]:
        """What each name stands for, where plain `champion` is that version."""
        agents, named = self._agents, dict[str, AgentLike]()
        for key in agents:
            given: Any = agents[key] if isinstance(agents, Mapping) else key  # type: ignore[index]
            if is_name := isinstance(given, str | os.PathLike):
                given = versioned_name(given, champion)
            name = str(key) if isinstance(agents, Mapping) else given if is_name else name_of(given)
            if name in named and (is_name or given is named[name]):
                raise LudoError(f"{name} is named twice")
            copies = (f"{name} ({number})" for number in range(2, len(named) + 3))
            named[next(each for each in (name, *copies) if each not in named)] = given
        return named | {REFERENCE: named.get(REFERENCE, REFERENCE)}

    def entrants(self, champion: str, workers: int | None) -> dict[str, Entrant]:
        named = self.named(champion)
        keys = {
            name: (name, given if isinstance(given, str) else None) for name, given in named.items()
        }
        new = [name for name in named if keys[name] not in self._entrants]
        with running(lambda name: self._load(name, named[name]), new, workers) as loaded:
            self._entrants |= {keys[name]: entrant for name, entrant in loaded}
        return {name: found for name in named if (found := self._entrants[keys[name]])}

    def _load(self, name: str, given: AgentLike) -> Entrant | None:
        try:
            return self._enter(name, given)
        except AgentError as error:
            if not (self._limits.forfeits and isinstance(given, str) and parse_name(given).is_code):
                raise
            _log.warning("%s is disqualified: %s", name, error)
            self.unloadable[name] = str(error)
            return None


def _find(
    out: PathLike | None,
    under: PathLike | None,
    settings: dict[str, Any],
    seed: int | None,
    roster: _Roster,
) -> tuple[Path | None, LeagueState]:
    def names(champion: str) -> list[str]:
        return [name for name in roster.named(champion) if name not in roster.unloadable]

    folder, state, fresh = None, None, LeagueState(settings, seed_or_fresh(seed))
    if out is not None:
        folder = Path(out).expanduser()
        state = LeagueState.load(folder / STATE_FILE) if (folder / STATE_FILE).is_file() else None
        if state and (difference := folders.difference(state, settings, seed)):
            raise LudoError(f"{folder} holds a league {difference}: pick another folder")
    elif under is not None:
        folder, state = folders.nearest(Path(under).expanduser(), settings, seed, names)
    if folder and state:
        _log.info("Carrying on from %s", folder)
    if under is not None and folder is None:
        folder = folders.new_folder(Path(under).expanduser(), names(NEWEST), state or fresh)
    return folder, state or fresh
