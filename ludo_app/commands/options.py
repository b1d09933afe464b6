"""The flags that several commands share."""

import os
import re
from typing import Annotated, Any

import typer


def count(text: str | int) -> int:
    """A positive whole number, which may be typed as 1e6, 1_000_000 or 1,000,000."""
    digits = str(text).strip()
    if all(len(group) == 3 for group in digits.split(",")[1:]):
        digits = digits.replace(",", "")
    try:
        number = float(digits)
    except ValueError:
        number = 0.0
    if not (1 <= number <= 1e15 and number.is_integer()):
        raise typer.BadParameter(f"{text!r} is not a whole number from 1 to 1e15")
    return int(number)


def count_option(help: str) -> Any:
    return typer.Option(parser=count, metavar="N", help=help)


def rules_with_changes(text: str) -> str | dict[str, Any]:
    """A preset or a file, as it is. With changes, as in `danish,tries=1`, the dict of them all."""
    if "=" not in text:
        return text
    from ludo_env.errors import LudoError
    from ludo_env.files.storage import as_path
    from ludo_env.files.validation import canonical, named_fields
    from ludo_env.rules import OPTIONS, PRESETS, checked_rules

    try:
        if os.path.isfile(as_path(text)):  # noqa: PTH113 - pathlib's raises at a long name.
            return text
        base, *words = re.split(r"(?:^|[,\s]+)([\w-]+)\s*=\s*(?![^,]*[/\\])", text)
        changes: dict[str, Any] = {}
        for typed, value in zip(words[::2], words[1::2], strict=True):
            values = re.findall(r"[^\s,()[\]]+", value)
            change = named_fields({typed: values[0] if len(values) == 1 else values}, OPTIONS)
            if change.keys() & changes.keys():
                raise LudoError(f"{typed} is given twice")
            changes |= change
        if not base or canonical(base) in PRESETS:
            changes = {"preset": base or "classic"} | changes
        else:
            changes = checked_rules(base).to_dict() | changes
        checked_rules(changes)
    except LudoError as error:
        raise typer.BadParameter(str(error)) from None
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
AllowPickle = Annotated[
    bool,
    typer.Option(
        "--allow-pickle",
        help="Load Stable-Baselines3 .zip models. This runs any code that the file holds.",
    ),
]
TrustCode = Annotated[
    bool,
    typer.Option(
        "--trust-code",
        help="Let a model import the observation or network that it was trained with.",
    ),
]
