# FORWARDER
from ludo_env.compiled.compiler import Context, Values  # noqa
from ludo_env.compiled.compiler import Operation as Typed  # noqa
from ludo_env.compiled.records import array_at, call, on_stack  # noqa
