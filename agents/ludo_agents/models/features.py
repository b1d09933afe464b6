"""Every version of the value network's input features, and the rules that each can tell apart.

A model names the version that it was trained on. A best response, which is a network trained
against a scripted bot, has every feature twice: once for the bot's colours and once for its own.
So it can tell who will play as the bot does.
"""

import functools
import json

import numpy as np

from ludo_agents.models import features_v1, features_v2, features_v3
from ludo_agents.models.inputs import Inputs
from ludo_env.core.arithmetic import inline, subroutine
from ludo_env.core.board import COLOUR_COUNT
from ludo_env.core.flags import team_of_colour
from ludo_env.core.state import State
from ludo_env.errors import LudoError
from ludo_env.rules import Rules

_VERSIONS = {1: features_v1, 2: features_v2, 3: features_v3}
MAX_ACTIVE: int = max(version.MAX_ACTIVE for version in _VERSIONS.values())
NOTES_SHAPE = (COLOUR_COUNT, features_v2.NOTES)

_COUNTS = np.array([0, *(version.FEATURE_COUNT for version in _VERSIONS.values())])
# `[version, row]`: the colour that a feature describes, counted in turns from the mover.
# A feature that describes no colour counts as the mover's.
_BANDS = np.zeros((len(_COUNTS), _COUNTS.max()), dtype=np.uint8)
for _number, _version in _VERSIONS.items():
    _BANDS[_number, : len(_version.BAND_OF_ROW)] = _version.BAND_OF_ROW

_RESPONDER_SHIFT = 56  # Above the rules' own bits, `flags` has one for each responding colour.


def feature_count(version: int) -> int:
    if version not in _VERSIONS:
        raise LudoError(
            f"the model has feature version {version}, but this ludo-env computes versions 1 to "
            f"{max(_VERSIONS)}: upgrade ludo-env"
        )
    return int(_COUNTS[version])


def empty_inputs(size: int) -> Inputs:
    notes = np.empty(NOTES_SHAPE, dtype=np.int64)
    return Inputs(np.empty(size, dtype=np.int32), np.empty(size, dtype=np.float32), notes)


@inline
def responder_flags(flags: int, team: int) -> int:
    """The bits to add to `flags` when this team is the best response, and the rest are bots."""
    colours = 0
    for colour in range(COLOUR_COUNT):
        colours |= (team_of_colour(flags, colour) == team) << colour
    return colours << _RESPONDER_SHIFT


@inline
def is_bot(flags: int, colour: int) -> bool:
    responders = flags >> _RESPONDER_SHIFT
    return responders != 0 and responders >> colour & 1 == 0


@subroutine
def describe(version: int, flags: int, state: State, inputs: Inputs) -> int:
    """Write the position's features, and return how many there are."""
    if version == 1:
        count = features_v1.describe(flags, state, inputs, 0)
    else:
        count = features_v2.describe(flags, state, inputs, 0)
    if version == 3:
        count = features_v3.add_to_version_2(flags, state, inputs, count)
    responders = flags >> _RESPONDER_SHIFT
    if responders:
        by_band = (responders | responders << COLOUR_COUNT) >> state.colour
        for index in range(count):
            band = _BANDS[np.uint64(version), np.uint64(inputs.rows[index])]
            inputs.rows[index] += _COUNTS[np.uint64(version)] * (by_band >> band & 1)
    return count


# These tables never change, whatever options the game gains: they say which rules a stored network
# refuses, and their order decides what a seed draws under TD's `mixed_rules`.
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
    known = HOUSE_RULES[version]
    defaults = Rules()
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
