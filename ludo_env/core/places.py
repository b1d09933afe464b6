# FORWARDER
from ludo_env.core.rewards import place_of  # noqa
