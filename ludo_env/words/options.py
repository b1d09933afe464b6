"""The form of a row in the table of options, and the rules told from that table."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple


class Choice(NamedTuple):
    """One value of an option."""

    value: Any
    flags: int  # The engine's bits that it sets.
    label: str
    help: str  # The rule, as a sentence that stands alone. It is empty if there is none to tell.


class Option(NamedTuple):
    name: str
    default: Any
    topic: str
    label: str
    choices: tuple[Choice, ...]

    @property
    def values(self) -> tuple[Any, ...]:
        return tuple(choice.value for choice in self.choices)

    def choice(self, value: object) -> Choice:
        return self.choices[self.values.index(value)]


def option(default: Any, topic: str, label: str, *choices: Choice) -> Any:
    """A field of `Rules`, with its row of the table."""
    return dataclasses.field(default=default, metadata={"row": (topic, label, choices)})


def switch(default: bool, topic: str, label: str, flag: int, on: str, off: str = "") -> Any:
    """The same for a rule that is on or off."""
    return option(default, topic, label, Choice(True, flag, "On", on), Choice(False, 0, "Off", off))


def table_of(rules: type) -> dict[str, Option]:
    fields = dataclasses.fields(rules)
    return {each.name: Option(each.name, each.default, *each.metadata["row"]) for each in fields}


_ALWAYS = (
    "This is Ludo. Each colour races its pieces from its yard, once round a shared track, and up "
    "a column of its own to home, which is 56 steps from its start square. The first to bring "
    "every piece home wins. On a turn you roll one die and move one piece by that number, and "
    "you must move if you can. Landing on a lone rival piece that is not protected captures it, "
    "which sends it back to its yard. No rival can reach your column."
)


def describe_rules(chosen: Iterable[tuple[Option, Choice]]) -> str:
    topics: dict[str, list[str]] = {}
    for row, choice in chosen:
        topics.setdefault(row.topic, []).extend([choice.help] if choice.help else [])
    return "\n".join([_ALWAYS, *(f"- {name}: {' '.join(told)}" for name, told in topics.items())])


def differences(
    options: Iterable[Option], values: Mapping[str, Any], base: Mapping[str, Any]
) -> list[str]:
    return [
        f"{row.label}: {row.choice(values[row.name]).label}".lower()
        for row in options
        if values[row.name] != base[row.name]
    ]
