# FORWARDER
from ludo_agents.solver.perfect import with_exact_endgame  # noqa
