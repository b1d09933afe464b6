# FORWARDER
from ludo_env.compiled.positions import DISTINCT_MOVE, find_legal, list_moves  # noqa
