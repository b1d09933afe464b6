# FORWARDER
from ludo_agents.benchmark.tasks import TaskScore  # noqa
from ludo_agents.benchmark.tasks import score  # noqa
