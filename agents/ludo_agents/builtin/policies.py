# FORWARDER
from ludo_agents.builtin import POLICIES  # noqa
from ludo_agents.builtin import shipped_agent as policy  # noqa

NEWEST = {name[:-3]: name for name in POLICIES}  # noqa
NAMES = (*NEWEST, *POLICIES)  # noqa
