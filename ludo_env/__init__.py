"""Ludo: the game and its environments. Importing it registers them."""

import gymnasium
import pettingzoo

from ludo_env.agent import Agent
from ludo_env.batch import Moves, PositionBatch, observe
from ludo_env.envs.custom import Transition
from ludo_env.envs.multi_agent import LudoAECEnv as env
from ludo_env.envs.multi_agent import LudoParallelEnv as parallel_env
from ludo_env.envs.self_play import SelfPlayEnv, SelfPlayStep
from ludo_env.errors import LudoError
from ludo_env.game import Forfeit, Game
from ludo_env.observations.encoder import ObservationLayout, observation_layout
from ludo_env.position import Move, Position, Turn
from ludo_env.rules import Rules

__version__ = "0.4.0"
__all__ = [
    "Agent",
    "Forfeit",
    "Game",
    "LudoError",
    "Move",
    "Moves",
    "ObservationLayout",
    "Position",
    "PositionBatch",
    "Rules",
    "SelfPlayEnv",
    "SelfPlayStep",
    "Transition",
    "Turn",
    "__version__",
    "env",
    "observation_layout",
    "observe",
    "parallel_env",
    "self_play_env",
]

self_play_env = SelfPlayEnv
"""Makes a `SelfPlayEnv`: many games in which the caller plays every seat."""


def _position_svg(position: Position) -> str:
    """The board, as notebooks show it."""
    from ludo_env.render.svg import position_svg  # Late, so that importing ludo_env stays quick.

    return position_svg(position)


# Set here, because the renderer is built on Position and so Position cannot import it.
Position._repr_svg_ = _position_svg  # type: ignore[attr-defined]

pettingzoo.register("aec", "ludo/ludo_v0", entry_point="ludo_env:env")
pettingzoo.register("parallel", "ludo/ludo_v0", entry_point="ludo_env:parallel_env")
gymnasium.register(
    "Ludo-v0",
    entry_point="ludo_agents.entry_points:LudoEnv",
    vector_entry_point="ludo_agents.entry_points:LudoVectorEnv",
    # The environment checks its own order of calls, and a wrapper would hide `action_masks`.
    order_enforce=False,
    disable_env_checker=True,
)
