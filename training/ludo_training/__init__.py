"""Training Ludo agents. Using anything here needs the `train` extra."""

import importlib
from typing import TYPE_CHECKING, Any

from ludo_env import __version__
from ludo_env.envs.options import Opponents
from ludo_env.errors import require
from ludo_env.rules import RulesLike
from ludo_training.loop import Figures
from ludo_training.runs.folder import CurvePoint
from ludo_training.sweeps.driver import sweep
from ludo_training.sweeps.results import Sweep
from ludo_training.training import Run, train

if TYPE_CHECKING:
    from ludo_training.ppo.algorithm import PpoBatch, ppo_loss
    from ludo_training.ppo.network import to_torch
    from ludo_training.sb3_policies import LudoPolicy, MaskableLudoPolicy, to_sb3
    from ludo_training.vec_env import LudoVecEnv

__all__ = [
    "CurvePoint",
    "Figures",
    "LudoPolicy",
    "MaskableLudoPolicy",
    "PpoBatch",
    "Run",
    "Sweep",
    "__version__",
    "make_vec_env",
    "ppo_loss",
    "sweep",
    "to_sb3",
    "to_torch",
    "train",
]

# These import torch, which is slow, so each is looked up only when it is used. The table has its
# module, and the library that it needs.
_IMPORTED_LATE = {
    "PpoBatch": ("ppo.algorithm", "torch"),
    "ppo_loss": ("ppo.algorithm", "torch"),
    "to_torch": ("ppo.network", "torch"),
    "LudoPolicy": ("sb3_policies", "sb3_contrib"),
    "MaskableLudoPolicy": ("sb3_policies", "sb3_contrib"),
    "to_sb3": ("sb3_policies", "sb3_contrib"),
}


def make_vec_env(
    num_envs: int,
    rules: RulesLike = None,
    opponents: Opponents = "hard",
    seed: int | None = None,
    **options: Any,
) -> "LudoVecEnv":
    """Return a Stable-Baselines3 `VecEnv`. It takes the options of the Gymnasium environment.

    Examples:
        >>> envs = make_vec_env(8, {"players": 2}, seed=0)
        >>> envs.reset().shape[0], envs.action_masks().shape
        (8, (8, 4))
    """
    require("stable_baselines3", "train")
    from ludo_training.vec_env import LudoVecEnv

    return LudoVecEnv(num_envs, rules=rules, opponents=opponents, seed=seed, **options)


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_LATE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, library = _IMPORTED_LATE[name]
    require(library, "train")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
