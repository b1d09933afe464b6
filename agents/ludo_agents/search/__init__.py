"""Judging positions, and looking ahead."""
