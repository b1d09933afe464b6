"""The house rules that each version of the features can tell apart.

These tables never change, whatever options the game gains: they say which rules a stored network
refuses, and their order decides what a seed draws under TD's `mixed_rules`.
"""

import functools
import json

from ludo_env.errors import LudoError
from ludo_env.rules import Rules

_EITHER = (True, False)
_FIRST: dict[str, tuple[object, ...]] = {
    "entry_rolls": ((6,), (1, 6)),
    "three_sixes": ("forfeit", "send_back", "ignore"),
    "capture_bonus": _EITHER,
    "home_bonus": _EITHER,
    "unused_six_bonus": _EITHER,
    "blocks": ("wall", "passable", "shelter", "forbidden"),
    "safe_square_blocks": _EITHER,
    "exact_finish": _EITHER,
    "forced_capture": _EITHER,
}
_WITH_DANISH = _FIRST | {
    "blocks": (*_FIRST["blocks"], "repel"),
    "safe_squares": ("shared", "globes", "none"),
    "star_jumps": _EITHER,
    "bounce": _EITHER,
    "tries": (1, 3),
    "six_bonus": _EITHER,
    "pieces_out": (0, 1, 2, 3, 4),
}
HOUSE_RULES = {1: _FIRST, 2: _FIRST, 3: _WITH_DANISH}
"""By feature version, each option's values. Any other option must be at its default."""

_SIZE = ("players", "pieces", "two_colours", "teams")


@functools.cache
def _unknown_options(version: int, rules: Rules) -> str:
    """What these rules have that the version predates, as a file would set it."""
    known, defaults = HOUSE_RULES[version], Rules()
    return ", ".join(
        f"{name} = {json.dumps(value)}"
        for name, value in vars(rules).items()
        if name not in _SIZE and value not in known.get(name, (getattr(defaults, name),))
    )


def knows(version: int, rules: Rules) -> bool:
    return not _unknown_options(version, rules)


def require_known(version: int, rules: Rules, what: str, advice: str) -> None:
    if not knows(version, rules):
        raise LudoError(f"{what} predates {_unknown_options(version, rules)}: {advice}")


def version_for(rules: Rules) -> int:
    """The version for a new network: 3 is slower, and adds nothing under rules that 2 knows."""
    return 2 if knows(2, rules) else 3
