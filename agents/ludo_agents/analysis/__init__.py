"""Analysis of games and positions: what each move lost, and what the dice gave."""
