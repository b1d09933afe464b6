"""The `[ppo]` section of a training config."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from annotated_types import Interval, Len

from ludo_agents.builtin import BOTS
from ludo_agents.models.move_inputs import NETWORKS, default_network
from ludo_env.agent import Agent
from ludo_env.core.rewards import REWARDS
from ludo_env.errors import LudoError, brief, located
from ludo_env.files.imports import is_import_path
from ludo_env.files.validation import choose_name
from ludo_env.observations.encoder import OBSERVATIONS
from ludo_env.rules import Rules, teams_of

SELF = "self"
"""The opponent that stands for the learner itself, now and in the past."""

Fraction = Annotated[float, Interval(ge=0, le=1)]
Weight = Annotated[float, Interval(ge=0, le=1e6)]
Layers = Annotated[tuple[Annotated[int, Interval(ge=1, le=2048)], ...], Len(1, 8)]
Part = str | Callable[..., Any]
"""The name of a built-in one, or a user's function or class: itself, or as "module:attribute"."""

_BUILT_IN = {"observation": OBSERVATIONS, "reward": REWARDS, "network": NETWORKS}

# At either limit, the observations fill about 2 GiB.
MAX_ROLLOUT = 2**21
MAX_BOARD_ROLLOUT = 2**18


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
    entropy_bonus: Fraction | None = None  # Falls to zero over the run. None is left to `settled`.

    policy_layers: Layers = (64, 32)
    value_layers: Layers = (64, 32)
    torch_threads: Annotated[int, Interval(ge=1, le=256)] = 1  # More pay off for wide layers.

    network: Part | None = None  # None is the one that suits the observation.
    partner: str | Agent = SELF  # Under teams.
    past_selves: Fraction = 0.2  # The share of "self" that snapshots play.
    device: str = "cpu"
    lookahead: bool | None = None  # None is left to `settled`.
    lookahead_rolls: Annotated[float, Interval(gt=0, le=100)] = 2.0  # The critic's, for each step.
    optimiser: Literal["soap", "adam"] = "soap"
    loss: Part | None = None  # None is `ppo_loss`.

    def __post_init__(self) -> None:
        for name, choices in _BUILT_IN.items():
            value = getattr(self, name)
            if not (value is None or _is_own(value)):
                with located(name):
                    object.__setattr__(self, name, choose_name("value", value, tuple(choices)))
        if not (self.loss is None or _is_own(self.loss)):
            raise LudoError(f'loss is a function or "module:attribute", not {brief(self.loss)}')
        if self.opponent_weights and len(self.opponent_weights) != len(self.opponents):
            raise LudoError(
                f"opponent_weights needs one weight for each of the {len(self.opponents)} "
                f"opponents, not {len(self.opponent_weights)}"
            )
        if self.opponent_weights and not any(self.opponent_weights):
            raise LudoError("opponent_weights cannot all be 0")
        rollout = self.envs * self.rollout_steps
        limit = MAX_BOARD_ROLLOUT if self.observation == "board" else MAX_ROLLOUT
        if rollout > limit:
            raise LudoError(f"envs times rollout_steps is at most {limit:,}, not {rollout:,}")

    def settled(self, rules: Rules, from_scratch: bool) -> "PpoSettings":
        """With `lookahead` and `entropy_bonus` filled in, if they were left open."""
        has_two_sides = len(set(teams_of(rules))) == 2  # Then the place is the win.
        pays_the_win = self.reward == "win" or (self.reward == "place" and has_two_sides)
        maximises_wins = pays_the_win and self.gamma == 1
        if self.lookahead and not maximises_wins:
            raise LudoError(
                'lookahead needs the reward "win" and gamma = 1: its critic learns only the chance '
                "of winning"
            )
        lookahead = self.lookahead
        if lookahead is None:  # It is on where its critic learns the very task that was asked for.
            lookahead = (
                maximises_wins
                and self.sole_opponent is not None
                and (self.partner == SELF or not rules.teams)
                and not _is_own(self.observation)
                and not _is_own(self.chosen_network)
                and from_scratch  # A trained policy would first have to wait for its critic.
            )
        entropy_bonus = self.entropy_bonus
        if entropy_bonus is None:  # Advantages with no noise in them push far harder against it.
            entropy_bonus = 0.3 if lookahead else 0.01
        return replace(self, lookahead=lookahead, entropy_bonus=entropy_bonus)

    @property
    def sole_opponent(self) -> str | None:
        """The scripted bot, or "self", that plays every rival seat. None for any other rivals."""
        weights = self.opponent_weights or [1] * len(self.opponents)
        first, *others = itertools.compress(self.opponents, weights)
        if isinstance(first, str) and first in (*BOTS, SELF) and all(o == first for o in others):
            return first
        return None

    @property
    def chosen_network(self) -> Part:
        return self.network or default_network(self.observation)


def _is_own(part: object) -> bool:
    return callable(part) or is_import_path(part)
