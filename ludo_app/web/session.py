"""One open game."""

import threading
from collections.abc import Sequence

from ludo_agents.arena.seating import play_roll
from ludo_app.web import views
from ludo_env import Game, LudoError
from ludo_env.agent import Agent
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
        self._lock = threading.Lock()

    @property
    def finished(self) -> bool:
        return self._game.position.winner is not None

    def view(self) -> views.View:
        with self._lock:
            return self._since(0) | {"table": views.table(self._game), "seats": self._seats}

    def record(self) -> str:
        with self._lock:
            return self._game.to_json()

    def hint(self) -> views.View:
        """The champion's win chance for the mover after each legal move, by piece."""
        with self._lock:
            position, die, step = self._game.position, self._waiting_die(), self._step
        if die is None:
            raise Refusal(409, "no move is waiting to be chosen")
        return {"step": step, "chances": views.champion().move_values(position, die)}

    def act(self, step: object, piece: object) -> views.View:
        """Move `piece`, or with None roll the die. The answer holds only the new frames."""
        with self._lock:
            if whole_number("step", step, 0, 2**31) != self._step:
                raise Refusal(409, "the game has moved on since that request was made")
            if self.finished:
                raise Refusal(409, "the game is over")
            first = len(self._game.turns) + 1
            if piece is None:
                self._roll()
            elif self._waiting_die() is None:
                raise Refusal(409, "no move is waiting to be chosen")
            else:
                self._game.play(whole_number("piece", piece, 0, self._game.rules.pieces - 1))
            self._step += 1
            return self._since(first)

    def _roll(self) -> None:
        game = self._game
        if (agent := self._agents[game.position.player]) is not None:
            play_roll(game, agent)
        elif game.die is not None:
            raise Refusal(409, "the die has been rolled already: move a piece")
        elif not game.position.legal_moves(game.roll()):
            game.play(None)

    def _waiting_die(self) -> int | None:
        return self._game.die if self._agents[self._game.position.player] is None else None

    def _since(self, first: int) -> views.View:
        die = self._waiting_die()
        return {
            "step": self._step,
            "frames": views.frames(self._game, first),
            "die": die,
            "moves": [] if die is None else views.moves(self._game.position, die),
        }
