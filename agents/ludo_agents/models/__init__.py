"""Model files, and the networks that play from them without torch."""
