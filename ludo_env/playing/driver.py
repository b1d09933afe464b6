# FORWARDER
from ludo_env.envs.driver import Asker, Driver, Observer, deciders_of, play_on  # noqa
