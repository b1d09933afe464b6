# FORWARDER
from ludo_agents.solver.table import TWO_PIECES  # noqa
from ludo_agents.solver.table import has_solved_endgame  # noqa
from ludo_agents.solver.table import endgame_of  # noqa
from ludo_agents.solver.table import is_solvable  # noqa
from ludo_agents.solver.table import require_solvable  # noqa
from ludo_agents.solver.table import in_endgame  # noqa
from ludo_agents.solver.table import Solution  # noqa
