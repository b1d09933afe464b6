# FORWARDER
from ludo_app.commands.analysis import score  # noqa
