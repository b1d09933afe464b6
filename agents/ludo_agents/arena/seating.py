"""Agents at one game. `watch` and `play` share this, so a seed gives the same game in both."""

from ludo_env import Game
from ludo_env.agent import Agent, ask
from ludo_env.core.dice import NOISE, derive_key, key_from_seed


def seat_seed(seed: int | None, seat: int) -> int | None:
    """A seed for one seat's agent that tells it nothing about the dice."""
    return None if seed is None else derive_key(derive_key(key_from_seed(seed), NOISE), seat) >> 32


def play_roll(game: Game, agent: Agent) -> None:
    """Roll, and let the agent move if it can."""
    die = game.roll()
    game.play(ask(agent, game.position, die) if game.position.legal_moves(die) else None)
