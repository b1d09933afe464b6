"""The flags that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ludo_env import Rules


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


Players = Annotated[int | None, typer.Option(min=2, max=4, metavar="N", help="Number of players.")]
RulesChoice = Annotated[
    str | None,
    typer.Option(
        "--rules",
        metavar="PRESET|FILE",
        help="classic, standard or a TOML file. Default: a trained agent's own, or classic.",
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


def chosen_rules(choice: str | None) -> "Rules | None":
    """The preset or the file that `--rules` names."""
    from ludo_env import Rules
    from ludo_env.files.validation import canonical
    from ludo_env.rules import PRESETS

    if choice is None:
        return None
    if canonical(choice) in PRESETS or (choice.isalpha() and not Path(choice).is_file()):
        return Rules.preset(choice)
    return Rules.load(choice)


def resolve_rules(
    choice: str | None, players: int | None, agents: Iterable[object] = ()
) -> "Rules":
    """The rules that `--rules` and `--players` ask for, or else the first agent's own."""
    from ludo_agents.arena.setup import rules_for

    return rules_for(chosen_rules(choice), players, agents)
