# FORWARDER
from ludo_env.observations.tactical import write_tactical  # noqa
