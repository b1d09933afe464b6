# FORWARDER
from ludo_env.compiled.loop import LANE_COUNT  # noqa
from ludo_env.compiled.loop import ASK_WHEN_MOVES_DIFFER  # noqa
from ludo_env.compiled.loop import ASK_ALWAYS  # noqa
from ludo_env.compiled.loop import NOT_ASKED  # noqa
from ludo_env.compiled.loop import FIRST_BOT  # noqa
from ludo_env.compiled.loop import Counts  # noqa
from ludo_env.compiled.loop import LANES  # noqa
from ludo_env.compiled.loop import new_lanes  # noqa
from ludo_env.compiled.loop import counts_in  # noqa
from ludo_env.compiled.loop import view_in  # noqa
from ludo_env.compiled.loop import for_player  # noqa
from ludo_env.compiled.loop import for_every_player  # noqa
from ludo_env.compiled.loop import of_player  # noqa
from ludo_env.compiled.loop import find_moves  # noqa
from ludo_env.compiled.loop import roll  # noqa
from ludo_env.compiled.loop import roll_alone  # noqa
from ludo_env.compiled.loop import specialised  # noqa
