# FORWARDER
from ludo_app.commands.bench import compare  # noqa
