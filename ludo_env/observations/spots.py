# FORWARDER
from ludo_env.observations.tactical import ONE  # noqa
from ludo_env.observations.tactical import SPOT_SIZE  # noqa
from ludo_env.observations.tactical import SPOT_FIELDS  # noqa
from ludo_env.observations.tactical import Danger  # noqa
from ludo_env.observations.tactical import danger_at  # noqa
from ludo_env.observations.tactical import worth  # noqa
from ludo_env.observations.tactical import stakes  # noqa
from ludo_env.observations.tactical import mates_at  # noqa
from ludo_env.observations.tactical import write_spot  # noqa
