# FORWARDER
from ludo_app.web.server import create_app  # noqa
