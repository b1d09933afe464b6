# FORWARDER
from ludo_agents.models.features import HOUSE_RULES  # noqa
from ludo_agents.models.features import knows  # noqa
from ludo_agents.models.features import require_known  # noqa
from ludo_agents.models.features import version_for  # noqa
