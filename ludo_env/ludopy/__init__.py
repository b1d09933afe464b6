"""LUDOpy's interface on the `danish` rules: `from ludo_env import ludopy`."""

from ludo_env.ludopy import player
from ludo_env.ludopy.game import Game
from ludo_env.ludopy.player import enemy_pos_at_pos, get_enemy_at_pos

__all__ = ["Game", "enemy_pos_at_pos", "get_enemy_at_pos", "player"]
