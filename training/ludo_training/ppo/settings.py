"""The `[ppo]` section of a training config."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from annotated_types import Interval, Len

from ludo_env.agent import Agent
from ludo_env.errors import LudoError, located
from ludo_env.files.imports import is_import_path
from ludo_env.files.validation import choose_name
from ludo_env.rules import Rules

SELF = "self"
"""The opponent that stands for the learner itself, now and in the past."""

Fraction = Annotated[float, Interval(ge=0, le=1)]
Weight = Annotated[float, Interval(gt=0, le=1e6)]
Layers = Annotated[tuple[Annotated[int, Interval(ge=1, le=2048)], ...], Len(1, 8)]
Part = str | Callable[..., Any]
"""The name of one of ours, or a user's function or class: itself, or as "module:attribute"."""

_BUILT_IN = {
    "observation": ("tactical", "onehot", "board"),
    "reward": ("win", "place", "shaped"),
    "network": ("moves", "track"),
}
_PAID_AT_THE_END = ("win", "place")

MAX_ROLLOUT, MAX_BOARD_ROLLOUT = 2**21, 2**18  # At either, the observations fill about 2 GiB.


@dataclass(frozen=True)
class PpoSettings:
    """docs/ppo.md explains each field."""

    observation: Part = "tactical"
    reward: Part = "win"

    # Each rival seat of each game is drawn from these: any agents that `load` takes, and "self".
    opponents: Annotated[tuple[str | Agent, ...], Len(1, 64)] = ("hard",)
    opponent_weights: tuple[Weight, ...] = ()  # One for each opponent; equal if left out.
    curriculum: Fraction = 0.0  # Over this share of the run, opponents join in the order given.
    snapshots: Annotated[int, Interval(ge=1, le=64)] = 4  # How many past selves are kept.
    snapshot_every: Annotated[int, Interval(ge=1)] = 500_000  # Steps.

    envs: Annotated[int, Interval(ge=1, le=65_536)] = 512
    rollout_steps: Annotated[int, Interval(ge=1, le=65_536)] = 16  # By each game between updates.
    batch_size: Annotated[int, Interval(ge=2, le=MAX_ROLLOUT)] = 2048  # Or the whole rollout.
    epochs: Annotated[int, Interval(ge=1, le=100)] = 1
    learning_rate: Annotated[float, Interval(gt=0, le=1)] = 8e-3  # Falls to zero over the run.
    gamma: Annotated[float, Interval(gt=0, le=1)] = 1.0
    gae_lambda: Fraction = 0.75
    clip_range: Annotated[float, Interval(gt=0, le=1)] = 0.2
    entropy_bonus: Fraction = 0.01  # Falls to zero over the run.

    policy_layers: Layers = (32, 32)
    value_layers: Layers = (64, 32)
    torch_threads: Annotated[int, Interval(ge=1, le=256)] = 1  # More pay off for wide layers.

    network: Part | None = None  # None is the one that suits the observation.
    partner: str | Agent = SELF  # Under teams.
    past_selves: Fraction = 0.2  # The share of "self" that snapshots play.
    device: str = "cpu"
    lookahead: bool | None = None  # None is left to `settled`.
    optimiser: Literal["soap", "adam"] = "soap"

    def __post_init__(self) -> None:
        for name, choices in _BUILT_IN.items():
            value = getattr(self, name)
            if not (value is None or callable(value) or is_import_path(value)):
                with located(name):
                    object.__setattr__(self, name, choose_name("value", value, choices))
        if self.opponent_weights and len(self.opponent_weights) != len(self.opponents):
            raise LudoError(
                f"opponent_weights needs one weight for each of the {len(self.opponents)} "
                f"opponents, not {len(self.opponent_weights)}"
            )
        rollout = self.envs * self.rollout_steps
        limit = MAX_BOARD_ROLLOUT if self.observation == "board" else MAX_ROLLOUT
        if rollout > limit:
            raise LudoError(f"envs times rollout_steps is at most {limit:,}, not {rollout:,}")
        if self.lookahead and self.reward not in _PAID_AT_THE_END:
            raise LudoError(
                'lookahead needs the reward "win" or "place": the position after a move does not '
                "show what the move itself earned"
            )

    def settled(self, rules: Rules, from_scratch: bool) -> "PpoSettings":
        """With `lookahead`, if it was left open, on only where it is known to help."""
        suits = (
            self.reward in _PAID_AT_THE_END
            and self.observation in _BUILT_IN["observation"]
            and self.chosen_network in _BUILT_IN["network"]
            and len(rules.colours) == 2  # With more, the critic's errors cost more than the luck.
            and from_scratch  # A trained policy must not follow a critic that is not.
        )
        return replace(self, lookahead=suits) if self.lookahead is None else self

    @property
    def chosen_network(self) -> Part:
        return self.network or ("track" if self.observation in ("onehot", "board") else "moves")
