# FORWARDER
from ludo_agents.benchmark.tasks import DATA_FILE  # noqa
from ludo_agents.benchmark.tasks import FORMAT_VERSION  # noqa
from ludo_agents.benchmark.tasks import Result  # noqa
from ludo_agents.benchmark.tasks import read_results  # noqa
from ludo_agents.benchmark.tasks import reference  # noqa
