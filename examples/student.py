"""A starter for a class tournament. Copy it under your own name, and improve `score`.

Try it: ludo bench student.py --players 2 --games 1000
See what to fix first: ludo diagnose student.py --players 2
"""

from ludo_env import Move, Position


class Agent:
    def choose(self, position: Position, die: int) -> int:
        """Return the number of a piece that can move. There is always at least one."""
        return max(position.moves(die), key=self.score).piece

    def score(self, move: Move) -> float:
        """How good a move is. `print(move)` tells what it does, and `help(Move)` what it knows.

        Progress is -1 in the yard, 0 on the start square and 56 at home.
        """
        return 100 * move.captures + move.end
