"""A sweep's file: base settings, a grid of changes to them, and seeds."""

import itertools
import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from annotated_types import Interval

from ludo_env.errors import LudoError, brief, located
from ludo_env.files.validation import canonical, check_version, convert, named_fields
from ludo_training.config import BUDGETS, Config, Settings, as_in_a_file, merged
from ludo_training.runs import parts

_FORMAT_VERSION = 1
_MAX_CELLS = 1000
_MAX_SEEDS = 100
_DEFAULT_SEEDS = 3

_SET_BY_THE_SWEEP = {"seed": "use seeds at the top level", "workers": "each run gets one core"}


@dataclass(frozen=True)
class Cell:
    """One combination of the grid's values."""

    values: tuple[str, ...]  # One for each axis, as text.
    config: Config  # It has no seed yet.


@dataclass(frozen=True)
class Plan:
    axes: tuple[str, ...]
    cells: tuple[Cell, ...]
    seeds: tuple[int, ...]

    @classmethod
    def from_dict(
        cls, data: Mapping[str, Any], with_defaults: Callable[[Settings], Settings] = dict
    ) -> "Plan":
        """Check every cell. `with_defaults` may fill in what a cell's settings leave open."""
        check_version(data, _FORMAT_VERSION)
        fields = named_fields(as_in_a_file(data), ("version", "seeds", "base", "grid"))
        with located("base"):
            base = merged(_table(fields.get("base", {})))
        with located("grid"):
            grid = _axes(_table(fields.get("grid", {})))

        cells: dict[str, Cell] = {}
        for values in itertools.product(*grid.values()):
            settings = _settings(base, dict(zip(grid, values, strict=True)))
            cell = Cell(tuple(map(_text, values)), Config.from_dict(with_defaults(settings)))
            parts.require_names(cell.config)
            twin = cells.setdefault(json.dumps(cell.config.to_dict()), cell)
            if twin is not cell:
                first, second = (", ".join(each.values) for each in (twin, cell))
                raise LudoError(f"grid: ({first}) and ({second}) would train the same thing")
        return cls(tuple(grid), tuple(cells.values()), _seeds(fields.get("seeds", _DEFAULT_SEEDS)))


def _table(section: object) -> Mapping[str, Any]:
    if not isinstance(section, Mapping):
        raise LudoError(f"expected a section of training settings, not {brief(section)}")
    return section


def _axes(grid: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The values of each setting that varies, by its dotted name, such as `ppo.reward`."""
    axes = {}
    for name, given in _leaves(grid):
        values = given if isinstance(given, list) else [given]
        if not values:
            raise LudoError(f"{name} has no values")
        if name == "rules" and all(isinstance(value, str) for value in values):
            name = "rules.preset"
        if name in axes:
            raise LudoError(f"{name} is given twice")
        axes[name] = values
    size = math.prod(map(len, axes.values()))
    if size > _MAX_CELLS:
        raise LudoError(f"{size:,} settings are more than the limit of {_MAX_CELLS:,}")
    return axes


def _leaves(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{canonical(str(key))}.")
        else:
            yield prefix + canonical(str(key)), value


def _settings(base: Settings, changes: Settings) -> Settings:
    """The base with one value of each axis laid over it."""
    with located("grid"):
        settings = merged(base, changes)
    for name, value in changes.items():
        if value is None and _look_up(name, base) is not None:
            raise LudoError(f"grid: None cannot undo the base's {name}: set it in the grid alone")
    for name, advice in _SET_BY_THE_SWEEP.items():
        if name in settings:
            raise LudoError(f"{name} cannot be set in a sweep's base or grid: {advice}")
    if not settings.keys() & {*BUDGETS, "task"}:
        raise LudoError("base: give each run a budget, as minutes or steps")
    return settings | {"workers": 1}


def _look_up(dotted_name: str, settings: Settings) -> object:
    found: object = settings
    for key in dotted_name.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    return found


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _seeds(given: object) -> tuple[int, ...]:
    """From a list of seeds, or from how many there are."""
    if not isinstance(given, list):
        count = convert("seeds", given, Annotated[int, Interval(ge=1, le=_MAX_SEEDS)])
        return tuple(range(1, count + 1))
    seeds = convert("seeds", given, tuple[Annotated[int, Interval(ge=0, lt=2**63)], ...])
    if not 1 <= len(seeds) <= _MAX_SEEDS or len(set(seeds)) < len(seeds):
        raise LudoError(f"seeds: give from 1 to {_MAX_SEEDS} different seeds, not {brief(given)}")
    return tuple(seeds)
