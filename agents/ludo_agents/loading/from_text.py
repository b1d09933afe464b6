"""A language model, or a person at a prompt, as an agent."""

from collections.abc import Callable
from dataclasses import dataclass

from ludo_agents.loading.replies import named_piece
from ludo_env.agent import BatchAgent, adapt
from ludo_env.errors import IllegalMoveError, LudoError, brief
from ludo_env.files.validation import whole_number
from ludo_env.position import Position

# A template such as "Answer: piece N" comes back from small models just as it stands.
_QUESTION = 'Which piece do you move: {}? End your reply with "Answer:" and that piece.'
_QUOTED_CHARACTERS = 200
_MOST_RETRIES = 100


def from_text(ask: Callable[[str], str], *, retries: int = 0, name: str = "text") -> BatchAgent:
    """An agent that puts each decision into words, and plays the piece that the reply names.

    A reply that names no legal piece, or leaves open which it means, is an illegal move.

    Args:
        ask: From a prompt, which holds the rules, the board and the legal moves, to the reply.
        retries: How often to ask again after such a reply, saying what was wrong with it.
        name: For results and records.

    Example:
        >>> agent = from_text(lambda prompt: "Piece 0 can wait, so I'll move **piece 2**.")
        >>> agent.choose(Position.start("classic"), 6)
        2
    """
    if not callable(ask):
        raise LudoError(f"ask must be a function, not {brief(ask)}")
    return adapt(_TextAgent(ask, whole_number("retries", retries, 0, _MOST_RETRIES), name))


@dataclass
class _TextAgent:
    ask: Callable[[str], object]
    retries: int
    name: str

    def choose(self, position: Position, die: int) -> int:
        legal = position.legal_moves(die)
        question = _QUESTION.format(" or ".join(f"piece {piece}" for piece in legal))
        prompt = [position.rules.describe(), position.describe(die)]
        for _ in range(1 + self.retries):
            text = self._reply_to("\n\n".join([*prompt, question]))
            piece = named_piece(text, position.to_move)
            if piece is not None and piece in legal:
                return piece
            cut = "..." * (len(text) > _QUOTED_CHARACTERS)
            cause = "settles on no piece" if piece is None else f"names piece {piece}"
            fault = f"the reply {cut + text[-_QUOTED_CHARACTERS:]!r} {cause}"
            prompt.append(f"You have not yet made a legal move: {fault}.")
        raise IllegalMoveError(fault)

    def _reply_to(self, prompt: str) -> str:
        reply = self.ask(prompt)
        if not isinstance(reply, str | int | None):  # Clients give None for an empty reply.
            raise LudoError(f"ask must return the reply's text, not {brief(reply)}")
        return "" if reply is None else str(reply)
