"""LUDOpy's interface on the `danish` rules: `from ludo_env import ludopy`.

Beyond the three rules in docs/ludopy.md, it differs from LUDOpy 1.5.0 in these ways:

- Seat 0 can be a ghost too.
- A game ends with its first winner, so `all_players_finish` raises.
- `game.players` cannot be changed. Try moves on a copy of one, or on a new `Player()`.
- `PLAY_WITH_RULE_A` and the other constants cannot be changed.
- `get_enemy_at_pos` and `enemy_pos_at_pos` keep LUDOpy's answers about index 52.
- `visualizer` has only `make_img_of_board`, `save_hist_video` and `make_video_from_hist_file`. They
  draw our board, where the seats are red, green, yellow and blue. Videos need the extra `video`,
  and take no `fourcc`.
"""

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
