"""What moves cost and what dice gave."""
