# FORWARDER
from ludo_agents.solver.table import VERSION  # noqa
from ludo_agents.solver.table import CERTAIN  # noqa
from ludo_agents.solver.table import FINISHED  # noqa
from ludo_agents.solver.table import Sides  # noqa
from ludo_agents.solver.table import sides_of  # noqa
from ludo_agents.solver.table import run_count  # noqa
from ludo_agents.solver.table import state_count  # noqa
from ludo_agents.solver.table import states_at  # noqa
from ludo_agents.solver.table import require_numbered  # noqa
from ludo_agents.solver.table import side_of  # noqa
from ludo_agents.solver.table import entry_of  # noqa
