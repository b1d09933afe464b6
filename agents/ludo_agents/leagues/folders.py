"""Where a league keeps its games, and how it finds those of its earlier forms."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ludo_agents.arena.entrants import Entrant
from ludo_agents.arena.faults import Limits
from ludo_agents.leagues.fingerprints import digest, source_digest
from ludo_agents.leagues.state import STATE_FILE, Identity, LeagueState
from ludo_env.errors import LudoError

_DIFFERENCES = {
    "rules": "under other rules",
    "games": "of another length",
    "mixed": "that is seated in the other way, mixed or head to head",
}


def difference(state: LeagueState, settings: dict[str, Any], seed: int | None) -> str | None:
    """Why the stored games cannot count towards a league with these settings."""
    for name, words in _DIFFERENCES.items():
        if state.settings.get(name) != settings[name]:
            return words
    return None if seed in (None, state.seed) else f"with the seed {state.seed}"


def stored_under(parent: Path) -> Iterator[tuple[Path, LeagueState]]:
    """The leagues in folders that were named for them, the latest first."""
    for path in sorted(parent.glob(f"league-*/{STATE_FILE}"), key=os.path.getmtime, reverse=True):
        with suppress(LudoError):
            yield path.parent, LeagueState.load(path)


def nearest(
    parent: Path, settings: dict[str, Any], seed: int | None, names: Callable[[str], list[str]]
) -> tuple[Path | None, LeagueState | None]:
    """The folder of this very league, or else the state that holds the most of its agents.

    `names` gives the league's entrants, given what `champion` stands for.
    """
    best, most = None, 1
    for folder, state in stored_under(parent):
        stored = {entrant.name for entrant in state.entrants}
        if difference(state, settings, seed):
            continue
        if stored == set(names(state.champion)):
            return folder, state
        if (shared := len(stored & set(names(LeagueState.champion)))) > most:
            best, most = dataclasses.replace(state, champion=LeagueState.champion), shared
    return None, best


def new_folder(parent: Path, names: list[str], state: LeagueState) -> Path:
    return parent / f"league-{digest([names, state.settings, state.seed])[:8]}"


def bring_up_to_date(
    state: LeagueState, entrants: Mapping[Identity, Entrant], limits: Limits
) -> None:
    """Keep every stored game that still holds for these entrants under these limits."""
    # Version 1 knew all the users' agents by one digest of all their source.
    own = {identity: entrant for identity, entrant in entrants.items() if not entrant.is_ours}
    earlier = source_digest(own.values())
    renamed = {Identity(identity.name, earlier): identity for identity in own}
    for match in state.matches:
        match.agents = tuple(renamed.get(agent, agent) for agent in match.agents)
    if limits != state.limits:
        for match in state.matches:
            if any(conduct.faults for conduct in match.conduct.values()):
                match.result = match.result.empty(len(match.result.games_by_seat))
                match.conduct, match.shared_wins = {}, None
        state.limits, state.disqualified = limits, []
    state.entrants = list(entrants)
