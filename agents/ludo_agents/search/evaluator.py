# FORWARDER
from ludo_agents.search import FACES  # noqa
from ludo_agents.search import Evaluator  # noqa
from ludo_agents.search import CompiledEvaluator  # noqa
from ludo_agents.search import every_roll  # noqa
from ludo_agents.search import move_chances  # noqa
