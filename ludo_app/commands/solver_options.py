"""What `solve`, `score` and `analyse` share."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ludo_app.commands.options import chosen_rules

if TYPE_CHECKING:
    from ludo_env import Rules

Pieces = Annotated[
    int | None, typer.Option(min=2, max=4, metavar="N", help="Number of pieces per colour.")
]


def sized_rules(
    choice: str | None, players: int | None, pieces: int | None, default: "Rules"
) -> "Rules":
    """The rules that the flags ask for. A preset gives house rules only; `default` has the size."""
    from ludo_env.files.validation import canonical
    from ludo_env.rules import PRESETS

    rules = chosen_rules(choice) or default
    size: dict[str, Any] = {}
    if choice is not None and canonical(choice) in PRESETS:
        size = {"players": default.players, "pieces": default.pieces}
    size |= {name: n for name, n in (("players", players), ("pieces", pieces)) if n is not None}
    return dataclasses.replace(rules, **size)


def solvable_rules(
    choice: str | None, players: int | None, pieces: int | None, default: "Rules"
) -> "Rules":
    from ludo_agents.solver.solution import require_solvable
    from ludo_env.errors import LudoError

    rules = sized_rules(choice, players, pieces, default)
    try:
        require_solvable(rules)
    except LudoError as error:
        if choice is None or rules.two_colours:
            raise
        raise LudoError(f"{error}. For these house rules, use --players 2 --pieces 2") from None
    return rules
