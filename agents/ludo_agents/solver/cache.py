# FORWARDER
from ludo_agents.solver.perfect import table_path  # noqa
from ludo_agents.solver.perfect import is_cached  # noqa
from ludo_agents.solver.perfect import cached_solution  # noqa
from ludo_agents.solver.perfect import solution_for  # noqa
