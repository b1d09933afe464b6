"""Many agents against each other, with ratings."""
