"""Configs from older run folders, brought up to today's format as they are read.

| `version` in run.json | Its config |
|---|---|
| 1 | Names the champion without a version, and lacks the settings that came later |
| 2 | Leaves out some settings where they are at their defaults |
| 3 | Holds every setting |

So a new setting needs a new version here, with the value that older runs trained with.
"""

import math

from ludo_agents.loading.names import versioned_name
from ludo_env.files.validation import canonical, convert
from ludo_training.config import SECTIONS, Settings

FORMAT_VERSION = 3

_CHAMPIONS = {1: "champion-v1", 2: "champion-v2"}
_DEFAULTS_OF_VERSION_2: dict[str, Settings] = {
    "ppo": {
        **{"observation": "tactical", "reward": "win", "partner": "self", "curriculum": 0.0},
        **{"snapshots": 4, "snapshot_every": 500_000, "past_selves": 0.2},
        **{"envs": 512, "rollout_steps": 32, "batch_size": 4096, "epochs": 1},
        **{"optimiser": "soap", "learning_rate": 8e-3, "gamma": 1.0, "gae_lambda": 0.75},
        **{"clip_range": 0.2, "entropy_bonus": 0.01, "lookahead": False},
        **{"policy_layers": [32, 32], "value_layers": [64, 32]},
    },
    "td": {
        **{"first_layer": 128, "second_layer": 64, "trace_decay": 0.9, "exploration": 0.02},
        **{"learning_rate": 5e-3, "batch_size": 256, "epochs": 1, "opponent": "self"},
        **{"actors": 4, "games_per_actor": 96, "rolls_per_round": 32, "optimiser": "adam"},
    },
}
_PPO_OF_VERSION_1 = {
    "batch_size": 2048,
    "learning_rate": 5e-3,
    "gae_lambda": 0.85,
    "network": "moves",
}


def upgraded(settings: Settings, version: int) -> Settings:
    """The settings, with whatever they leave open meaning what it did in that version."""
    algo = canonical(str(settings.get("algo", "ppo")))
    if version >= 3 or algo not in SECTIONS:
        return settings
    settings = _with_champion(settings, _CHAMPIONS[version])
    given = settings[algo]
    if algo == "ppo":
        given = _with_champion(given, _CHAMPIONS[version])
        given = _ppo_to_version_3(_PPO_OF_VERSION_1 | given if version == 1 else given)
    return settings | {algo: _DEFAULTS_OF_VERSION_2[algo] | given}


def _with_champion(section: Settings, champion: str) -> Settings:
    """Plain `champion` is the newest one, which was another when the run began."""

    def versioned(names: object) -> object:
        if isinstance(names, list):
            return list(map(versioned, names))
        return versioned_name(names, champion) if isinstance(names, str) else names

    agents = section.keys() & {"opponent", "opponents", "partner"}
    return section | {key: versioned(section[key]) for key in agents}


def _ppo_to_version_3(given: Settings) -> Settings:
    ppo = _DEFAULTS_OF_VERSION_2["ppo"] | given
    rollout = math.prod(convert(key, ppo[key], int) for key in ("envs", "rollout_steps"))
    is_raw = canonical(str(ppo["observation"])) in ("onehot", "board")
    network, batch_size = "track" if is_raw else "moves", 2048 if rollout % 4096 else 4096
    return {"network": network, "batch_size": batch_size} | given
