# FORWARDER
from ludo_env.render.artwork import MIDDLE  # noqa
from ludo_env.render.artwork import PieceId  # noqa
from ludo_env.render.artwork import Spot  # noqa
from ludo_env.render.artwork import name_centre  # noqa
from ludo_env.render.artwork import spots  # noqa
from ludo_env.render.artwork import symbols  # noqa
from ludo_env.render.marks import arc  # noqa
from ludo_env.render.marks import footprints  # noqa
from ludo_env.render.marks import landings  # noqa
from ludo_env.render.marks import legs  # noqa
from ludo_env.render.marks import walk  # noqa
