"""A sweep's file: base settings, a grid of changes to them, and seeds."""

import dataclasses
import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Interval

from ludo_env.errors import LudoError, brief, located
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import canonical, check_version, convert, named_fields
from ludo_training.config import Config

FORMAT_VERSION = 1
MAX_SETTINGS = 1000
MAX_SEEDS = 100
DEFAULT_SEEDS = 3

_SET_BY_THE_SWEEP = {"seed": "use seeds at the top level", "workers": "each run gets one core"}


@dataclass(frozen=True)
class Setting:
    """One cell of the grid."""

    values: tuple[str, ...]  # One for each axis, as text.
    config: Config
    _as_first_released: bool = False

    @property
    def pinned(self) -> Config:
        return self.config.pinned(self._as_first_released)

    @property
    def folder_name(self) -> str:
        """Any change to the config changes this, so unlike runs are never mixed."""
        config = self.config.tuned(first_release=True) if self._as_first_released else self.pinned
        digest = hashlib.sha256(json.dumps(config.to_dict()).encode()).hexdigest()[:8]
        words = re.findall(r"[a-z0-9]+(?:\.[0-9]+)?", " ".join(self.values).lower())
        return "-".join([*words, ""])[:60] + digest

    def as_found_in(self, folder: Path) -> "Setting":
        """Runs that the first release began go on with its champion, networks and defaults."""
        earlier = dataclasses.replace(self, _as_first_released=True)
        return earlier if (folder / earlier.folder_name).is_dir() else self


@dataclass(frozen=True)
class Plan:
    axes: tuple[str, ...]
    settings: tuple[Setting, ...]
    seeds: tuple[int, ...]

    @classmethod
    def load(cls, path: PathLike) -> "Plan":
        return read_toml(path, cls.from_dict)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Plan":
        check_version(data, FORMAT_VERSION)
        fields = named_fields(data, ("version", "seeds", "base", "grid"))
        base, grid = (_dotted(name, fields.get(name, {})) for name in ("base", "grid"))
        choices = [values if isinstance(values, list) else [values] for values in grid.values()]
        if empty := [axis for axis, values in zip(grid, choices, strict=True) if not values]:
            raise LudoError(f"grid: {empty[0]} has no values")
        if (size := math.prod(map(len, choices))) > MAX_SETTINGS:
            raise LudoError(f"grid: {size:,} settings are more than the limit of {MAX_SETTINGS:,}")
        settings: dict[str, Setting] = {}
        for values in itertools.product(*choices):
            config = _config(base | dict(zip(grid, values, strict=True)))
            setting = Setting(tuple(map(_text, values)), config)
            twin = settings.setdefault(json.dumps(config.pinned().to_dict()), setting)
            if twin is not setting:
                first, second = (", ".join(each.values) for each in (twin, setting))
                raise LudoError(f"grid: ({first}) and ({second}) would train the same thing")
        return cls(
            tuple(grid), tuple(settings.values()), _seeds(fields.get("seeds", DEFAULT_SEEDS))
        )


def _dotted(name: str, section: object) -> dict[str, Any]:
    """A section's values by dotted keys, such as `ppo.reward`, however they were nested."""
    with located(name):
        if not isinstance(section, Mapping):
            raise LudoError(f"expected a section of training settings, not {brief(section)}")
        entries: dict[str, Any] = {}
        for key, value in _leaves(section):
            key = "rules.preset" if key == "rules" else key
            if key in _SET_BY_THE_SWEEP:
                raise LudoError(f"{key} cannot be set here: {_SET_BY_THE_SWEEP[key]}")
            if key in entries:
                raise LudoError(f"{key} is given twice")
            entries[key] = value
        return entries


def _leaves(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{canonical(key)}.")
        else:
            yield prefix + canonical(key), value


def _config(entries: Mapping[str, Any]) -> Config:
    fields: dict[str, Any] = {"workers": 1}
    for key, value in entries.items():
        section, dot, name = key.partition(".")
        if not dot:
            fields[key] = value
        elif isinstance(fields.setdefault(section, {}), dict):
            fields[section][name] = value
        else:
            raise LudoError(f"{section} is given both as a value and as a section")
    config = Config.from_dict(fields)
    if config.minutes is None and config.steps is None:
        raise LudoError("base: give each run a budget, as minutes or steps")
    return config


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _seeds(given: object) -> tuple[int, ...]:
    """A list of seeds, or how many there are."""
    if not isinstance(given, list):
        count = convert("seeds", given, Annotated[int, Interval(ge=1, le=MAX_SEEDS)])
        return tuple(range(1, count + 1))
    seeds = convert("seeds", given, tuple[Annotated[int, Interval(ge=0, lt=2**63)], ...])
    if not 1 <= len(seeds) <= MAX_SEEDS or len(set(seeds)) < len(seeds):
        raise LudoError(f"seeds: give from 1 to {MAX_SEEDS} different seeds, not {brief(given)}")
    return tuple(seeds)
