"""The exact solution of the game for two players with two pieces each."""
