# FORWARDER
from ludo_agents.workers.hosted import HostedAgent  # noqa
