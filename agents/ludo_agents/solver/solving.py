# FORWARDER
from ludo_agents.solver.perfect import Solved  # noqa
from ludo_agents.solver.perfect import solve  # noqa
from ludo_agents.solver.perfect import sized_rules  # noqa
from ludo_agents.solver.perfect import solvable_rules  # noqa
