"""A game in progress: a position with seeded dice and its record."""

from collections.abc import Sequence
from dataclasses import dataclass

from ludo_env.compiled.dice import (
    FIRST_PLAYER,
    CopiedWithNewDice,
    derive_key,
    key_from_seed,
    roll_die,
)
from ludo_env.core.arithmetic import below
from ludo_env.core.board import COLOURS
from ludo_env.errors import LudoError, brief, located
from ludo_env.files import saved_game
from ludo_env.files.reading import decode, read_text
from ludo_env.files.storage import PathLike, write_atomically
from ludo_env.files.validation import convert, whole_number
from ludo_env.position import Position, Turn
from ludo_env.rules import Rules, RulesLike, checked_rules, stored_form, teams_of


@dataclass(frozen=True)
class Forfeit:
    """A game's early end: the player to move lost it, as by an illegal move."""

    player: int
    """The player who lost."""
    colour: str
    """The colour that was to move."""
    die: int | None
    """The roll that was not played, if there was one."""
    reason: str
    """What went wrong, in words."""


class Game(CopiedWithNewDice):
    """Call `roll` and then `play`, until `position.winner` is set.

    Without a `start`, the first player is drawn from the seed. `players` are names for the record.

    A copy (`copy.deepcopy` or `copy.copy`) keeps the waiting roll and then has dice of its own, so
    a planner cannot see the dice to come. They follow from the seed. A pickle is exact.

    Examples:
        >>> game = Game({"players": 2}, seed=0)
        >>> while game.position.winner is None:
        ...     legal = game.position.legal_moves(game.roll())
        ...     turn = game.play(legal[0] if legal else None)
        >>> Game.from_json(game.to_json()).position == game.position
        True
    """

    _forfeit: Forfeit | None = None

    def __init__(
        self,
        rules: RulesLike = None,
        seed: int | None = None,
        *,
        start: Position | None = None,
        players: Sequence[str] | None = None,
    ) -> None:
        self._key = key_from_seed(seed)
        if start is None:
            rules = checked_rules(rules)
            first = below(derive_key(self._key, FIRST_PLAYER), len(rules.colours))
            start = Position.start(rules, rules.colours[first])
        elif not isinstance(start, Position):
            raise LudoError(f"start must be a Position, not {brief(start)}")
        elif rules is not None and checked_rules(rules) != start.rules:
            raise LudoError("the start position has other rules than the game")
        if players is None:
            players = [f"player_{index}" for index in range(start.rules.players)]
        self._players = saved_game.checked_names(players, start.rules.players)
        self._start = start
        self._turns: list[Turn] = []
        self._rolls_by_colour = [0] * len(COLOURS)
        self._die: int | None = None

    @property
    def rules(self) -> Rules:
        """The rules that the game is played under."""
        return self._start.rules

    @property
    def players(self) -> tuple[str, ...]:
        """Each player's name."""
        return self._players

    @property
    def start(self) -> Position:
        """The position before the first roll."""
        return self._start

    @property
    def turns(self) -> tuple[Turn, ...]:
        """Every roll so far, those with no move included."""
        return tuple(self._turns)

    @property
    def position(self) -> Position:
        """The position after the last turn."""
        return self._turns[-1].after if self._turns else self._start

    @property
    def die(self) -> int | None:
        """The roll that waits to be played, if there is one."""
        return self._die

    @property
    def forfeit(self) -> Forfeit | None:
        """Who forfeited the game and why, if it ended so. The position then has no winner."""
        return self._forfeit

    @property
    def is_over(self) -> bool:
        """Whether the game was won or forfeited."""
        return self.position.winner is not None or self._forfeit is not None

    @property
    def places(self) -> tuple[int, ...]:
        """As `position.places`, except that a side that forfeited is last."""
        return places_after_forfeit(self.position) if self._forfeit else self.position.places

    @property
    def winners(self) -> tuple[int, ...]:
        """As `position.winners`. A forfeit makes winners only where there are just two sides."""
        if self._forfeit and len(set(teams_of(self.rules))) == 2:
            return tuple(player for player, place in enumerate(self.places) if place == 1)
        return self.position.winners

    def roll(self) -> int:
        """Roll for the colour to move. Until it is played, the same roll is returned again."""
        if self.is_over:
            raise LudoError("the game is over")
        if self._die is None:
            colour = COLOURS.index(self.position.to_move)
            self._die = roll_die(self._key, colour, self._rolls_by_colour[colour])
        return self._die

    def play(self, piece: int | None) -> Turn:
        """Move a piece by the waiting roll, and return the turn. Give None if no piece can move."""
        if self._die is None:
            raise LudoError("the game is over" if self.is_over else "roll before playing")
        after = self.position.play(self._die, piece)
        turn = Turn(self.position, self._die, None if piece is None else int(piece), after)
        self._add(turn)
        return turn

    def record_forfeit(self, reason: str, die: int | None = None) -> None:
        """End the game as lost by the player to move. `die` is the waiting roll unless given."""
        if self.is_over:
            raise LudoError("the game is over")
        if not isinstance(reason, str):
            raise LudoError(f"a forfeit's reason is text, not {brief(reason)}")
        die = self._die if die is None else whole_number("a die", die, 1, 6)
        reason = saved_game.safe_text(" ".join(reason.splitlines()))[: saved_game.MAX_NAME_LENGTH]
        self._forfeit = Forfeit(self.position.player, self.position.to_move, die, reason)
        self._die = None

    def _add(self, turn: Turn) -> None:
        self._turns.append(turn)
        self._rolls_by_colour[COLOURS.index(turn.colour)] += 1
        self._die = None

    def to_json(self) -> str:
        """Return the game as JSON text, which `from_json` reads. It holds no dice to come."""
        rules = stored_form(self.rules)
        start = str(self._start)
        turns = [(turn.die, turn.piece) for turn in self._turns]
        forfeit = (self._forfeit.die, self._forfeit.reason) if self._forfeit else None
        return saved_game.to_json(saved_game.SavedGame(rules, self._players, start, turns, forfeit))

    def save(self, path: PathLike) -> None:
        """Write the game as JSON. A file that is there already must be a saved game too."""
        saved_game.check_destination(path)
        write_atomically(path, self.to_json())

    @classmethod
    def from_json(cls, text: str | bytes, seed: int | None = None) -> "Game":
        """Replay a saved game. If it is unfinished, `seed` gives the dice that follow."""
        saved = saved_game.from_json(decode(text) if isinstance(text, bytes) else text)
        rules = convert("rules", saved.rules, Rules)
        with located("start"):
            start = Position.parse(saved.start, rules)
        players = saved_game.checked_names(saved.players, rules.players)
        game = cls(seed=seed, start=start, players=players)
        for number, (die, piece) in enumerate(saved.turns, start=1):
            with located(f"move {number}"):
                game._add(Turn(game.position, die, piece, game.position.play(die, piece)))
        if saved.forfeit:
            unplayed_die, reason = saved.forfeit
            with located("forfeit"):
                game.record_forfeit(reason, unplayed_die)
        return game

    @classmethod
    def load(cls, path: PathLike, seed: int | None = None) -> "Game":
        """Read a game that `save` wrote. If it is unfinished, `seed` gives the dice that follow."""
        text = read_text(path)
        with located(path):
            return cls.from_json(text, seed)

    def save_animation(self, path: PathLike, speed: float = 1.0) -> None:
        """Write the game as a `.gif` or an `.mp4`, or its last position as a `.png`.

        A GIF has 640x704 pixels. A long game loses detail to stay under 5 MB, up to a few thousand
        rolls. An MP4 is H.264 at up to 25 frames a second, and needs the extra `video`. A PNG has
        1280x1408 pixels. Names may be in Latin, Greek or Cyrillic letters.
        """
        from ludo_env.render.animation import save_animation  # Slow to import.

        save_animation(self, path, speed)

    def __repr__(self) -> str:
        winners = " and ".join(self._players[player] for player in self.position.winners)
        outcome = f"won by {winners}" if winners else "unfinished"
        if self._forfeit:
            outcome = f"forfeited by {self._players[self._forfeit.player]}"
        return f"<Game of {', '.join(self._players)}: {len(self._turns)} rolls, {outcome}>"

    def _repr_html_(self) -> str:
        """The game as an animation, as notebooks show it."""
        from ludo_env.render.animation import animation_html

        return animation_html(self)


def places_after_forfeit(position: Position) -> tuple[int, ...]:
    """The side that is to move comes last, and those that stood behind it move up."""
    teams = teams_of(position.rules)
    places = list(position.places)
    offenders_place = places[position.player]
    for player, team in enumerate(teams):
        if team == teams[position.player]:
            places[player] = len(set(teams))
        elif places[player] > offenders_place:
            places[player] -= 1
    return tuple(places)


def replayed(start: Position, turns: Sequence[Turn], players: Sequence[str] | None) -> Game:
    """The record of turns that the engine has played. Any dice that follow are fresh."""
    game = Game(start=start, players=players)
    for turn in turns:
        game._add(turn)
    return game


def restore_roll(game: Game, die: int) -> None:
    """Put back the roll that was waiting, which a saved game does not hold."""
    if not game.position.legal_moves(die):
        raise LudoError(f"a {die} cannot be waiting for a move in '{game.position}'")
    game._die = int(die)
