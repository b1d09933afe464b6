"""The flags that several commands share."""

import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand

_Function = TypeVar("_Function", bound=Callable[..., None])

_COUNT = re.compile(r"[1-9]\d{0,2}(,\d{3})+|\d[\d_]*(\.\d+)?(e\+?\d+)?", re.IGNORECASE)
# The name in "name=value", unless a slash shows that it is part of a path, as in lr=0.1/rules.toml.
_CHANGED_OPTION = re.compile(r"(?:^|[,\s]+)([\w-]+)\s*=\s*(?![^,]*[/\\])")


class Command(TyperCommand):
    """A command that refuses flags which contradict each other. By default the last would win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        typed, _, order = self.make_parser(ctx).parse_args(list(args))
        for flag in order:
            takes_one_value = not flag.multiple and not getattr(flag, "is_flag", False)
            if takes_one_value and order.count(flag) > 1:
                hint = ", with any changes after commas: danish,tries=1"
                ctx.fail(f"Give {flag.opts[0]} only once{hint if flag.name == 'rules' else ''}")
        changed = _CHANGED_OPTION.findall(str(typed.get("rules", "")).lower())
        for name in ("players", "pieces"):
            if name in changed and isinstance(typed.get(name), str):
                ctx.fail(f"Give {name} in --rules or as --{name}, not both")
        return super().parse_args(ctx, args)


def count(text: str | int) -> int:
    """A positive whole number, which may be typed as 1e6, 1_000_000 or 1,000,000."""
    typed = str(text).strip()
    if re.fullmatch(r"\d{1,3}(\.\d{3})+", typed):
        raise typer.BadParameter(f"{text!r} can be read in two ways: write it without a point")
    number = float(re.sub("[,_]", "", typed)) if _COUNT.fullmatch(typed) else 0.0
    if not (1 <= number <= 1e15 and number.is_integer()):
        raise typer.BadParameter(f"{text!r} is not a whole number from 1 to 1e15")
    return int(number)


def count_option(help: str) -> Any:
    return typer.Option(parser=count, metavar="N", help=help)


def rules_with_changes(text: str) -> str | dict[str, Any]:
    """A preset or a file, as it is. With changes, as in `danish,tries=1`, a table of rules.

    Changes alone give a table of just those, which a command can lay over a config's rules.
    """
    if "=" not in text:
        return text
    from ludo_env.errors import LudoError
    from ludo_env.files.reading import merge_layers
    from ludo_env.files.storage import as_path
    from ludo_env.files.validation import canonical
    from ludo_env.rules import PRESETS, checked_rules

    try:
        if os.path.isfile(as_path(text)):  # noqa: PTH113 - pathlib's raises at a long name.
            return text
        start, *words = _CHANGED_OPTION.split(text)
        changes = _changes(words[::2], words[1::2])
        if not start:
            return changes
        rules = start if canonical(start) in PRESETS else checked_rules(start).to_dict()
        return dict(merge_layers({"rules": rules}, {"rules": changes})["rules"])
    except LudoError as error:
        raise typer.BadParameter(str(error)) from None


def _changes(names: list[str], values: list[str]) -> dict[str, Any]:
    from ludo_env.errors import LudoError
    from ludo_env.files.validation import choose_name
    from ludo_env.rules import OPTIONS

    changes: dict[str, Any] = {}
    for typed, value in zip(names, values, strict=True):
        name = choose_name("key", typed, OPTIONS)
        if name in changes:
            raise LudoError(f"{name} is given twice")
        items = re.findall(r"[^\s,()[\]]+", value)
        changes[name] = items[0] if len(items) == 1 else items
    return changes


Players = Annotated[int | None, typer.Option(min=2, max=4, metavar="N", help="Number of players.")]
RulesChoice = Annotated[
    Any,  # A preset's name, a file's path or a dict: typer takes no union.
    typer.Option(
        "--rules",
        parser=rules_with_changes,
        metavar="RULES",
        help="classic, standard, danish or a TOML file, with any changes: danish,tries=1. "
        "`ludo rules` lists them. Default: a trained agent's own, or classic.",
    ),
]
Seed = Annotated[int | None, typer.Option(min=0, metavar="S", help="Makes the run repeatable.")]
Workers = Annotated[
    int | None, typer.Option(min=1, max=256, metavar="N", help="Cores to use. Default: all.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
TrustCode = Annotated[
    bool,
    typer.Option(
        "--trust-code",
        help="Let a model import the observation or network that it was trained with.",
    ),
]


DEFAULT_GAMES = 10_000

AGENT_HELP = "A name, a run folder, a model file, a Python file or module:attribute."

Opponents = Annotated[
    list[str] | None,
    typer.Option(
        "--opponent",
        metavar="AGENT",
        help="The agent in every rival seat, or repeated, one for each. Default: hard.",
    ),
]
Partner = Annotated[
    str | None,
    typer.Option(
        metavar="AGENT", help="Under teams, who sits opposite. Default: the agent itself."
    ),
]
LuckAdjusted = Annotated[
    bool, typer.Option("--luck-adjusted", help="Also estimate the result with luck taken out.")
]
Ray = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, or auto."),
]
_OnFault = Annotated[
    str,
    typer.Option(metavar="stop|forfeit", help="Whether a fault ends the run, or loses one game."),
]
_MoveTime = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="The limit for a move of users' agents.")
]
_AllowPickle = Annotated[
    bool,
    typer.Option(
        "--allow-pickle",
        help="Load Stable-Baselines3 .zip models. This runs any code that the file holds.",
    ),
]

# The flags that a command hands on unread, as the library's keywords: their types and defaults.
_HANDED_ON: dict[str, tuple[Any, object]] = {
    "on_fault": (_OnFault, "stop"),
    "move_time": (_MoveTime, None),
    "workers": (Workers, None),
    "ray": (Ray, None),
    "allow_pickle": (_AllowPickle, False),
    "trust_code": (TrustCode, False),
}
TRUST_FLAGS = ("allow_pickle", "trust_code")
JUDGE_FLAGS = ("workers", *TRUST_FLAGS)
MATCH_FLAGS = tuple(_HANDED_ON)


def with_flags(*names: str) -> Callable[[_Function], _Function]:
    """Give a command these flags. It receives them as its `**keywords`."""

    def add_flags(command: _Function) -> _Function:
        signature = inspect.signature(command)
        *parameters, _keywords = signature.parameters.values()
        for name in names:
            annotation, default = _HANDED_ON[name]
            kind = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, kind, default=default, annotation=annotation))
        vars(command)["__signature__"] = signature.replace(parameters=parameters)  # Typer reads it.
        return command

    return add_flags


def start_worker_early(*agents: str | None) -> None:
    """Start the process for an agent's file now, so that it imports the engine while we do."""
    if "ludo_agents" in sys.modules or not any(".py" in agent for agent in agents if agent):
        return
    # An ordinary import of this module would first import its package, and so the engine.
    package: Any = importlib.util.find_spec("ludo_agents")
    file = Path(package.origin).parent / "workers" / "launch.py"
    spec: Any = importlib.util.spec_from_file_location("ludo_agents.workers.launch", file)
    launch = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = launch
    spec.loader.exec_module(launch)
    launch.start_spare()
