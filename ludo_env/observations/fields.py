# FORWARDER
from ludo_env.observations.encoder import ObservationLayout, observation_layout  # noqa
