"""Ludo: the game and its environments."""

from ludo_env.errors import LudoError
from ludo_env.game import Game
from ludo_env.position import Position
from ludo_env.rules import Rules

__all__ = ["Game", "LudoError", "Position", "Rules"]
