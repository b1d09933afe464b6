"""A language model, or a person at a prompt, as an agent."""

import json
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ludo_env.agent import BatchAgent, CheckedAgent, Fault, fault_at
from ludo_env.batch import from_states
from ludo_env.errors import LudoError, brief, described
from ludo_env.files.storage import PathLike, WriteError, as_path, check_writable
from ludo_env.files.validation import whole_number
from ludo_env.position import Position
from ludo_env.rules import Rules

TRANSCRIPT_VERSION = 1

# There is no template such as "Answer: piece N", because small models send it back unchanged.
_QUESTION = 'Which piece do you move: {}? End your reply with "Answer:" and that piece.'

# Code fences, emphasis, and the marks that start a heading, a quotation or a list's item.
_MARKDOWN = re.compile(r"```(?:json|text)?|[*_`]|^(?:[#> ]+|- )", re.MULTILINE)
_PIECE = r"(?:piece ?)?(?P<piece>-?\d{1,9})"
_FORMS = (
    re.compile(rf"^{_PIECE} ?[.!]?$"),  # Only a piece.
    re.compile(rf"\banswer ?: ?{_PIECE} ?[.!]?$"),  # It ends with "Answer: piece 2".
    re.compile(rf'\{{ ?"piece" ?: ?("?){_PIECE}\1 ?\}}$'),  # It ends with {"piece": 2}.
)

_QUOTED_CHARACTERS = 200
_MOST_RETRIES = 100
_MOST_THREADS = 1024
_transcript_lock = threading.Lock()


def from_text(
    ask: Callable[[str], str],
    *,
    retries: int = 1,
    concurrency: int = 1,
    transcript: PathLike | None = None,
    name: str = "text",
) -> BatchAgent:
    """Make an agent that puts each decision into words, and plays the piece in the reply.

    A reply is read if it is only a piece, or if it ends with `Answer: piece 2` or with
    `{"piece": 2}`. It may have Markdown around it. Any other reply is unreadable.

    Args:
        ask: A function from a prompt to the reply. The prompt has the rules, the board and the
            legal moves.
        retries: How often to ask again after a reply that is unreadable or names an illegal
            piece. After that, the agent has made an illegal move.
        concurrency: How many calls of `ask` may run at once, each on a thread and each about
            another game. With 1, a match asks about one game at a time.
        transcript: A `.jsonl` file. Each call adds a line to it, with the prompt and the reply.
        name: The agent's name in results and saved games.

    Returns:
        An agent that can be given wherever another can.

    Examples:
        >>> agent = from_text(lambda prompt: "Piece 0 can wait. **Answer: piece 2**")
        >>> agent.choose(Position.start("classic"), 6)
        2
    """
    if not callable(ask):
        raise LudoError(f"ask must be a function, not {brief(ask)}")
    if not isinstance(name, str):
        raise LudoError(f"name must be text, not {brief(name)}")
    retries = whole_number("retries", retries, 0, _MOST_RETRIES)
    concurrency = whole_number("concurrency", concurrency, 1, _MOST_THREADS)
    if transcript is None:
        return _TextAgent(ask, retries, concurrency, None, name)
    check_writable(transcript, [".jsonl"])
    return _TextAgent(ask, retries, concurrency, as_path(transcript).absolute(), name)


def _read_piece(reply: str) -> int | None:
    """The piece that a reply gives, legal or not, or None if the reply is in none of the forms."""
    plain = " ".join(_MARKDOWN.sub(" ", reply.lower()).split())
    for form in _FORMS:
        if found := form.search(plain):
            return int(found["piece"])
    return None


def _quote_end(reply: str) -> str:
    if len(reply) > _QUOTED_CHARACTERS:
        reply = "..." + reply[-_QUOTED_CHARACTERS:]
    return repr(reply)


class _TextAgent(CheckedAgent):
    def __init__(
        self,
        ask: Callable[[str], object],
        retries: int,
        concurrency: int,
        transcript: Path | None,
        name: str,
    ) -> None:
        self.name = name
        self.answers_many = concurrency > 1
        self._ask = ask
        self._retries = retries
        self._concurrency = concurrency
        self._transcript = transcript

    def answers(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> list[int | Fault]:
        positions = from_states(rules, states)
        if self._concurrency == 1:  # On the caller's thread, so that `ask` may be `input`.
            return list(map(self._decide, positions, dice.tolist()))
        threads = ThreadPoolExecutor(self._concurrency)
        try:
            return list(threads.map(self._decide, positions, dice.tolist()))
        finally:  # After Ctrl-C, no further call may start.
            threads.shutdown(wait=False, cancel_futures=True)

    def _decide(self, position: Position, die: int) -> int | Fault:
        """Ask until a reply gives a legal piece, or the retries are used up."""
        legal = position.legal_moves(die)
        question = _QUESTION.format(" or ".join(f"piece {piece}" for piece in legal))
        paragraphs = [position.rules.describe(), position.describe(die)]
        for retry in range(1 + self._retries):
            prompt = "\n\n".join([*paragraphs, question])
            call = {"position": str(position), "die": die, "retry": retry, "prompt": prompt}
            started = time.perf_counter()
            try:
                reply = self._reply_to(prompt)
            except (Exception, SystemExit) as error:
                self._record(call, started, outcome="error", error=described(error))
                what = f"agent {self.name} raised {described(error)},"
                return fault_at("exception", what, position, die)

            piece = _read_piece(reply)
            if piece is not None and piece in legal:
                self._record(call, started, outcome="legal", reply=reply, piece=piece)
                return piece
            if piece is None:
                outcome, cause = "unreadable", 'it does not end with "Answer:" and a piece'
            else:
                outcome, cause = "illegal", f"piece {piece} cannot move"
            self._record(call, started, outcome=outcome, reply=reply, piece=piece)
            problem = f"reply {_quote_end(reply)} is {outcome}, as {cause}"
            paragraphs.append(f"Your {problem}.")
        return fault_at("illegal_move", f"agent {self.name}'s {problem},", position, die)

    def _reply_to(self, prompt: str) -> str:
        reply = self._ask(prompt)
        if reply is None:  # Some clients give None for an empty reply.
            return ""
        if not isinstance(reply, str | int):
            raise LudoError(f"ask must return the reply's text, not {brief(reply)}")
        return str(reply)

    def _record(self, call: dict[str, Any], started: float, **result: object) -> None:
        """Add a call to the transcript at once, so that an interrupted match loses none."""
        if self._transcript is None:
            return
        entry = {"version": TRANSCRIPT_VERSION, "agent": self.name, **call}
        entry |= {"reply": None, "piece": None, "error": None, **result}
        entry["seconds"] = round(time.perf_counter() - started, 3)
        line = json.dumps(entry) + "\n"
        try:
            # One write for each line, as other processes of this agent may add lines too.
            with _transcript_lock, self._transcript.open("ab") as file:
                file.write(line.encode())
        except OSError as error:
            raise WriteError(f"cannot write {self._transcript}: {error.strerror}") from error
