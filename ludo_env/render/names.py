# FORWARDER
from ludo_env.render.commentary import short_names  # noqa
from ludo_env.render.commentary import without_folders  # noqa
