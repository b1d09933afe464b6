"""The options that every kind of match takes."""

import numbers
from dataclasses import dataclass
from typing import Any

from ludo_agents.loading.registry import LoadedAgent, load
from ludo_env.compiled.threads import MAX_WORKERS
from ludo_env.errors import LudoError, brief
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import choose_name, true_or_false, whole_number

PATIENCE_SECONDS = 60

_LONGEST_MOVE_TIME = 86_400


@dataclass(frozen=True)
class MatchOptions:
    """How games are run. `evaluate` describes each field.

    A public function makes one of these from its keywords, and passes it inward whole.
    """

    on_fault: str = "stop"
    move_time: float | None = None
    workers: int | None = None
    ray: str | None = None
    allow_pickle: bool = False
    trust_code: bool = False
    progress: bool = False

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "on_fault": choose_name("on_fault", self.on_fault, ("stop", "forfeit")),
            "allow_pickle": true_or_false("allow_pickle", self.allow_pickle),
            "trust_code": true_or_false("trust_code", self.trust_code),
            "progress": true_or_false("progress", self.progress),
        }
        if self.move_time is not None:
            checked["move_time"] = _checked_move_time(self.move_time)
        if self.workers is not None:
            checked["workers"] = whole_number("workers", self.workers, 1, MAX_WORKERS)
        if not isinstance(self.ray, str | None):
            raise LudoError(f'ray is an address, "HOST:PORT" or "auto", not {brief(self.ray)}')
        vars(self).update(checked)

    @property
    def forfeits(self) -> bool:
        return self.on_fault == "forfeit"

    @property
    def patience(self) -> float | None:
        """The seconds that a hosted agent has for whatever `move_time` does not limit."""
        return PATIENCE_SECONDS if self.forfeits or self.move_time else None

    def load(self, name: PathLike, seed: int | None = None, **parts: Any) -> LoadedAgent:
        """`load`, with the trust that these options give."""
        return load(name, seed, allow_pickle=self.allow_pickle, trust_code=self.trust_code, **parts)


def _checked_move_time(seconds: Any) -> float:
    is_number = isinstance(seconds, numbers.Real) and not isinstance(seconds, bool)
    if not (is_number and 0 < seconds <= _LONGEST_MOVE_TIME):
        raise LudoError(
            f"the move time is above 0 and at most {_LONGEST_MOVE_TIME:,} seconds, "
            f"not {brief(seconds)}"
        )
    return float(seconds)
