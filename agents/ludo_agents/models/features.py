"""Every version of the value network's inputs. A model names the one that it was trained on.

A best response, which is a network fitted to a scripted bot, has every row twice: once for the
bot's colours and once for its own. So it can tell who will play as the bot does.
"""

import numpy as np

from ludo_agents.models import features_v1, features_v2, features_v3
from ludo_agents.models.inputs import Inputs
from ludo_env.core.arithmetic import inline, subroutine
from ludo_env.core.board import COLOUR_COUNT
from ludo_env.core.flags import team_of_colour
from ludo_env.core.state import State
from ludo_env.errors import LudoError

_VERSIONS = {1: features_v1, 2: features_v2, 3: features_v3}
MAX_ACTIVE: int = max(version.MAX_ACTIVE for version in _VERSIONS.values())
NOTES_SHAPE = (COLOUR_COUNT, features_v2.NOTES)

_COUNTS = np.array([0, *(version.FEATURE_COUNT for version in _VERSIONS.values())])
# `[version, row]`: whose row it is, in turns from the mover. Those of no colour are the mover's.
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


def empty_inputs(room: int) -> Inputs:
    notes = np.empty(NOTES_SHAPE, dtype=np.int64)
    return Inputs(np.empty(room, dtype=np.int32), np.empty(room, dtype=np.float32), notes)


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
