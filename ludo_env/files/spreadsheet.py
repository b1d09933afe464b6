# FORWARDER
from ludo_env.files.storage import Cell  # noqa
from ludo_env.files.storage import write_csv  # noqa
