"""Goes once its callers use `own_code`."""

from ludo_agents.parallel.own_code import pickled_with_code

__all__ = ["pickled_with_code"]
