# FORWARDER
from ludo_agents.arena.evaluation import Comparison, compare  # noqa
