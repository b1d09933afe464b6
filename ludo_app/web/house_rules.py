"""The rules in a player's words, for the set-up form."""

from typing import Any

from ludo_env import Position, Rules
from ludo_env.render.commentary import colours_of
from ludo_env.rules import CHOICES, PRESETS

_PLAIN = {"two_colours": False, "teams": False}
SIZES: list[dict[str, Any]] = [
    *(_PLAIN | {"players": players} for players in CHOICES["players"]),
    _PLAIN | {"players": 2, "two_colours": True},
    _PLAIN | {"players": 4, "teams": True},
]
"""Each way of seating a game."""

_PRESET_HELP = {
    "classic": "A third six only loses the turn. Reaching home and unused sixes earn a roll.",
    "standard": "A third six sends a piece back. Only sixes that move and captures earn a roll.",
}

_FIELD_HELP = {
    "pieces": ("Pieces", "Fewer pieces for each colour make a shorter game."),
    "entry_rolls": ("Leave the yard on", "The rolls that bring a piece onto its start square."),
    "three_sixes": ("Third six in a row", "It ends the turn, and may send the last piece back."),
    "capture_bonus": ("Capture bonus", "Roll again after capturing a piece."),
    "home_bonus": ("Home bonus", "Roll again after bringing a piece home."),
    "unused_six_bonus": ("Unused six bonus", "Roll again after a six, even if nothing could move."),
    "blocks": ("Two on a square", "What two pieces of one side on one square do."),
    "safe_square_blocks": ("Blocks on stars", "Two pieces on a safe square make a block too."),
    "exact_finish": ("Exact finish", "A piece needs the exact roll to get home."),
    "forced_capture": ("Forced capture", "If you can capture, you must."),
    "two_colours": ("Two colours each", "Two players only: red and yellow against green and blue."),
    "teams": ("Teams", "Four players only: those who sit opposite win or lose together."),
}

_VALUE_HELP = {
    "wall": "Rivals can neither pass a pair nor land on it.",
    "passable": "Rivals can pass a pair, but not land on it.",
    "shelter": "A pair cannot be captured, and stops nobody from passing or landing.",
    "forbidden": "There are no pairs: a move may not end on a piece of your own side.",
}

_VALUE_LABELS = {
    (6,): "Six",
    (1, 6): "One or six",
    "forfeit": "Turn lost",
    "send_back": "Send back",
    "ignore": "No penalty",
    "wall": "Wall",
    "passable": "Passable",
    "shelter": "Shelter",
    "forbidden": "Not allowed",
}


def form(initial: Rules) -> dict[str, Any]:
    """Every preset and house rule, and the colours of each seat in each size of game."""
    games = [Rules(**size) for size in SIZES]
    return {
        "rules": initial.to_dict(),
        "presets": [
            {"name": name, "help": _PRESET_HELP[name], "rules": Rules.preset(name).to_dict()}
            for name in PRESETS
        ],
        "fields": [
            {
                "name": name,
                "label": label,
                "help": explanation,
                "choices": [
                    {"value": value, "label": _label(value), "help": _VALUE_HELP.get(value)}
                    for value in CHOICES[name]
                ],
            }
            for name, (label, explanation) in _FIELD_HELP.items()
        ],
        "lineups": [
            {
                "twoColours": rules.two_colours,
                "teams": rules.teams,
                "seats": [colours_of(Position.start(rules), n) for n in range(rules.players)],
            }
            for rules in games
        ],
    }


def summary(rules: Rules) -> str:
    """The nearest preset, and how these rules differ from it."""

    def changes(preset: str) -> list[str]:
        base = Rules.preset(preset)
        return [
            f"{label}: {_label(getattr(rules, name))}".lower()
            for name, (label, _) in _FIELD_HELP.items()
            if getattr(rules, name) != getattr(base, name)
        ]

    nearest = min(PRESETS, key=lambda preset: len(changes(preset)))
    return " · ".join([f"{nearest.capitalize()} rules", *changes(nearest)])


def _label(value: Any) -> str:
    if isinstance(value, bool):
        return "On" if value else "Off"
    return _VALUE_LABELS.get(value, str(value))
