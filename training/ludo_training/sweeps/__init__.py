"""Sweeps: a grid of training settings, each over several seeds."""
