"""The same engine inside `jax.jit`. docs/jax.md shows how to use it."""

from ludo_env.errors import require

require("jax", "jax")

from ludo_env.jax.environment import Env, State  # noqa: E402
from ludo_env.jax.tracing import Board  # noqa: E402

__all__ = ["Board", "Env", "State", "make"]

make = Env
