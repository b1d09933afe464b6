"""The one parser of what people type for an agent."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ludo_agents.builtin import BOTS, NEWEST_CHAMPION, POLICIES, SHIPPED_NAMES
from ludo_env.errors import LudoError, brief, unknown
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import canonical

BEST_MODEL = "best.safetensors"  # The model that a run folder stands for.

_BUILT_IN = {canonical(name): name for name in (*BOTS, *SHIPPED_NAMES, "perfect")}
NAMES = tuple(name for name in _BUILT_IN.values() if name not in POLICIES)
"""The built-in names that a message suggests."""

_ATTRIBUTE = r"[^\W\d]\w*(?:\.\w+)*"
_SEARCH = re.compile(r"(?P<base>.+?)(?::(?P<depth>-?\d{1,9}))?(?P<exact>\+exact)?", re.I | re.S)
_FILE = re.compile(rf"(?P<source>.+\.py)(?::(?P<attribute>{_ATTRIBUTE}))?", re.I | re.S)
_MODULE = re.compile(rf"(?P<source>\w+(?:\.\w+)*):(?P<attribute>{_ATTRIBUTE})")


@dataclass(frozen=True)
class AgentName:
    """The parts of a name. `str` puts them together again."""

    kind: Literal["shipped", "model", "file", "module", "unknown"]
    source: str  # A shipped name; the path of a model, a run folder or a Python file; or a module.
    attribute: str | None = None
    depth: int | None = None
    exact: bool = False

    @property
    def is_code(self) -> bool:
        return self.kind in ("file", "module")

    @property
    def path(self) -> Path:
        return Path(os.path.expanduser(self.source))  # noqa: PTH111 - this one never raises.

    @property
    def model_file(self) -> Path:
        return self.path / BEST_MODEL if self.path.is_dir() else self.path

    @property
    def is_pickled(self) -> bool:
        return self.kind == "model" and self.model_file.suffix.lower() == ".zip"

    @property
    def base(self) -> str:
        return f"{self.source}:{self.attribute}" if self.attribute else self.source

    @property
    def search_suffix(self) -> str:
        depth = "" if self.depth is None else f":{self.depth}"
        return depth + ("+exact" if self.exact else "")

    def __str__(self) -> str:
        return self.base + self.search_suffix


def parse_name(spec: PathLike) -> AgentName:
    """Split a name into its parts. This imports nothing and reads no file."""
    if not isinstance(spec, str | os.PathLike):
        raise LudoError(f"an agent is a name or a path, not {brief(spec)}")
    text = os.fspath(spec).strip()
    parts = _SEARCH.fullmatch(text)
    if parts is None:
        raise unknown("agent", text, NAMES)
    name = _parse_base(parts["base"])
    if name.kind != "shipped" and _exists(text):  # A folder may well be called "run:2".
        return _parse_base(text)
    depth = None if parts["depth"] is None else int(parts["depth"])
    return replace(name, depth=depth, exact=bool(parts["exact"]))


def versioned_name(spec: PathLike, champion_version: str = NEWEST_CHAMPION) -> str:
    """The name to store and publish: it means the same agent in every release.

    `champion_version` is what plain `champion` stands for.
    """
    name = parse_name(spec)
    if name.kind == "shipped":
        versions = SHIPPED_NAMES | {"champion": champion_version}
        name = replace(name, source=versions.get(name.source, name.source))
    return str(name)


def _parse_base(text: str) -> AgentName:
    is_plain_policy = SHIPPED_NAMES.get(text) in POLICIES and text not in POLICIES
    if is_plain_policy and _exists(text):  # People do call their own runs "ppo-duel".
        return AgentName("model", text)
    if canonical(text) in _BUILT_IN:
        return AgentName("shipped", _BUILT_IN[canonical(text)])
    if file := _FILE.fullmatch(text):
        return AgentName("file", file["source"], file["attribute"])
    if _exists(text):
        return AgentName("model", text)
    if module := _MODULE.fullmatch(text):
        return AgentName("module", module["source"], module["attribute"])
    return AgentName("unknown", text)


def _exists(path: PathLike) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111 - they never raise.
