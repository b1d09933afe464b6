"""The `[ppo]` section of a training config."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from annotated_types import Interval, Len

from ludo_env.errors import LudoError, located
from ludo_env.files.imports import is_import_path
from ludo_env.files.validation import choose_name

SELF = "self"
"""The opponent that stands for the learner itself, now and in the past."""

Fraction = Annotated[float, Interval(ge=0, le=1)]
Weight = Annotated[float, Interval(gt=0, le=1e6)]
Layers = Annotated[tuple[Annotated[int, Interval(ge=1, le=2048)], ...], Len(1, 8)]

_BUILT_IN = {
    "observation": ("tactical", "onehot", "board"),
    "reward": ("win", "place", "shaped"),
    "network": ("moves", "track"),
}

MAX_ROLLOUT, MAX_BOARD_ROLLOUT = 2**21, 2**18  # Either keeps a rollout within 2 GiB.


class Tuning(NamedTuple):
    """The settings whose defaults are not the first release's."""

    batch_size: int
    learning_rate: float  # Falls to zero over the run.
    gae_lambda: float


_DEFAULTS, _FIRST_DEFAULTS = Tuning(4096, 8e-3, 0.75), Tuning(2048, 5e-3, 0.85)


@dataclass(frozen=True)
class PpoSettings:
    # These, and `network` below, may also name the user's own, as "module:attribute".
    observation: str = "tactical"
    reward: str = "win"

    # Each rival seat of each game is drawn from these: any agents that `load` takes, and "self".
    opponents: Annotated[tuple[str, ...], Len(1, 64)] = ("hard",)
    opponent_weights: tuple[Weight, ...] = ()  # One for each opponent; equal if left out.
    curriculum: Fraction = 0.0  # Over this share of the run, opponents join in the order given.
    snapshots: Annotated[int, Interval(ge=1, le=64)] = 4  # How many past selves are kept.
    snapshot_every: Annotated[int, Interval(ge=1)] = 500_000  # Steps.

    envs: Annotated[int, Interval(ge=1, le=65_536)] = 512
    rollout_steps: Annotated[int, Interval(ge=1, le=65_536)] = 32  # By each game between updates.
    batch_size: Annotated[int, Interval(ge=2, le=MAX_ROLLOUT)] | None = None  # See `tuning`.
    epochs: Annotated[int, Interval(ge=1, le=100)] = 1
    learning_rate: Annotated[float, Interval(gt=0, le=1)] | None = None
    gamma: Annotated[float, Interval(gt=0, le=1)] = 1.0
    gae_lambda: Fraction | None = None
    clip_range: Annotated[float, Interval(gt=0, le=1)] = 0.2
    entropy_bonus: Fraction = 0.01  # Falls to zero over the run.

    policy_layers: Layers = (32, 32)
    value_layers: Layers = (64, 32)
    torch_threads: Annotated[int, Interval(ge=1, le=256)] = 1  # More pay off for wide layers.

    network: str | None = None  # None is the one that suits the observation.
    partner: str = SELF  # Under teams.
    past_selves: Fraction = 0.2  # The share of "self" that snapshots play.
    device: str = "cpu"
    optimiser: Literal["soap", "adam"] = "soap"

    def __post_init__(self) -> None:
        for name, choices in _BUILT_IN.items():
            if (value := getattr(self, name)) is not None and not is_import_path(value):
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
        if rollout % (batch_size := self.tuning().batch_size):
            raise LudoError(
                f"batch_size must divide envs times rollout_steps, which is {rollout:,}, "
                f"but it is {batch_size:,}"
            )

    def tuning(self, first_release: bool = False) -> Tuning:
        """What the config gives, and the defaults for what it leaves open."""
        defaults = _FIRST_DEFAULTS if first_release else _DEFAULTS
        if self.envs * self.rollout_steps % defaults.batch_size:
            defaults = defaults._replace(batch_size=_FIRST_DEFAULTS.batch_size)
        given = {name: getattr(self, name) for name in Tuning._fields}
        return defaults._replace(**{name: v for name, v in given.items() if v is not None})

    @property
    def chosen_network(self) -> str:
        return self.network or ("track" if self.observation in ("onehot", "board") else "moves")
