"""Reads the state of a league in versions 1 and 2.

They knew an agent by how it played some fixed games or positions. So its games are kept if it
still plays those in the same way, and is then known by its contents like any other.
"""

import dataclasses
import sys
from pathlib import Path
from typing import Any

import numpy as np

from ludo_agents.arena.deals import deal_games, match_key
from ludo_agents.arena.entrants import Entrant
from ludo_agents.arena.evaluation import evaluate
from ludo_agents.builtin import champion
from ludo_agents.builtin.scripted import ScriptedBot
from ludo_agents.hosting.hosted import HostedAgent
from ludo_agents.loading.fingerprints import digest
from ludo_agents.loading.names import versioned_name
from ludo_agents.search.expectimax import SearchAgent
from ludo_env.agent import AdaptedAgent, FaultError
from ludo_env.playing.driver import play_on
from ludo_env.rules import Rules

_BY_PLAY = "by play:"
_SAMPLE_GAMES = 96
_QUESTIONS = 400
_MOST_FAULTS = 20


def migrated(data: dict[str, Any], version: int) -> dict[str, Any]:
    if version == 1:
        data = _from_version_1(data)
    return _from_version_2(data) if version <= 2 else data


def _from_version_1(data: dict[str, Any]) -> dict[str, Any]:
    setup = data["setup"]
    names = [versioned_name(name, champion.FIRST) for name in setup["agents"]]
    entrants = [list(each) for each in zip(names, setup["fingerprints"], strict=True)]
    return {
        "settings": {"rules": setup["rules"], "games": setup["games"], "mixed": False},
        "seed": data["seed"],
        "champion": champion.FIRST,
        "limits": {},
        "entrants": entrants,
        "disqualified": [],
        "matches": [
            {"agents": [entrants[index] for index in pair], "number": number, "result": result}
            for number, (pair, result) in enumerate(data["matches"])
        ],
    }


def _from_version_2(data: dict[str, Any]) -> dict[str, Any]:
    """It kept the matches of every agent that a name had stood for. Only the last one's stay."""
    latest = dict([*(a for match in data["matches"] for a in match["agents"]), *data["entrants"]])
    out = {tuple(each["agent"]): each for each in data["disqualified"]}
    entrants = {
        name: {
            "fingerprint": _BY_PLAY + fingerprint,
            "limits": data["limits"],
            "disqualified": out.get((name, fingerprint)),
        }
        for name, fingerprint in latest.items()
    }
    matches = [
        match
        | {"agents": [name for name, _ in match["agents"]]}
        | {"result": match["result"] | {"repelled": 0}}
        for match in data["matches"]
        if all(latest[name] == fingerprint for name, fingerprint in match["agents"])
    ]
    return data | data["settings"] | {"entrants": entrants, "matches": matches}


def played_alike(stored_fingerprint: str, entrant: Entrant, rules: Rules) -> bool:
    """Whether an earlier version stored this fingerprint for this very agent."""
    if not stored_fingerprint.startswith(_BY_PLAY):
        return False
    if entrant.is_ours:
        agent, depth = entrant.agent, None
        if isinstance(agent, SearchAgent):
            agent, depth = agent.with_depth(0), agent.depth
        sample = evaluate(agent, "hard", rules, _SAMPLE_GAMES, 0, purpose="pilot", workers=1)
        found: list[Any] = [depth, dataclasses.astuple(sample._result)[:-1]]  # Less `repelled`.
    else:
        sources = {Path(file) for file in _sources_of(entrant)}
        code = sorted(file.read_bytes().hex() for file in sources if file.is_file())
        found = [digest(code), _answers(entrant, rules)]
    return stored_fingerprint == _BY_PLAY + digest(found)


def _sources_of(entrant: Entrant) -> list[str]:
    if isinstance(entrant.agent, HostedAgent):
        return entrant.agent.loaded.sources
    assert isinstance(entrant.agent, AdaptedAgent)
    return [getattr(sys.modules.get(type(entrant.agent.agent).__module__), "__file__", None) or ""]


def _answers(entrant: Entrant, rules: Rules) -> list[int | None]:
    """To decisions from all stages of some games between Hard bots. None stands for a fault."""
    games, _ = deal_games(rules, match_key(0, "pilot"), range(0, 12 * _SAMPLE_GAMES, 12))
    hard, asked, answers = ScriptedBot("hard"), [], list[int | None]()

    def note(index: int, rows: np.ndarray, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        asked.append((states.copy(), dice.copy()))
        return hard.choose_batch(rules, states, dice)

    play_on(rules, games, [AdaptedAgent(hard, "hard"), hard], asker=note)
    states, dice = (np.concatenate(part, dtype=part[0].dtype) for part in zip(*asked, strict=True))
    rows = np.linspace(0, len(states) - 1, _QUESTIONS).astype(int)
    with entrant.playing(0) as agent:
        while len(left := rows[len(answers) :]) and answers.count(None) < _MOST_FAULTS:
            try:
                answers += agent.choose_batch(rules, states.take(left), dice[left]).tolist()
            except FaultError as error:
                answers += error.answered or []
                if error.fault.kind in ("time_out", "dead_process"):
                    break
                answers.append(None)
    return answers
