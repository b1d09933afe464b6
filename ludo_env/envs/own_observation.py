# FORWARDER
from ludo_env.envs.custom import ObservationFunction, OwnEncoder, encoder_of  # noqa
