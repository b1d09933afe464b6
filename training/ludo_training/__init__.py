"""Training Ludo agents. Using anything here needs the `train` extra."""

from typing import TYPE_CHECKING, Any

from ludo_env.envs.opponents import Opponents
from ludo_env.errors import require
from ludo_env.rules import Rules

if TYPE_CHECKING:
    from ludo_training.vec_env import LudoVecEnv

__all__ = ["make_vec_env"]


def make_vec_env(
    num_envs: int,
    rules: Rules | None = None,
    opponents: Opponents = "hard",
    seed: int | None = None,
    **options: Any,
) -> "LudoVecEnv":
    """A Stable-Baselines3 `VecEnv`, with the options of `gymnasium.make("ludo_env:Ludo-v0")`."""
    require("stable_baselines3", "train")
    from ludo_training.vec_env import LudoVecEnv

    return LudoVecEnv(num_envs, rules=rules, opponents=opponents, seed=seed, **options)
