# FORWARDER
from ludo_agents.builtin import BOTS  # noqa
from ludo_agents.builtin import ScriptedBot  # noqa
