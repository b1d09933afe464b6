"""LUDOpy's interface on the `danish` rules: `from ludo_env import ludopy`."""

from ludo_env.ludopy import player, visualizer
from ludo_env.ludopy.game import Game
from ludo_env.ludopy.player import enemy_pos_at_pos, get_enemy_at_pos
from ludo_env.ludopy.visualizer import make_img_of_board, save_hist_video

__all__ = [
    "Game",
    "enemy_pos_at_pos",
    "get_enemy_at_pos",
    "make_img_of_board",
    "player",
    "save_hist_video",
    "visualizer",
]
