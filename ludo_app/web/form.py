"""The set-up form, made from the table of options. `Rules` alone says what goes together."""

import itertools
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ludo_app.web.views import Json, seat_of
from ludo_env import LudoError, Rules
from ludo_env.rules import CHOICES, OPTIONS, PRESET_HELP, PRESETS

_SIZE = [name for name, row in OPTIONS.items() if row.topic == OPTIONS["players"].topic]


def controls() -> Json:
    """What the form offers. The house rules are every option but the number of players."""
    topics: dict[str, list[Json]] = {}
    for name, row in OPTIONS.items():
        fields = topics.setdefault(row.topic, [])
        if name != "players":
            told = next(choice.help for choice in row.choices if choice.help)
            when_on = f"When on, {told[0].lower()}{told[1:]}"
            choices = [
                {"value": value, "label": label, "help": words or when_on}
                for value, _, label, words in row.choices
            ]
            fields.append({"name": name, "label": row.label, "choices": choices})
    return {
        "counts": CHOICES["players"],
        "presets": list(PRESETS),
        "topics": [{"title": title, "fields": fields} for title, fields in topics.items()],
    }


def filled_in(rules: Rules, changes: Mapping[str, Any]) -> tuple[Rules, Json]:
    """The rules after a change to the form, and what it then shows. A preset keeps the size."""
    kept = _size_of(rules) if "preset" in changes else rules.to_dict()
    rules, adjusted = _nearest_allowed(kept | dict(changes), fixed=set(changes))
    same = [name for name in PRESETS if Rules.preset(name, **_size_of(rules)) == rules]
    news = [f"{OPTIONS[n].label} is now {OPTIONS[n].choice(v).label.lower()}." for n, v in adjusted]
    return rules, {
        "rules": rules.to_dict(),
        "preset": same[0] if same else None,
        "help": PRESET_HELP[same[0]] if same else rules.summary(),
        "adjusted": " ".join(news),
        "seats": [seat_of(rules, player) for player in range(rules.players)],
    }


def _size_of(rules: Rules) -> dict[str, Any]:
    return {name: getattr(rules, name) for name in _SIZE}


def _nearest_allowed(
    wanted: dict[str, Any], fixed: set[str]
) -> tuple[Rules, tuple[tuple[str, Any], ...]]:
    """These rules, or if they do not go together, those with the fewest other options changed."""
    try:
        return Rules.from_dict(wanted), ()
    except LudoError:
        others = [(name, value) for name in CHOICES.keys() - fixed for value in CHOICES[name]]
        others.sort(key=lambda change: (_distance(wanted, *change), change[0]))
        for adjusted in itertools.chain(zip(others), itertools.combinations(others, 2)):
            with suppress(LudoError):
                return Rules.from_dict(wanted | dict(adjusted)), adjusted
        raise


def _distance(wanted: Mapping[str, Any], name: str, value: object) -> int:
    """For a number, how far it moves."""
    was = wanted.get(name)
    return abs(value - was) if isinstance(value, int) and isinstance(was, int) else 0
