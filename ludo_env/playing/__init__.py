"""Many live games, played on by their agents."""
