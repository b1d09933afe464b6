"""`league`: agents rated against each other."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ludo_agents.arena.entrants import AgentLike, Entrant, entrant_of
from ludo_agents.arena.match import MAX_GAMES, Match
from ludo_agents.arena.referee import Limits
from ludo_agents.arena.setup import DEFAULT_GAMES, listed, plays_apart, rules_for, seed_or_fresh
from ludo_agents.builtin.champion import NEWEST
from ludo_agents.display.showing import progress_bar
from ludo_agents.hosting.hosted import HostedAgent
from ludo_agents.leagues.schedule import Schedule
from ludo_agents.leagues.standings import Standings
from ludo_agents.leagues.state import STATE_FILE, LeagueState
from ludo_agents.loading.fingerprints import fingerprint
from ludo_agents.loading.names import parse_name, versioned_name
from ludo_agents.parallel.jobs import running
from ludo_env.agent import encodable, name_of
from ludo_env.errors import LudoError
from ludo_env.files.storage import PathLike, as_path, only_writer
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
        out: A folder for the games and the results. A league that is there is carried on, with
            the games of those agents that are known not to have changed.

    Example:
        >>> standings = league(["easy", "random"], {"players": 2}, games=1000, seed=0)
        >>> list(standings.ratings)
        ['hard', 'easy', 'random']
    """
    limits, mixed = Limits(on_fault, move_time), true_or_false("mixed", mixed)
    games = whole_number("games", games, 1, MAX_GAMES)
    folder = None if out is None else as_path(out).absolute()  # An agent may change folder.
    most = MAX_MIXED_AGENTS if mixed else MAX_AGENTS
    if not 2 <= len(named := _named(agents, NEWEST)) <= most:
        raise LudoError(f"a league needs from 1 to {most - 1} agents beside {REFERENCE}")
    options = {"allow_pickle": allow_pickle, "trust_code": trust_code}
    unloadable: dict[str, str] = {}

    @contextmanager
    def disqualifying(name: str) -> Iterator[None]:
        """Under forfeit, a file that cannot play is left out, and the others play on."""
        try:
            yield
        except LudoError as error:
            kind = isinstance(given := named[name], str) and parse_name(given).kind
            if not (limits.forfeits and kind in ("file", "module", "model")):
                raise
            unloadable[name] = encodable(str(error))
            _log.warning("%s is disqualified: %s", name, unloadable[name])

    def enter(name: str) -> tuple[Entrant, str] | None:
        given, apart = named[name], plays_apart(workers, ray)
        with disqualifying(name):
            entrant = entrant_of(given, apart=apart, limits=limits, name=name, **options)
            return entrant, _fingerprint_of(given, entrant) if folder else ""
        return None

    with only_writer(folder), progress_bar("League", progress) as report:
        state = None
        if folder and (folder / STATE_FILE).is_file():
            state = LeagueState.load(folder / STATE_FILE)
            named = _named(agents, state.champion)
        with running(enter, named, workers) as results:
            entered = {name: found for name, found in results if found}
        # Under forfeit, one student's `rules` attribute must not decide or stop everyone's league.
        trusted = [each for each, _ in entered.values() if not (limits.forfeits and each.is_hosted)]
        rules, entrants = rules_for(rules, players, trusted), {}
        for name, (entrant, _) in entered.items():
            with disqualifying(name):
                entrant.agent.check_rules(rules)
                entrants[name] = entrant
        if len(entrants) < (needed := round(1 / rules.par) if mixed else 2):
            causes = "".join(f". {cause}" for cause in unloadable.values())
            raise LudoError(
                f"this league needs {needed - 1} or more agents beside {REFERENCE}{causes}"
            )
        if state is None:
            state = LeagueState(stored_form(rules), games, mixed, seed_or_fresh(seed))
        elif difference := state.difference(rules, games, mixed, seed):
            raise LudoError(f"{out} holds a league {difference}: pick another folder")
        else:
            _log.info("Carrying on from %s", out)
        for name in entrants:
            state.enter(*entered[name], limits)
        state.make_room(entrants)
        template = Match([], (), rules, state.seed, "league", 0, None, limits, workers, ray)
        schedule = Schedule(state, entrants, template, folder and folder / STATE_FILE)
        try:
            schedule.play(report)
        except KeyboardInterrupt:
            if folder:
                _log.info("Stopped. The same command carries on from %s", out)
            raise
        unloaded = {name: unloadable[name] for name in named if name in unloadable}
        standings = Standings(schedule, state, rules, REFERENCE, unloaded, folder)
        if folder:
            standings.save(folder)
        return standings


def _named(agents: Agents, champion: str) -> dict[str, AgentLike]:
    """What each name stands for, where plain `champion` is that version."""
    pairs: list[tuple[Any, Any]]
    if isinstance(agents, Mapping):
        pairs = list(agents.items())
    else:
        pairs = [(None, given) for given in listed("agents", agents)]
    named: dict[str, AgentLike] = {}
    for key, agent in pairs:
        is_name = isinstance(agent, str | os.PathLike)
        given = versioned_name(agent, champion) if is_name else agent
        name = encodable(str(key) if key is not None else given if is_name else name_of(given))
        if name in named and (is_name or given is named[name]):
            raise LudoError(f"{name} is named twice")
        copies = (f"{name} ({number})" for number in range(2, len(named) + 3))
        named[next(each for each in (name, *copies) if each not in named)] = given
    return named | {REFERENCE: named.get(REFERENCE, REFERENCE)}


def _fingerprint_of(given: AgentLike, entrant: Entrant) -> str:
    if isinstance(given, str) and isinstance(entrant.agent, HostedAgent):
        return entrant.agent.fingerprint()
    return fingerprint(given)
