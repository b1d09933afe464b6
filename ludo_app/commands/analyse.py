# FORWARDER
from ludo_app.commands.analysis import analyse  # noqa
