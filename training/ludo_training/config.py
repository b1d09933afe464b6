"""What to train, on which rules and for how long."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Interval

from ludo_env.errors import LudoError
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import build, canonical, check_version
from ludo_env.rules import Rules
from ludo_training.ppo.settings import PpoSettings
from ludo_training.td.settings import TdSettings

FORMAT_VERSION = 1

Games = Annotated[int, Interval(ge=12, le=10**7)]


@dataclass(frozen=True)
class Config:
    """The top level of a training file. docs/training.md explains each field."""

    algo: Literal["ppo", "td"] = "ppo"
    seed: Annotated[int, Interval(ge=0, lt=2**63)] | None = None  # None draws one.
    minutes: Annotated[float, Interval(gt=0, le=10**6)] | None = None
    steps: Annotated[int, Interval(ge=1, le=10**15)] | None = None
    workers: Annotated[int, Interval(ge=1, le=256)] | None = None  # None uses every core.
    evaluations: Annotated[int, Interval(ge=1, le=1000)] = 12
    evaluation_games: Games = 2400
    final_games: Games = 20_000
    checkpoint_seconds: Annotated[float, Interval(ge=0, le=86_400)] = 30.0
    trust_code: bool = False
    rules: Rules = field(default_factory=Rules)
    ppo: PpoSettings = field(default_factory=PpoSettings)
    td: TdSettings = field(default_factory=TdSettings)

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise LudoError("give minutes or steps, not both")

    @classmethod
    def load(cls, path: PathLike) -> "Config":
        return read_toml(path, cls.from_dict)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Config":
        """From the table of a file, in which `rules` may also be the name of a preset."""
        check_version(data, FORMAT_VERSION)
        fields = {}
        for key, value in data.items():
            if canonical(key) == "rules" and isinstance(value, str):
                fields[key] = {"preset": value}
            elif canonical(key) != "version":
                fields[key] = value
        return build(cls, fields)

    def to_dict(self) -> dict[str, Any]:
        """Every setting that this algorithm reads, as TOML would hold it."""
        fields = dataclasses.asdict(self, dict_factory=_without_none)
        del fields["td" if self.algo == "ppo" else "ppo"]
        return {"version": FORMAT_VERSION} | fields


def _without_none(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in pairs if value is not None}
