"""The three ways to show a position to a learner. docs/environments.md lists every field."""
