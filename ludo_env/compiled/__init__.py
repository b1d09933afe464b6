"""What makes the rules fast: compilation, and loops over many games."""
