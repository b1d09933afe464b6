# FORWARDER
from ludo_agents.search import MAX_DEPTH  # noqa
from ludo_agents.search import checked_depth  # noqa
from ludo_agents.search import Search  # noqa
from ludo_agents.search import LookaheadAgent  # noqa
from ludo_agents.search import SearchAgent  # noqa
