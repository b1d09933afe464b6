# FORWARDER
from ludo_agents.builtin import CHAMPIONS as VERSIONS  # noqa
from ludo_agents.builtin import FIRST_CHAMPION as FIRST  # noqa
from ludo_agents.builtin import NEWEST_CHAMPION as NEWEST  # noqa
from ludo_agents.builtin import ShippedNetworks  # noqa
from ludo_agents.builtin import weights_path  # noqa
from ludo_agents.builtin import shipped_agent as champion  # noqa

NAMES = ("champion", *VERSIONS)  # noqa
