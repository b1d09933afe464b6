# FORWARDER
from ludo_env.position import Turn  # noqa
