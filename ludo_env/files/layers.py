"""How layers of settings combine: defaults, preset, file, a sweep's base and grid, and flags."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ludo_env.errors import LudoError
from ludo_env.files.validation import canonical

KeyPath = tuple[str, ...]


def merge_layers(
    *layers: Mapping[str, Any] | None, exclusive: Collection[str] = ()
) -> dict[str, Any]:
    """Combine layers of settings into one dict of nested tables. A later layer wins.

    Tables merge key by key, and any other value, such as a list, replaces the earlier one.
    `{"ppo.epochs": 2}` means `{"ppo": {"epochs": 2}}`, keys come back in lower case, and None
    sets nothing. Setting one thing twice in a single layer is an error.

    `rules = "danish"`, or a file's path, means `rules.preset = "danish"`. It names the rules to
    start from, so the single options of every layer apply on top of it. A `Rules` object sets
    every option.

    `exclusive` names top-level keys that are alternatives, such as minutes and steps. A layer
    that sets one of them drops the others from the earlier layers.

    Examples:
        >>> merge_layers({"rules": "danish", "seed": 1}, {"rules.players": 2, "seed": None})
        {'rules': {'preset': 'danish', 'players': 2}, 'seed': 1}
    """
    alternatives = {(name,) for name in exclusive}
    merged: dict[KeyPath, Any] = {}
    for layer in layers:
        values: dict[KeyPath, Any] = {}
        for path, value in _values_by_path(layer or {}, ()):
            if path in values:
                raise LudoError(f"{'.'.join(path)} is given twice")
            values[path] = value
        if alternatives & values.keys():
            merged = {path: value for path, value in merged.items() if path not in alternatives}
        merged |= values
    return _nested(merged)


def _values_by_path(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if path == ("rules",) and value is not None and not isinstance(value, Mapping):
        value = vars(value) if dataclasses.is_dataclass(value) else {"preset": value}
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _values_by_path(item, (*path, *map(canonical, str(key).split("."))))
    elif value is not None:
        yield path, value


def _nested(values: Mapping[KeyPath, Any]) -> dict[str, Any]:
    top: dict[str, Any] = {}
    for path, value in values.items():
        table = top
        for depth, name in enumerate(path[:-1], start=1):
            if path[:depth] in values:
                raise LudoError(f"{'.'.join(path[:depth])} is given both as a value and as a table")
            table = table.setdefault(name, {})
        table[path[-1]] = value
    return top
