"""The `[td]` section of a config."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval, MultipleOf

from ludo_env.errors import LudoError

MAX_ROUND = 2**21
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
    games_per_actor: Annotated[int, Interval(ge=1, le=4096)] = 96
    rolls_per_round: Annotated[int, Interval(ge=1, le=1024)] = 32  # For each of those games.
    mixed_rules: Share = 0.0  # The share of games whose house rules are drawn at random.
    mixed_pieces: Share = 0.0  # The same, for the number of pieces.
    mixed_blockades: Share = 0.0  # Of the games with drawn rules, those made to allow blockades.
    feature_version: Literal[1, 2, 3] | None = None  # None leaves it to the rules and the model.

    def __post_init__(self) -> None:
        rolls = self.actors * self.games_per_actor * self.rolls_per_round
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
