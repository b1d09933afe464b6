"""A sweep's file: base settings, a grid of changes to them, and seeds."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Interval

from ludo_env.errors import LudoError, brief, located
from ludo_env.files.validation import canonical, check_version, convert, named_fields
from ludo_env.rules import checked_rules
from ludo_training.config import Config, Settings, as_in_a_file, settings_of
from ludo_training.runs import migrations, parts

_FORMAT_VERSION = 1
_MAX_CELLS = 1000
_MAX_SEEDS = 100
_DEFAULT_SEEDS = 3

_SET_BY_THE_SWEEP = {"seed": "use seeds at the top level", "workers": "each run gets one core"}


@dataclass(frozen=True)
class Cell:
    """One combination of the grid's values."""

    values: tuple[str, ...]  # One for each axis, as text.
    settings: Settings

    def config(self, version: int = migrations.FORMAT_VERSION) -> Config:
        """With the defaults that runs of that format version had."""
        return Config.from_dict(migrations.upgraded(self.settings, version))


@dataclass(frozen=True)
class Plan:
    axes: tuple[str, ...]
    cells: tuple[Cell, ...]
    seeds: tuple[int, ...]

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Plan":
        check_version(data, _FORMAT_VERSION)
        fields = named_fields(as_in_a_file(data), ("version", "seeds", "base", "grid"))
        base, grid = (_dotted(name, fields.get(name, {})) for name in ("base", "grid"))
        choices = [values if isinstance(values, list) else [values] for values in grid.values()]
        if empty := [axis for axis, values in zip(grid, choices, strict=True) if not values]:
            raise LudoError(f"grid: {empty[0]} has no values")
        if (size := math.prod(map(len, choices))) > _MAX_CELLS:
            raise LudoError(f"grid: {size:,} settings are more than the limit of {_MAX_CELLS:,}")
        cells: dict[str, Cell] = {}
        for values in itertools.product(*choices):
            settings = _settings(base | dict(zip(grid, values, strict=True)))
            cell = Cell(tuple(map(_text, values)), settings)
            parts.require_names(config := cell.config())
            if (twin := cells.setdefault(json.dumps(config.to_dict()), cell)) is not cell:
                first, second = (", ".join(each.values) for each in (twin, cell))
                raise LudoError(f"grid: ({first}) and ({second}) would train the same thing")
        return cls(tuple(grid), tuple(cells.values()), _seeds(fields.get("seeds", _DEFAULT_SEEDS)))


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
            yield from _leaves(value, f"{prefix}{canonical(str(key))}.")
        else:
            yield prefix + canonical(str(key)), value


def _settings(entries: Mapping[str, Any]) -> Settings:
    fields: Settings = {"workers": 1}
    for key, value in entries.items():
        section, dot, name = key.partition(".")
        if not dot:
            fields[key] = value
        elif isinstance(fields.setdefault(section, {}), dict):
            fields[section][name] = value
        else:
            raise LudoError(f"{section} is given both as a value and as a section")
    if "preset" in fields.get("rules", ()):  # It may be any form of rules, under the other keys.
        with located("rules"):
            start = checked_rules(fields["rules"].pop("preset"))
        fields["rules"] = start.to_dict() | fields["rules"]
    settings = settings_of(fields)
    if not settings.keys() & {"minutes", "steps", "task"}:
        raise LudoError("base: give each run a budget, as minutes or steps")
    return settings


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _seeds(given: object) -> tuple[int, ...]:
    """A list of seeds, or how many there are."""
    if not isinstance(given, list):
        count = convert("seeds", given, Annotated[int, Interval(ge=1, le=_MAX_SEEDS)])
        return tuple(range(1, count + 1))
    seeds = convert("seeds", given, tuple[Annotated[int, Interval(ge=0, lt=2**63)], ...])
    if not 1 <= len(seeds) <= _MAX_SEEDS or len(set(seeds)) < len(seeds):
        raise LudoError(f"seeds: give from 1 to {_MAX_SEEDS} different seeds, not {brief(given)}")
    return tuple(seeds)
