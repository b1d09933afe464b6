"""The PettingZoo, Gymnasium and self-play environments, which all step one batch of games."""
