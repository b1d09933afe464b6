# FORWARDER
from ludo_agents.arena.evaluation import win_rates  # noqa
