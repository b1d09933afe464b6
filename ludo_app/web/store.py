# FORWARDER
from ludo_app.web.games import SessionStore  # noqa
