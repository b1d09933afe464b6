"""TD(lambda) self-play for the value network."""
