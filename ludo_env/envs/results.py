"""What a step or a reset led to, in the forms that the interfaces hand on."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ludo_env.batch import MASK_LIST, MASKS
from ludo_env.envs.episodes import COUNTS, OUTCOME

Info = dict[str, Any]
_INFO_TYPES = {"seat": int, "illegal_action": bool, "place": int} | dict.fromkeys(COUNTS, int)
_INFO_KEYS = ("action_mask", *_INFO_TYPES)
_MARKS = [f"_{key}" for key in _INFO_KEYS]


class Step(NamedTuple):
    """For all the games. The arrays are the caller's to keep."""

    observations: np.ndarray
    masks: np.ndarray
    rewards: np.ndarray  # One column for the learner, or one for each player if it has every seat.
    terminated: np.ndarray
    truncated: np.ndarray
    final_observations: np.ndarray  # If asked for, a row for each episode that ended, in order.


@dataclass(frozen=True, slots=True)
class Outcome:
    """One game's `episodes.OUTCOME` as Python values. It is shared, so its dicts must be copied."""

    terminated: bool
    truncated: bool
    forfeited: bool
    legal: int
    seat: int
    illegal_action: bool
    counts: Info  # The COUNTS that are not 0.
    template: Info  # Copying a dict is several times quicker than building one.

    def info(self) -> Info:
        info = self.template.copy()
        info["action_mask"] = MASK_LIST[self.legal].copy()
        return info


@functools.cache
def outcome_from(stored: bytes) -> Outcome:
    """There are only a few thousand, and looking one up is quicker than making it."""
    record: Any = np.frombuffer(stored, OUTCOME).item()
    terminated, truncated, forfeited, legal, *fields = record
    template: Info = dict(zip(_INFO_KEYS, (None, *fields), strict=True))
    counts = {name: template[name] for name in COUNTS if template[name]}
    seat, illegal = template["seat"], template["illegal_action"]
    return Outcome(terminated, truncated, forfeited, legal, seat, illegal, counts, template)


def masks_of(outcomes: np.ndarray) -> np.ndarray:
    return MASKS.take(outcomes["legal"], axis=0)


def vector_info(outcomes: np.ndarray, masks: np.ndarray, rows: np.ndarray) -> Info:
    """Gymnasium puts beside each key `k` a mask `_k` of the rows that have it."""
    info = {key: outcomes[key].astype(kind) for key, kind in _INFO_TYPES.items()}
    return {"action_mask": masks, **info, **{mark: rows.copy() for mark in _MARKS}}
