# FORWARDER
from ludo_agents.models.value_network import opponent_of  # noqa
from ludo_agents.models.value_network import weights_of  # noqa
from ludo_agents.models.value_network import ValueNetwork as Network  # noqa
