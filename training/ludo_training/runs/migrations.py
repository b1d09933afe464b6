"""Older run folders, brought up to today's format as they are read. No other file knows them.

| `version` in run.json | What differs from the next |
|---|---|
| 1 | The config names the champion without a version, and lacks the settings that came later |
| 2 | The config leaves out some settings where they are at their defaults |
| 3 | The key of a user's file also covers the modules that it imports and the files that it names |
| 4 | Today's |

A new default, or a new champion, needs a new version here, with what older runs trained with.
"""

import math
from typing import Any

from ludo_agents.loading.names import parse_name, versioned_name
from ludo_env.files.reading import is_import_path
from ludo_env.files.validation import canonical, check_version, convert
from ludo_training.config import ALGORITHMS, Settings, rules_in

FORMAT_VERSION = 4

_CHAMPIONS = {1: "champion-v1", 2: "champion-v2", 3: "champion-v3"}

_TD_UP_TO_VERSION_3 = {
    "first_layer": 128,
    "second_layer": 64,
    "trace_decay": 0.9,
    "exploration": 0.02,
    "optimiser": "adam",
    "learning_rate": 5e-3,
    "batch_size": 256,
    "epochs": 1,
    "actors": 4,
    "games_per_actor": 96,
    "rolls_per_round": 32,
}
_PPO_OF_VERSION_3 = {
    "reward": "win",
    "partner": "self",
    "curriculum": 0.0,
    "snapshots": 4,
    "snapshot_every": 500_000,
    "past_selves": 0.2,
    "envs": 512,
    "rollout_steps": 16,
    "batch_size": 2048,
    "epochs": 1,
    "optimiser": "soap",
    "learning_rate": 8e-3,
    "gamma": 1.0,
    "gae_lambda": 0.75,
    "clip_range": 0.2,
    "entropy_bonus": 0.01,
    "policy_layers": [32, 32],
    "value_layers": [64, 32],
}
_PPO_OF_VERSION_2 = _PPO_OF_VERSION_3 | {"rollout_steps": 32, "lookahead": False}
_PPO_OF_VERSION_1 = _PPO_OF_VERSION_2 | {
    "learning_rate": 5e-3,
    "gae_lambda": 0.85,
    "network": "moves",
}
_PPO_DEFAULTS = {1: _PPO_OF_VERSION_1, 2: _PPO_OF_VERSION_2, 3: _PPO_OF_VERSION_3}


def migrated_description(data: dict[str, Any]) -> dict[str, Any]:
    """What run.json holds, in today's format."""
    version = check_version(data, FORMAT_VERSION, required=True)
    if version == FORMAT_VERSION:
        return data
    data = dict(data)
    keys = data.pop("contents", {})
    return data | {
        "version": FORMAT_VERSION,
        "began_in": version,
        "keys": keys,
        "keys_cover_imports": True,
    }


def with_defaults_of(version: int, settings: Settings) -> Settings:
    """Merged settings, in which whatever is left open means what it meant in that version."""
    algo = canonical(str(settings.get("algo", "ppo")))
    if version == FORMAT_VERSION or algo not in ALGORITHMS:
        return settings
    settings = _with_champion(settings, _CHAMPIONS[version])
    if algo == "td":
        given = settings.get("td", {})
        opponent = {"opponent": "self"} if version < 3 else {}
        return settings | {"td": _TD_UP_TO_VERSION_3 | opponent | given}

    given = _with_champion(settings.get("ppo", {}), _CHAMPIONS[version])
    ppo = _PPO_DEFAULTS[version] | given
    if version == 2 and "batch_size" not in given:
        rollout = math.prod(convert(key, ppo[key], int) for key in ("envs", "rollout_steps"))
        ppo["batch_size"] = 2048 if rollout % 4096 else 4096
    if "lookahead" not in ppo:
        ppo["lookahead"] = _had_lookahead(settings, ppo) and _can_keep_lookahead(settings, ppo)
    return settings | {"ppo": ppo}


def migrated_config(version: int, settings: Settings) -> Settings:
    """A run's stored settings, in today's format."""
    settings = with_defaults_of(version, settings)
    ppo = settings.get("ppo", {})
    if version < FORMAT_VERSION and ppo.get("lookahead") and not _can_keep_lookahead(settings, ppo):
        return settings | {"ppo": ppo | {"lookahead": False}}
    return settings


def _with_champion(section: Settings, champion: str) -> Settings:
    """Plain `champion` and `exploiter` are the newest, which were others when the run began."""

    def versioned(given: object) -> object:
        if isinstance(given, list):
            return [versioned(each) for each in given]
        if isinstance(given, str) and parse_name(given).source in ("champion", "exploiter"):
            return versioned_name(given, champion)
        return given

    agents = section.keys() & {"opponent", "opponents", "partner"}
    return section | {key: versioned(section[key]) for key in agents}


def _had_lookahead(settings: Settings, ppo: Settings) -> bool:
    """Whether version 3 turned it on."""
    parts = ppo.get("observation"), ppo.get("network")
    return (
        canonical(str(ppo["reward"])) in ("win", "place")
        and not any(callable(part) or is_import_path(part) for part in parts)
        and len(rules_in(settings).colours) == 2
        and "init_from" not in settings
    )


def _can_keep_lookahead(settings: Settings, ppo: Settings) -> bool:
    """Lookahead once used PPO's own critic. Today's knows only the probability of winning."""
    is_winning = canonical(str(ppo["reward"])) == "win" or rules_in(settings).par == 0.5
    return is_winning and convert("gamma", ppo["gamma"], float) == 1
