"""Many positions at once."""

import numpy as np

from ludo_env.files.validation import choose_name, whole_number
from ludo_env.observations.encoder import OBSERVATIONS, encoder_for
from ludo_env.position import Position, to_states


def observe(position: Position, die: int, observation: str = "tactical") -> np.ndarray:
    """What the environments show the player to move, for an agent that wraps a trained network."""
    dice = np.array([whole_number("a die", die, 1, 6)])
    encoder = encoder_for(choose_name("observation", observation, OBSERVATIONS), position.rules)
    return encoder.for_movers(to_states([position]), dice * (position.winner is None))[0]
