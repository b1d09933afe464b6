# FORWARDER
from ludo_agents.analysis.decisions import move_chances_of  # noqa
