"""The `[td]` section of a config. docs/training.md explains each field."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from annotated_types import Interval, MultipleOf

from ludo_env.errors import LudoError

MAX_ROUND = 2**21
# A game's result reaches its earlier positions by at most one round's rolls in each round. Four
# players need hundreds of rolls for a game, so a run with few rounds never learns the opening.
_ENOUGH_ROUNDS = 500
_FEWEST_GAMES = 16  # For each actor. Fewer games give too few different positions to a round.
_MOST_GAMES = 96
_SMALLEST_WHITENED_BATCH = 4096  # One of its steps costs as much as playing that many rolls.

Width = Annotated[int, Interval(ge=64, le=2048), MultipleOf(64)]
Share = Annotated[float, Interval(ge=0, le=1)]


@dataclass(frozen=True)
class TdSettings:
    opponent: Literal["self", "random", "easy", "normal", "hard"] = "self"
    first_layer: Width = 128
    second_layer: Width = 64
    trace_decay: Share = 0.9  # Lambda.
    exploration: Share = 0.02  # The share of rolls answered with a random move.
    optimiser: Literal["adam", "whitened"] = "adam"
    learning_rate: Annotated[float, Interval(gt=0, le=1)] = 5e-3  # Falls to zero over the run.
    batch_size: Annotated[int, Interval(ge=16, le=65536)] = 256
    epochs: Annotated[int, Interval(ge=1, le=16)] = 1
    actors: Annotated[int, Interval(ge=1, le=256)] = 4
    games_per_actor: Annotated[int, Interval(ge=1, le=4096)] | None = None  # See `settled`.
    rolls_per_round: Annotated[int, Interval(ge=1, le=1024)] = 32  # For each of those games.
    mixed_rules: Share = 0.0  # The share of games whose house rules are drawn at random.
    mixed_pieces: Share = 0.0  # The same, for the number of pieces.
    mixed_blockades: Share = 0.0  # Of the games with drawn rules, those made to allow blockades.
    feature_version: Literal[1, 2, 3] | None = None  # None leaves it to the rules and the model.

    def __post_init__(self) -> None:
        rolls = self.actors * (self.games_per_actor or _MOST_GAMES) * self.rolls_per_round
        if rolls > MAX_ROUND:
            raise LudoError(
                f"actors times games_per_actor times rolls_per_round is at most {MAX_ROUND:,}, "
                f"not {rolls:,}"
            )
        if self.optimiser == "whitened" and self.batch_size < _SMALLEST_WHITENED_BATCH:
            raise LudoError(
                f'optimiser = "whitened" needs a batch_size of at least '
                f"{_SMALLEST_WHITENED_BATCH:,}, not {self.batch_size:,}"
            )

    def settled(self, steps: int | None, from_scratch: bool) -> "TdSettings":
        """With `games_per_actor`, if it was left open, low enough for the run to learn in time."""
        if self.games_per_actor is not None:
            return self
        games = _MOST_GAMES
        if steps and from_scratch and self.optimiser == "adam":
            games = steps // (_ENOUGH_ROUNDS * self.actors * self.rolls_per_round)
        return replace(self, games_per_actor=min(max(games, _FEWEST_GAMES), _MOST_GAMES))
