"""Measuring agents: matches, leagues and the analysis of games."""
