"""The three ways to show a position to a learner. docs/observations.md lists every field."""
