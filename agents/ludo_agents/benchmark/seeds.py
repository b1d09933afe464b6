# FORWARDER
from ludo_agents.benchmark.summary import Curve  # noqa
from ludo_agents.benchmark.summary import Seeds  # noqa
from ludo_agents.benchmark.summary import Advantage  # noqa
