"""Every roll of the episodes, for saving them and for drawing their moves.

While the games play, only each roll's die and piece are kept. The positions are worked out again
when someone asks for them, which most episodes never need.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ludo_env.compiled.jit import kernel, light, of_fixed_types
from ludo_env.compiled.loop import LIVE_GAME, advance
from ludo_env.compiled.records import STATE
from ludo_env.core.state import NO_PIECE
from ludo_env.envs.driver import Driver
from ludo_env.game import Game, replayed
from ludo_env.position import Position, Turn, from_element
from ludo_env.rules import Rules, pack

_HEADER = np.dtype(
    [
        ("start", STATE),  # Where the record begins.
        ("length", np.int64),  # How many rolls it has.
        ("game_rolls", np.int64),  # The game's own count of rolls, when it was last looked at.
        ("lineup", LIVE_GAME["lineup"]),
        ("die", np.int8),  # The roll that waits.
    ],
    align=True,
)
_FIRST_CAPACITY = 256


class Episode(NamedTuple):
    """One game's record, which does not change any more."""

    header: np.void
    rolls: np.ndarray  # A die and a piece in each row.
    names: Sequence[str] | None  # Of the agents that the header's lineup counts.
    illegal_action: int | None = None  # The action that forfeited the game.

    def game(self, rules: Rules) -> Game:
        start = from_element(rules, self.header["start"])
        lineup = self.header["lineup"][: rules.players]
        players = [self.names[index] for index in lineup] if self.names else None
        game = replayed(start, turns_from(start, self.rolls), players)
        if self.illegal_action is not None:
            reason = f"action {self.illegal_action} chose a piece that cannot move"
            game.record_forfeit(reason, int(self.header["die"]))
        return game


class Recorder:
    """Plays games on, in place of a `Driver`, and keeps their rolls from now on."""

    def __init__(self, rules: Rules, games: np.ndarray) -> None:
        self._rules = rules
        self._flags = pack(rules)
        self._headers = np.zeros(len(games), _HEADER)
        self._headers["start"] = games["state"]
        self._rolls = np.zeros((len(games), _FIRST_CAPACITY, 2), np.int8)
        self.finished: dict[int, Episode] = {}  # The last episode that ended in each game.

    def play_on(self, games: np.ndarray, driver: Driver) -> None:
        """Play until every game is over or waits for the caller."""
        while True:
            if not _advance(self._flags, games, driver.deciders, self._headers, self._rolls):
                self._rolls = np.concatenate([self._rolls, np.zeros_like(self._rolls)], axis=1)
            elif not driver.ask(games):
                return

    def keep_finished(
        self, outcomes: np.ndarray, actions: np.ndarray, names: Sequence[str] | None
    ) -> None:
        """Put aside the episodes that this step ended, before new games are played over them."""
        rows = (outcomes["terminated"] | outcomes["truncated"]).nonzero()[0]
        if not len(rows):
            return
        forfeited = outcomes["forfeited"]
        for row, header in zip(rows.tolist(), self._headers.take(rows), strict=True):
            rolls = self._rolls[row, : header["length"]].copy()
            illegal_action = actions.item(row) if forfeited[row] else None
            self.finished[row] = Episode(header, rolls, names, illegal_action)

    def so_far(self, row: int, games: np.ndarray, names: Sequence[str] | None) -> Episode:
        """The episode in progress."""
        header = self._headers[row].copy()
        header["lineup"] = games["lineup"][row]  # New opponents may have renumbered it.
        return Episode(header, self._rolls[row, : header["length"]].copy(), names)

    def turns_since(self, count: int, position: Position | None) -> list[Turn]:
        """The first game's turns after its first `count`, which led to `position` if any."""
        header = self._headers[0]
        position = position or from_element(self._rules, header["start"])
        return turns_from(position, self._rolls[0, count : header["length"]])


def turns_from(position: Position, rolls: np.ndarray) -> list[Turn]:
    turns = []
    for die, moved in rolls.tolist():
        piece = None if moved == NO_PIECE else moved
        turns.append(Turn(position, die, piece, position.play(die, piece)))
        position = turns[-1].after
    return turns


@of_fixed_types
@kernel
@light
def _advance(
    flags: int, games: np.ndarray, deciders: np.ndarray, headers: np.ndarray, rolls: np.ndarray
) -> bool:
    """Play on one roll at a time, and write each down. Returns False if `rolls` got full."""
    for row in range(len(games)):
        game, header = games[row], headers[row]
        if game.rolls == 0:
            header.start, header.length = game.state, 0
        header.game_rolls, header.die = game.rolls, game.die
        for player in range(len(game.lineup)):
            header.lineup[player] = game.lineup[player]
    while True:
        advance(flags, games, deciders, True)
        any_rolled = is_full = False
        for row in range(len(games)):
            game, header = games[row], headers[row]
            if game.rolls != header.game_rolls:
                rolls[row, header.length, 0] = header.die
                rolls[row, header.length, 1] = game.last_piece
                header.length += 1
                header.game_rolls, header.die = game.rolls, game.die
                any_rolled = True
                is_full |= header.length == rolls.shape[1]
        if is_full or not any_rolled:
            return not is_full
