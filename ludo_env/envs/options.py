"""What an environment can be asked for, checked once. docs/environments.md explains each option."""

import numbers
from dataclasses import dataclass, fields

from ludo_env.compiled.threads import MAX_WORKERS
from ludo_env.core.rewards import REWARDS
from ludo_env.envs.episodes import ILLEGAL, NO_LIMIT
from ludo_env.envs.opponents import Opponents
from ludo_env.envs.own_observation import ObservationFunction
from ludo_env.envs.transition import RewardFunction
from ludo_env.errors import LudoError, brief
from ludo_env.files.imports import import_named, is_import_path
from ludo_env.files.validation import choose_name, true_or_false, whole_number
from ludo_env.rules import Rules, checked_rules

ONE_SEAT_ONLY = ("opponents", "partner", "seat")
MANY_GAMES_ONLY = ("workers",)


@dataclass(frozen=True)
class Options:
    rules: Rules
    observation: str | ObservationFunction = "tactical"
    reward: str | RewardFunction = "win"
    gamma: float = 1.0
    auto_move: bool = True
    illegal: str = "lose"
    max_episode_steps: int | None = None
    record: bool = False
    render_mode: str | None = None
    opponents: Opponents = "hard"
    partner: Opponents | None = None
    seat: int | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        rules, limit = checked_rules(self.rules), self.max_episode_steps
        if not isinstance(self.gamma, numbers.Real) or not 0 < self.gamma <= 1:
            raise LudoError(f"gamma must be above 0 and at most 1, not {brief(self.gamma)}")
        reward = import_named(str(self.reward)) if is_import_path(self.reward) else self.reward
        if isinstance(limit, numbers.Integral) and limit == -1:  # Gymnasium's word for no limit.
            limit = None
        vars(self).update(
            rules=rules,
            reward=reward if callable(reward) else choose_name("reward", reward, REWARDS),
            auto_move=true_or_false("auto_move", self.auto_move),
            illegal=choose_name("value of illegal", self.illegal, ILLEGAL),
            max_episode_steps=_number_or_none("max_episode_steps", limit, 1, NO_LIMIT),
            record=true_or_false("record", self.record),
            seat=_number_or_none("seat", self.seat, 0, rules.players - 1),
            workers=_number_or_none("workers", self.workers, 1, MAX_WORKERS),
        )


OPTION_NAMES = tuple(field.name for field in fields(Options))


def _number_or_none(what: str, value: object, lowest: int, highest: int) -> int | None:
    return None if value is None else whole_number(what, value, lowest, highest)
