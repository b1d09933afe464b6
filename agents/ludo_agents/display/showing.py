# FORWARDER
from ludo_agents.reporting import TextTable  # noqa
from ludo_agents.reporting import Shown  # noqa
from ludo_agents.reporting import as_text  # noqa
from ludo_agents.reporting import printable  # noqa
from ludo_agents.reporting import shortened  # noqa
from ludo_agents.reporting import rules_text  # noqa
from ludo_agents.reporting import rules_line  # noqa
from ludo_agents.reporting import percent_range  # noqa
from ludo_agents.reporting import new_figure  # noqa
from ludo_agents.reporting import check_plot  # noqa
from ludo_agents.reporting import save_figure  # noqa
from ludo_agents.reporting import progress_bar  # noqa
