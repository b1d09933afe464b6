"""A user's function as an agent: a policy, a value, a LUDOpy player or a language model."""

import json
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ludo_agents.models.policy import ScoringAgent, checked_answer
from ludo_agents.search import Search, SearchAgent
from ludo_env.agent import BatchAgent, CheckedAgent, Fault, adapt, fault_at
from ludo_env.batch import PositionBatch, from_states
from ludo_env.core.board import COLOURS, HOME, PIECES
from ludo_env.core.state import NOBODY
from ludo_env.envs.custom import ObservationFunction
from ludo_env.errors import IllegalMoveError, LudoError, brief, described
from ludo_env.files.reading import is_import_path
from ludo_env.files.storage import PathLike, WriteError, as_path, check_writable
from ludo_env.files.validation import choose_name, whole_number
from ludo_env.observations.encoder import OBSERVATIONS
from ludo_env.position import Position
from ludo_env.rules import Rules, teams_of

LudopyPlayer = Callable[[int, np.ndarray, np.ndarray, np.ndarray], int]

_Function = TypeVar("_Function")

_PADDED_SIZES = (16, 128, 1024)
_ROUNDING = 1e-5  # How far a chance may lie outside 0 to 1.


def from_policy(
    scores: Callable[[np.ndarray], ArrayLike],
    observation: str | ObservationFunction = "tactical",
    *,
    name: str = "policy",
    pad: bool | None = None,
) -> ScoringAgent:
    """Return an agent that plays the legal piece with the highest score, or the first of a tie.

    Args:
        scores: From an array of N observations to (N, 4), as a numpy, torch or JAX array.
        observation: What the environments take as `observation`.
        name: For results and records.
        pad: Ask only about 16, 128 or 1,024 observations at a time, filling up with repeats. A
            jitted function, which compiles anew for each size, then compiles three times at most.
            By default this is done in a program that has imported JAX.

    Examples:
        >>> from ludo_env import Position
        >>> last_first = from_policy(lambda seen: np.tile([0, 1, 2, 3], (len(seen), 1)))
        >>> last_first.choose(Position.start("classic"), 6)
        3
    """
    if not (callable(observation) or is_import_path(observation)):
        observation = choose_name("observation", observation, OBSERVATIONS)
    scores = _callable("scores", scores)
    pad = "jax" in sys.modules if pad is None else pad
    return ScoringAgent(name, partial(_padded, scores) if pad else scores, observation)


def _padded(scores: Callable[[np.ndarray], ArrayLike], observations: np.ndarray) -> np.ndarray:
    answers = []
    for first in range(0, len(observations), _PADDED_SIZES[-1]):
        seen = observations[first : first + _PADDED_SIZES[-1]]
        size = next(size for size in _PADDED_SIZES if size >= len(seen))
        answer = scores(seen.take(np.arange(size), axis=0, mode="clip"))
        answers.append(checked_answer("scores", answer, (size, PIECES))[: len(seen)])
    return np.concatenate(answers)


def from_value(
    chances: Callable[[PositionBatch], ArrayLike], depth: int = 1, *, name: str = "value"
) -> SearchAgent:
    """Return an agent that searches as the champion does, and evaluates positions by `chances`.

    Args:
        chances: From N positions before a roll to each player's chance to win, (N, players).
            Each is from 0 to 1. It is never asked about a finished game.
        depth: The rolls to look ahead after the move itself, from 0 to 6.
        name: For results and records.

    Examples:
        >>> def by_distance(positions):
        ...     distance = (positions.pieces + 2).sum(axis=2)
        ...     return distance / distance.sum(axis=1, keepdims=True)
        >>> from_value(by_distance).win_chances_many(PositionBatch.start("classic", 5)).shape
        (5, 4)
    """
    agent = SearchAgent(name, Search(_OwnEvaluator(_callable("chances", chances)), depth))
    agent.runs_user_code = True
    return agent


def _callable(what: str, function: _Function) -> _Function:
    if not callable(function):
        raise LudoError(f"{what} must be a function, not {brief(function)}")
    return function


@dataclass(frozen=True)
class _OwnEvaluator:
    function: Callable[[PositionBatch], ArrayLike]

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        chances = (states["winner"][:, None] == np.array(teams_of(rules))).astype(np.float32)
        rows = np.flatnonzero(states["winner"] == NOBODY)  # Finished games need no estimate.
        if len(rows):
            answer = self.function(from_states(rules, states.take(rows)))
            chances[rows] = checked_answer("chances", answer, (len(rows), rules.players))
        is_outside = ((chances < -_ROUNDING) | (chances > 1 + _ROUNDING)).any(axis=1)
        if is_outside.any():
            row = int(is_outside.argmax())
            raise LudoError(
                f"chances must be from 0 (lost) to 1 (won), not {chances[row].tolist()} in "
                f"'{from_states(rules, states)[row]}'. For a tanh head, give (value + 1) / 2"
            )
        return chances


def from_ludopy(choose: LudopyPlayer, *, name: str = "ludopy") -> BatchAgent:
    """Return an agent that asks `choose(die, legal, own, rivals)`. By default it plays `danish`.

    Args:
        choose: Gets the first four values of a LUDOpy observation, and returns a legal piece.
            A colour that takes no part has its pieces at index 0, as a ghost player has.
        name: For results and records.

    Examples:
        >>> furthest = from_ludopy(lambda die, legal, own, rivals: legal[own[legal].argmax()])
        >>> board = "red:3,20,-1,-1 yellow:-1,-1,-1,-1 to_move:red"
        >>> furthest.choose(Position.parse(board, {"preset": "danish", "players": 2}), 2)
        1
    """
    return adapt(_LudopyAgent(_callable("choose", choose), name))


@dataclass
class _LudopyAgent:
    function: LudopyPlayer
    name: str
    rules: Rules = Rules.preset("danish")  # noqa: RUF009 - rules never change.

    def choose(self, position: Position, die: int) -> int:
        if position.rules.teams or position.rules.two_colours:
            raise LudoError("a LUDOpy player would take its partner's pieces for a rival's")
        mover = COLOURS.index(position.to_move)
        rows = np.zeros((len(COLOURS), PIECES), np.int64)
        for colour, progress in position.pieces.items():
            # With fewer than four pieces, the others count as home.
            padded = [*progress, *[HOME] * (PIECES - len(progress))]
            rows[COLOURS.index(colour) - mover] = [value + 1 for value in padded]
        legal = list(position.legal_moves(die))
        own = rows[0].tolist()
        piece = self.function(die, np.array(legal), rows[0], rows[1:])
        if np.ndim(piece) == 0 and piece not in legal:
            from ludo_env.ludopy.player import illegal_piece_message  # Slow to import.

            raise IllegalMoveError(illegal_piece_message(piece, die, legal, own))
        return piece


# A language model, or a person at a prompt.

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
    `{"piece": 2}`. Case, Markdown and a final full stop are ignored. Any other is unreadable.

    Args:
        ask: A function from a prompt to the reply. The prompt has the rules, the board and the
            legal moves.
        retries: How often to ask again after a reply that is unreadable or names an illegal
            piece. After that, the agent has made an illegal move.
        concurrency: How many calls of `ask` may run at once, each on a thread and each about
            another game. With 1, a match asks about one game at a time, as it does under a
            `move_time`. Each process of a file has its own threads. If a reply depends only on
            its prompt, this changes no result against built-in opponents.
        transcript: A `.jsonl` file. Each call adds a line to it, with `version` (1), `agent`,
            `position`, `die`, `retry` (0 at first), `prompt`, `reply`, `piece`, `seconds` and
            `outcome`. That is `legal`, `illegal`, `unreadable` or `error`, in which case `error`
            holds what `ask` raised.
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
                outcome = "unreadable"
                cause = 'it does not end with "Answer:" and a piece'
            else:
                outcome = "illegal"
                cause = f"piece {piece} cannot move"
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
