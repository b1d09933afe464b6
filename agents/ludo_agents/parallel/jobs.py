# FORWARDER
from ludo_agents.workers.jobs import check_stop, running  # noqa
