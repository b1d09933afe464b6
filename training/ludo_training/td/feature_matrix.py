"""The features of many positions as one matrix, for statistics on a network's layers."""

import numpy as np
from scipy.sparse import csr_array

from ludo_agents.models.features import MAX_ACTIVE, describe, empty_inputs
from ludo_agents.models.inputs import Inputs
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import load
from ludo_training.td.actor import Samples


@kernel
def _describe_all(
    version: int, samples: Samples, one: Inputs, every: Inputs, ends: np.ndarray
) -> None:
    for sample in range(len(samples.states)):
        count = describe(version, samples.flags[sample], load(samples.states[sample]), one)
        for index in range(count):
            every.rows[ends[sample] + index] = one.rows[index]
            every.amounts[ends[sample] + index] = one.amounts[index]
        ends[sample + 1] = ends[sample] + count


def feature_matrix(version: int, samples: Samples, feature_count: int) -> csr_array:
    """A row for each position, and a column for each feature."""
    count = len(samples.states)
    every, ends = empty_inputs(count * MAX_ACTIVE), np.zeros(count + 1, dtype=np.int32)
    _describe_all(version, samples, empty_inputs(MAX_ACTIVE), every, ends)
    entries = every.amounts[: ends[-1]], every.rows[: ends[-1]], ends
    return csr_array(entries, shape=(count, feature_count))
