"""What to train, on which rules and for how long."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Interval

from ludo_agents.builtin import champion
from ludo_agents.loading.names import versioned_name
from ludo_env.errors import LudoError
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import build, canonical, check_version, later_defaults, typed_fields
from ludo_env.rules import Rules, stored_form
from ludo_training.algorithms import ALGORITHMS
from ludo_training.ppo.settings import SELF, PpoSettings
from ludo_training.td.settings import TdSettings

FORMAT_VERSION = 1

# The fields of the first release. Later ones are stored only where they are not at their default.
_FIRST_FIELDS = (
    *("algo", "seed", "minutes", "steps", "workers", "evaluations", "evaluation_games"),
    *("final_games", "checkpoint_seconds", "rules", "ppo", "td"),
)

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
    opponent: str | None = None  # Measured against, and by default PPO's rival. None is Hard.
    init_from: str | None = None  # A run folder or a model, whose weights the run starts with.
    trust_code: bool = False  # For the models that the config names.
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
        """From what a file holds, in which `rules` may also be the name of a preset."""
        check_version(data, FORMAT_VERSION)
        fields = {}
        for key, value in data.items():
            if canonical(str(key)) == "rules" and isinstance(value, str):
                fields[key] = {"preset": value}
            elif isinstance(value, os.PathLike):
                fields[key] = os.fspath(value)
            elif canonical(str(key)) != "version":
                fields[key] = value
        return build(cls, fields)

    def to_dict(self) -> dict[str, Any]:
        """Every setting that this algorithm reads, as TOML would hold it."""
        fields = _stored(self, _FIRST_FIELDS) | {"rules": stored_form(self.rules)}
        section = _stored(getattr(self, self.algo), ALGORITHMS[self.algo].first_fields)
        plain = {name: value for name, value in fields.items() if name not in ALGORITHMS}
        return {"version": FORMAT_VERSION} | plain | {self.algo: section}

    @property
    def measured_against(self) -> str:
        return "hard" if canonical(self.opponent or SELF) == SELF else str(self.opponent)

    def tuned(self, first_release: bool) -> "Config":
        """With PPO's `Tuning` spelled out."""
        tuning = self.ppo.tuning(first_release)._asdict()
        return dataclasses.replace(self, ppo=dataclasses.replace(self.ppo, **tuning))

    def pinned(self, first_release: bool = False) -> "Config":
        """With all that a later release could choose otherwise spelled out, as runs store it.

        With `first_release`, what is left open means what it meant then.
        """
        version = champion.FIRST if first_release else champion.NEWEST
        ppo = self.tuned(first_release).ppo

        def pin(name: Any) -> Any:
            return name and versioned_name(name, version)

        aimed = self.opponent and ppo.opponents == PpoSettings.opponents
        network = ppo.network or ("moves" if first_release else ppo.chosen_network)
        if network == "moves" == dataclasses.replace(ppo, network=None).chosen_network:
            network = None  # type: ignore[assignment]
        opponents = tuple(map(pin, (self.opponent,) if aimed else ppo.opponents))
        ppo = dataclasses.replace(
            ppo, opponents=opponents, partner=pin(ppo.partner), network=network
        )
        ppo = ppo if self.algo == "ppo" else self.ppo
        return dataclasses.replace(self, opponent=pin(self.opponent), ppo=ppo)

    def with_changes(self, **changes: Any) -> "Config":
        return dataclasses.replace(self, **typed_fields(Config, changes))


def _stored(settings: Any, first_fields: tuple[str, ...]) -> dict[str, Any]:
    unset = later_defaults(settings, first_fields)
    return {name: v for name, v in vars(settings).items() if v is not None and name not in unset}
