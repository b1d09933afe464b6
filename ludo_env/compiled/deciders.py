# FORWARDER
from ludo_env.compiled.loop import ROLLS  # noqa
from ludo_env.compiled.loop import Bot  # noqa
from ludo_env.compiled.loop import pack_deciders  # noqa
