"""A starter for a class tournament. Copy it under your own name, and improve `score`.

Try it: ludo bench student.py --players 2 --games 1000
"""

from ludo_env import Position, Turn


class Agent:
    def choose(self, position: Position, die: int) -> int:
        """Return one of `position.legal_moves(die)`. There is always at least one."""
        turns = [Turn(position, die, n, position.play(die, n)) for n in position.legal_moves(die)]
        return max(turns, key=self.score).piece

    def score(self, turn: Turn) -> float:
        """How good a move is. Progress is -1 in the yard, 0 on the start square and 56 at home."""
        progress = turn.after.pieces[turn.colour][turn.piece]
        return 100 * (turn.captured is not None) + progress
