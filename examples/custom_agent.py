"""An agent of your own needs one method. In this folder: ludo bench custom_agent:Greedy"""

from ludo_env import Position


class Greedy:
    """Makes the move that leaves its colour furthest ahead of the rivals."""

    def choose(self, position: Position, die: int) -> int:
        def lead_after(piece: int) -> int:
            after = position.play(die, piece)
            return sum(
                worth(own) if after.rules.player_of(colour) == position.player else -worth(own)
                for colour, own in after.pieces.items()
            )

        return max(position.legal_moves(die), key=lead_after)


def worth(pieces: tuple[int, ...]) -> int:
    """Squares travelled, and ten more for each piece that is out of the yard."""
    return sum(progress + 10 for progress in pieces if progress >= 0)
