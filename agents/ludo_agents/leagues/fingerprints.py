"""What tells that an agent has been retrained or edited, so that old games never mix with new."""

import dataclasses
import functools
import hashlib
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ludo_agents.arena.deals import deal_games, match_key
from ludo_agents.arena.entrants import Entrant, HostedEntrant, Watched
from ludo_agents.arena.faults import MOST_FAULTS, Limits
from ludo_agents.arena.match import play_match
from ludo_agents.builtin.scripted import ScriptedBot
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_env.playing.driver import play_on
from ludo_env.rules import Rules

_SAMPLE_GAMES = 96
_QUESTIONS = 400


def fingerprint(entrant: Entrant, rules: Rules, limits: Limits) -> str:
    """An agent is known by how it plays, and a user's by its source too."""
    if not entrant.is_ours:
        answers = _answers(entrant, rules, limits)
        is_repeatable = answers and answers == _answers(entrant, rules, limits)
        return digest([source_digest([entrant]), answers if is_repeatable else None])
    agent, depth = entrant.agent, None
    if isinstance(agent, SearchAgent):
        depth = agent.search.depth
        agent = SearchAgent(agent.name, Search(agent.search.leaf, 0))
    sample = play_match(agent, ScriptedBot("hard"), rules, _SAMPLE_GAMES, 0, purpose="pilot")
    return digest([depth, dataclasses.astuple(sample)])


def source_digest(entrants: Iterable[Entrant]) -> str:
    files = {Path(file) for entrant in entrants for file in _files_of(entrant)}
    return digest(sorted(file.read_bytes().hex() for file in files if file.is_file()))


def _files_of(entrant: Entrant) -> list[str]:
    if isinstance(entrant, HostedEntrant):
        return entrant.loaded.files
    return [getattr(sys.modules.get(type(entrant.agent).__module__), "__file__", None) or ""]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _answers(entrant: Entrant, rules: Rules, limits: Limits) -> list[int | None]:
    """None stands for a fault, which the league's own games will report."""
    (states, dice), answers = _questions(rules), list[int | None]()
    with entrant.playing(0, Limits("forfeit", limits.move_time)) as agent:
        assert isinstance(agent, Watched)
        while (done := len(answers)) < len(states) and agent.conduct.faults < MOST_FAULTS:
            pieces, fault = agent.answer(rules, states[done:], dice[done:])
            answers += pieces.tolist() + [None] * bool(fault)
            if agent.conduct.slow_faults:
                return answers[:-1]
    return answers


@functools.cache
def _questions(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """Decisions from all stages of some games between Hard bots."""
    games, _ = deal_games(rules, match_key(0, "pilot"), range(0, 12 * _SAMPLE_GAMES, 12))
    hard, asked = ScriptedBot("hard"), []

    def note(index: int, rows: np.ndarray, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        asked.append((states.copy(), dice.copy()))
        return hard.pieces_for(rules, states, dice)

    play_on(rules, games, [object(), hard], asker=note)  # type: ignore[list-item]
    states, dice = (np.concatenate(part, dtype=part[0].dtype) for part in zip(*asked, strict=True))
    rows = np.linspace(0, len(states) - 1, _QUESTIONS).astype(int)
    return states.take(rows), dice[rows]
