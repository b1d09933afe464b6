"""The three ways to show a position to a learner. `observation_layout` names every field."""
