"""One open game."""

import threading
from collections.abc import Sequence

from ludo_app.web import views
from ludo_env import Game, LudoError
from ludo_env.agent import Agent, ask
from ludo_env.files.validation import whole_number


class Refusal(LudoError):
    """A request that is well formed but cannot be met, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Session:
    """Every action names the `step` that it answers, so a repeated or stale one is refused."""

    def __init__(self, game: Game, seats: Sequence[str], agents: Sequence[Agent | None]) -> None:
        self._game = game
        self._seats = seats
        self._agents = agents  # None for a person.
        self._step = 0
        self._is_thinking = False
        self._lock = threading.Lock()  # Never held while an agent thinks.

    @property
    def finished(self) -> bool:
        return self._game.position.winner is not None

    def view(self) -> views.Json:
        with self._lock:
            fixed = {"table": views.seating(self._game), "seats": self._seats}
            return (
                self._since(0)
                | fixed
                | {"record": self._game.to_json(), "thinking": self._is_thinking}
            )

    def record(self) -> str:
        with self._lock:
            return self._game.to_json()

    def hint(self) -> views.Json:
        """The champion's win chance for the mover after each legal move, by piece."""
        with self._lock:
            position, die, step = self._game.position, self._waiting_die(), self._step
        if die is None:
            raise Refusal(409, "no move is waiting to be chosen")
        return {"step": step, "chances": views.champion().move_values(position, die)}

    def act(self, step: object, piece: object) -> views.Json:
        """Move `piece`, or with None roll the die. The answer holds only the new frames."""
        game = self._game
        with self._lock:
            if whole_number("step", step, 0, 2**31) != self._step or self._is_thinking:
                raise Refusal(409, "the game has moved on since that request was made")
            if self.finished:
                raise Refusal(409, "the game is over")
            agent = self._agents[game.position.player]
            if piece is not None:
                if self._waiting_die() is None:
                    raise Refusal(409, "no move is waiting to be chosen")
                return self._play(whole_number("piece", piece, 0, game.rules.pieces - 1))
            if self._waiting_die() is not None:
                raise Refusal(409, "the die has been rolled already: move a piece")
            if not game.position.legal_moves(die := game.roll()):
                return self._play(None)
            if agent is None:
                self._step += 1
                return self._since(len(game.turns) + 1)
            self._is_thinking = True
        try:
            chosen = ask(agent, game.position, die)
            with self._lock:
                self._is_thinking = False
                return self._play(chosen)
        except BaseException:
            self._is_thinking = False
            raise

    def _play(self, piece: int | None) -> views.Json:
        self._game.play(piece)
        self._step += 1
        return self._since(len(self._game.turns))

    def _waiting_die(self) -> int | None:
        return self._game.die if self._agents[self._game.position.player] is None else None

    def _since(self, first: int) -> views.Json:
        die = self._waiting_die()
        return {
            "step": self._step,
            "frames": views.frames(self._game, first),
            "die": die,
            "moves": [] if die is None else views.moves(self._game.position, die),
            "stuck": {} if die is None else views.stuck(self._game.position, die),
        }
