# FORWARDER
from ludo_app.web.server import listen, serving  # noqa
