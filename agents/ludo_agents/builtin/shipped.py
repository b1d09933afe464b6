# FORWARDER
from ludo_agents.builtin import shipped_path  # noqa
from ludo_agents.builtin import shipped_network  # noqa
