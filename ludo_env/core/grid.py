# FORWARDER
from ludo_env.core.board import Point  # noqa
from ludo_env.core.board import SIDE  # noqa
from ludo_env.core.board import turned  # noqa
from ludo_env.core.board import TRACK_CENTRES as TRACK  # noqa
from ludo_env.core.board import yard_centre  # noqa
from ludo_env.core.board import centre_of  # noqa
