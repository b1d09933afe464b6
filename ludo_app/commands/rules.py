"""`ludo rules`: what `--rules` can say, and what a choice means."""

from typing import Annotated, Any

import typer

from ludo_app.commands import options
from ludo_app.console import print_json, print_table


def rules(
    choice: Annotated[
        Any,
        typer.Argument(
            parser=options.rules_with_changes,
            metavar="[RULES]",
            help="Anything that --rules takes, to have it told in words.",
        ),
    ] = None,
    json: options.Json = False,
) -> None:
    """List the presets and their options, or describe one set of rules."""
    from ludo_env.rules import OPTIONS, PRESET_HELP, Rules, checked_rules

    presets = {name: Rules.preset(name).to_dict() for name in PRESET_HELP}
    if json:
        print_json(presets if choice is None else checked_rules(choice).to_dict())
    elif choice is not None:
        chosen = checked_rules(choice)
        print(chosen.summary(), chosen.describe(), sep="\n\n")
    else:
        print(*(f"{name}: {told}" for name, told in PRESET_HELP.items()), "", sep="\n")
        rows = []
        for name, option in OPTIONS.items():
            used = [_as_typed(preset[name]) for preset in presets.values()]
            others = (text for text in map(_as_typed, option.values) if text not in used)
            rows.append([name, *used, " | ".join(others)])
        headings = ["Option", *presets, "Other values"]
        print_table(headings, rows, text=len(headings))
        print("\nTo change a preset or a file: --rules danish,tries=1,entry_rolls=1,6")


def _as_typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value).lower()
