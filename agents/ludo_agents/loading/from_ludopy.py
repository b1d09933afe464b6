# FORWARDER
from ludo_agents.loading.adapters import from_ludopy  # noqa
