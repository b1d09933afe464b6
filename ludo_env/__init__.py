"""Ludo: the game and its environments. Importing it registers them."""

import gymnasium
import pettingzoo

from ludo_env.batch import PositionBatch, observe
from ludo_env.envs.aec import LudoAECEnv as env
from ludo_env.errors import LudoError
from ludo_env.game import Game
from ludo_env.position import Position
from ludo_env.rules import Rules
from ludo_env.turn import Turn

__all__ = ["Game", "LudoError", "Position", "PositionBatch", "Rules", "Turn", "env", "observe"]

pettingzoo.register("aec", "ludo/ludo_v0", entry_point="ludo_env:env")
gymnasium.register(
    "Ludo-v0",
    # The one upward reference: that package knows the opponents' names.
    entry_point="ludo_agents.entry_points:LudoEnv",
    vector_entry_point="ludo_agents.entry_points:LudoVectorEnv",
    # The environment checks its own order of calls, and a wrapper would hide `action_masks`.
    order_enforce=False,
    disable_env_checker=True,
)
