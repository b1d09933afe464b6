# FORWARDER
from ludo_agents.models.value_network import Weights  # noqa
from ludo_agents.models.value_network import Workspace  # noqa
from ludo_agents.models.value_network import output_of  # noqa
from ludo_agents.models.value_network import keep_positive  # noqa
from ludo_agents.models.value_network import write_chances  # noqa
from ludo_agents.models.value_network import evaluate  # noqa
from ludo_agents.models.value_network import evaluate_all  # noqa
