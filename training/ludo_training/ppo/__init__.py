"""Masked PPO against fixed opponents or the learner's own snapshots."""
