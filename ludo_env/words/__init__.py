"""The options, the board and the moves in plain words."""
