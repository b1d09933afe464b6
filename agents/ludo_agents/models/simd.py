# FORWARDER
from ludo_env.compiled.matrices import LAYER_MULTIPLE as LANES  # noqa
from ludo_env.compiled.matrices import add_to_rows, aligned, packed, sum_rows  # noqa
from ludo_env.compiled.matrices import positive_units as positive_lanes  # noqa
