"""Masked PPO against named agents, itself and its snapshots."""
