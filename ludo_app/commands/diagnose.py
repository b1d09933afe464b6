# FORWARDER
from ludo_app.commands.analysis import diagnose  # noqa
