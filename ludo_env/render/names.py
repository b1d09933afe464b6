"""Players' names, cut to fit without coming to look alike."""

import functools
import re
from collections.abc import Sequence

_GAP = "..."
_WORD = re.compile(r"[^\W_]+|.")
_PATH = re.compile(r"(?:[A-Za-z]:|~\w*|\.\.?)?[/\\].+|[\w .-]+(?:[/\\][\w .:+-]+){2,}")
_MODEL_OF_A_RUN = re.compile(r"(?:best|last)\.safetensors.*")


def without_folders(names: Sequence[str]) -> list[str]:
    """Each path cut to as few of its last parts as tell it from the other names."""
    parts = {
        name: re.split(r"[/\\]+", name.rstrip("/\\")) if _PATH.fullmatch(name) else [name]
        for name in names
    }

    def tail(name: str) -> str:
        own, count = parts[name], 1 + bool(_MODEL_OF_A_RUN.fullmatch(parts[name][-1]))
        others = [each for each in parts.values() if each != own]
        while any(each[-count:] == own[-count:] for each in others):
            count += 1
        return "/".join(own[-count:])

    return [tail(name) for name in names]


@functools.lru_cache(maxsize=64)
def short_names(names: tuple[str, ...], longest: int) -> tuple[str, ...]:
    """Each name in at most `longest` characters. Different names stay different.

    Long names are mostly paths of runs, so the words that all of them share are dropped first.
    """
    names = tuple(" ".join(name.split()) for name in names)
    words = {name: _WORD.findall(name) for name in names if len(name) > longest}
    short = {name: name for name in names if name not in words}
    for name, own in words.items():
        telling = [any(word not in other for other in words.values()) for word in own]
        label = _cut(_telling_part(own, telling) if any(telling) else name, longest)
        if label in short.values():
            number = f" #{len(short) + 1}"
            label = _cut(label, longest - len(number)) + number
        short[name] = label
    return tuple(short[name] for name in names)


def _telling_part(words: list[str], telling: list[bool]) -> str:
    """The telling words, each number with the word before it, and a gap where others were."""
    keep = [False] * len(words)
    for index, word in enumerate(words):
        if telling[index]:
            first = max(0, index - 2) if word.isdigit() else index
            if first >= 2 and keep[first - 2]:
                first -= 1  # The separator between two kept words.
            keep[first : index + 1] = [True] * (index + 1 - first)
    marked = "".join(word if kept else "\0" for word, kept in zip(words, keep, strict=True))
    return re.sub("\0+", _GAP, marked.rstrip("\0"))


def _cut(name: str, longest: int) -> str:
    # The end of a path says more than its start.
    return name if len(name) <= longest else _GAP + name[len(_GAP) - longest :].lstrip(".")
