"""Every version of the value network's inputs. A model names the one that it was trained on."""

import numpy as np

from ludo_agents.models import features_v1, features_v2
from ludo_agents.models.features_v1 import COLOUR_COUNT, Inputs
from ludo_env.compiled.jit import subroutine
from ludo_env.core.state import State
from ludo_env.errors import LudoError

FEATURE_COUNTS = {1: features_v1.FEATURE_COUNT, 2: features_v2.FEATURE_COUNT}
NEWEST_FEATURES = max(FEATURE_COUNTS)
MAX_ACTIVE = max(features_v1.MAX_ACTIVE, features_v2.MAX_ACTIVE)


def feature_count(version: int) -> int:
    if version not in FEATURE_COUNTS:
        raise LudoError(
            f"the model has feature version {version}, but this ludo-env computes versions 1 to "
            f"{NEWEST_FEATURES}: upgrade ludo-env"
        )
    return FEATURE_COUNTS[version]


def empty_inputs(room: int) -> Inputs:
    notes = np.empty((COLOUR_COUNT, features_v2.NOTES), dtype=np.int64)
    return Inputs(np.empty(room, dtype=np.int32), np.empty(room, dtype=np.float32), notes)


@subroutine
def describe(version: int, flags: int, state: State, inputs: Inputs, count: int) -> int:
    """Write the position's features from index `count` on, and return where they end."""
    if version == 1:
        return features_v1.describe(flags, state, inputs, count)
    return features_v2.describe(flags, state, inputs, count)
