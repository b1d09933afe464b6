# FORWARDER
from ludo_env.batch import Moves  # noqa
from ludo_env.position import Move  # noqa
