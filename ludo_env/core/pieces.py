# FORWARDER
from ludo_env.core.state import Four  # noqa
from ludo_env.core.state import NOWHERE  # noqa
from ludo_env.core.state import unpacked  # noqa
from ludo_env.core.state import between  # noqa
from ludo_env.core.state import on_track  # noqa
from ludo_env.core.state import count_on  # noqa
from ludo_env.core.state import count_under  # noqa
from ludo_env.core.state import track_squares  # noqa
