"""The classes that `gymnasium.make` and `make_vec` build.

A stored environment spec, as in a Minari data set, names them by this module, so it must not move.
"""

from ludo_env.envs.single_agent import LudoEnv, LudoVectorEnv

__all__ = ["LudoEnv", "LudoVectorEnv"]
