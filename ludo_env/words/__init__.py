"""Moves and positions in plain words."""
