# FORWARDER
from ludo_agents.search import Replies  # noqa
from ludo_agents.search import SeatedEvaluators  # noqa
from ludo_agents.search import BestResponse  # noqa
