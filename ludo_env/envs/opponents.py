# FORWARDER
from ludo_env.envs.options import Opponents  # noqa
