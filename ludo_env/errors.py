"""The errors that a user's own input causes, and helpers that word them."""

import difflib
import importlib
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

_LUDO_PACKAGES = ("ludo_env", "ludo_agents", "ludo_training", "ludo_app")
_NOT_USER_CODE = (*_LUDO_PACKAGES, "importlib", "contextlib", "inspect", "pkgutil")


class LudoError(ValueError):
    """Bad input. The message names the cause and is fit to show without a traceback."""


class AgentError(LudoError):
    """An agent raised, or picked a piece that cannot move."""


class IllegalMoveError(AgentError):
    """An agent's answer is no legal move."""


class MissingExtraError(LudoError, ImportError):
    """A feature needs an optional dependency that is not installed."""


def brief(value: object) -> str:
    """`repr`, cut short so that a huge value cannot flood a message."""
    try:
        text = repr(value)
    except ValueError:  # Python refuses to print integers with thousands of digits.
        return "a huge number"
    return text if len(text) <= 60 else f"{text[:57]}..."


def unknown(what: str, name: object, known: Iterable[str]) -> LudoError:
    """The error for a name that is not in `known`."""
    choices = list(known)
    hint = did_you_mean(name, choices)
    return LudoError(f"unknown {what} {brief(name)}.{hint} Choose from: {', '.join(choices)}")


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A sentence, after a space, with the known name that was mistyped. Empty if there is none."""
    typed = name[:100].lower() if isinstance(name, str) else ""
    related = [choice for choice in known if _is_mistyped(typed, choice.lower())]
    nearest = difflib.get_close_matches(typed, related, n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def _is_mistyped(typed: str, name: str) -> bool:
    """Words are compared one by one, or `win_bonus` would pass for `six_bonus`."""
    typed_words, words = (re.findall(r"[^\W\d_]+", text) for text in (typed, name))
    return "".join(typed_words) == "".join(words) or all(
        difflib.get_close_matches(part, [word for word in words if word[0] == part[0]], cutoff=0.75)
        for part in typed_words
    )


def described(error: BaseException) -> str:
    """An exception from a user's code in one line, with the place in their file."""
    text = str(error) if isinstance(error, LudoError) else f"{type(error).__name__}: {error}"
    stack = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _NOT_USER_CODE
        and not frame.f_code.co_filename.startswith("<frozen")
    ]
    if isinstance(error, SyntaxError) and error.filename:
        text = f"SyntaxError: {error.msg}"
        stack = [(error.filename, error.lineno or 1)]
    return " ".join(text.split())[:500] + place_in(stack)


def place_in(stack: list[tuple[str, int]]) -> str:
    """The last line that ran in the outermost file of a stack, as " (file, line 3)"."""
    if not stack:
        return ""
    outermost = stack[0][0]
    lines = [line for file, line in stack if file == outermost]
    path = Path(outermost)
    if Path.cwd() in path.parents:
        path = path.relative_to(Path.cwd())
    return f" ({path}, line {lines[-1]})"


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say in one line which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{module} is missing: install the "{extra}" extra of ludo-env '
            f'(in its checkout: pip install ".[{extra}]")'
        ) from error


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put a file's or a field's name in front of any `LudoError`."""
    try:
        yield
    except LudoError as error:
        raise type(error)(f"{where}: {error}") from error.__cause__
