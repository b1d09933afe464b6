"""One open game."""

import threading
import time
from collections.abc import Iterable, Sequence

from ludo_app.web import views
from ludo_app.web.seats import Computer
from ludo_env import Game, LudoError
from ludo_env.errors import described
from ludo_env.files.validation import whole_number

QUICK_MOVE_SECONDS = 0.5
"""A roll's answer waits this long for a computer's move. After that the page asks for news."""


class Refusal(LudoError):
    """A request that is well formed but cannot be met, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Session:
    """Every action names the `step` that it answers, so a repeated or stale one is refused."""

    def __init__(
        self, game: Game, seats: Sequence[str], computers: Sequence[Computer | None]
    ) -> None:
        self.game = game
        self.last_used = time.monotonic()
        self._seats = seats
        self._computers = computers  # None for a person.
        self._thinking_since: float | None = None
        self._fault: str | None = None
        self._lock = threading.Lock()  # Never held while an agent thinks.

    @property
    def step(self) -> int:
        """It follows from the game alone, so that copies kept across a restart can be compared."""
        return 2 * len(self.game.turns) + (self._waiting_die is not None)

    @property
    def _waiting_die(self) -> int | None:
        """A roll that a person has to play."""
        return None if self._computers[self.game.position.player] else self.game.die

    def view(self) -> views.Json:
        with self._lock:
            table, record = views.table(self.game), self.game.to_json()
            return self._state(0) | {"table": table, "seats": self._seats, "record": record}

    def news(self, rolls: int) -> views.Json:
        """As `view`, for a page that has the table and this many rolls."""
        with self._lock:
            return self._state(rolls + 1)

    def hint(self, step: int, advisers: Iterable[Computer]) -> views.Json:
        with self._lock:
            self._check_step(step)
            position, die = self.game.position, self._waiting_die
        if die is None:
            raise Refusal(409, "no move is waiting to be chosen")
        opinions = (adviser.opinion(position, die) for adviser in advisers)
        return views.hint(position, die) | {"policies": [each for each in opinions if each]}

    def act(self, step: object, piece: object) -> views.Json:
        """Move `piece`, or with None roll the die. The answer holds only the new frames."""
        with self._lock:
            self._check_step(step)
            rolls, thinker = len(self.game.turns), None
            if self.game.is_over:
                raise Refusal(409, "the game is over")
            if piece is None:
                thinker = self._roll()
            elif self._waiting_die is None:
                raise Refusal(409, "no move is waiting to be chosen")
            else:
                self.game.play(whole_number("piece", piece, 0, self.game.rules.pieces - 1))
        if thinker:
            thinker.join(QUICK_MOVE_SECONDS)
        return self.news(rolls)

    def _check_step(self, step: object) -> None:
        if whole_number("step", step, 0, 2**31) != self.step:
            raise Refusal(409, "the game has moved on since that request was made")

    def _roll(self) -> threading.Thread | None:
        """If a computer has to move, the thread in which it thinks."""
        if self._waiting_die or self._thinking_since:
            raise Refusal(409, "the die has been rolled already")
        position, die = self.game.position, self.game.roll()
        if not position.legal_moves(die):
            self.game.play(None)
        elif computer := self._computers[position.player]:
            self._thinking_since, self._fault = time.monotonic(), None
            thinker = threading.Thread(target=self._think, args=(computer, die), daemon=True)
            thinker.start()
            return thinker
        return None

    def _think(self, computer: Computer, die: int) -> None:
        piece = fault = None
        try:
            piece = computer.choose(self.game.position, die)
        except BaseException as error:  # Whatever ends this thread must reach the page.
            fault = str(error) if isinstance(error, LudoError) else described(error)
        with self._lock:
            self._thinking_since, self._fault = None, fault
            if fault is None:
                self.game.play(piece)

    def _state(self, first_frame: int) -> views.Json:
        since = self._thinking_since
        return views.choices(self.game.position, self._waiting_die) | {
            "step": self.step,
            "frames": views.frames(self.game, first_frame),
            "thinking": since and time.monotonic() - since,
            "fault": self._fault and self._fault.encode(errors="replace").decode(),
        }
