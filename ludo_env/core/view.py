# FORWARDER
from ludo_env.core.engine import View  # noqa
from ludo_env.core.engine import protected_squares  # noqa
from ludo_env.core.engine import block_squares  # noqa
from ludo_env.core.engine import own_squares  # noqa
from ludo_env.core.engine import survey  # noqa
from ludo_env.core.engine import pieces_on  # noqa
from ludo_env.core.engine import first_piece_on  # noqa
