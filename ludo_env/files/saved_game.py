"""The saved-game format. It holds every roll, so a replay needs no random generator."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from ludo_env.errors import LudoError, brief, located
from ludo_env.files.reading import parse_json
from ludo_env.files.validation import canonical, check_version, convert, named_fields

FORMAT = "ludo-game"
FORMAT_VERSION = 1
MAX_TURNS = 50_000
MAX_NAME_LENGTH = 1000

_FIELDS = ("format", "version", "rules", "players", "start", "turns")


class SavedGame(NamedTuple):
    """The fields as JSON holds them. `Game` checks that they make a game."""

    rules: Any
    players: Any
    start: Any
    turns: Sequence[tuple[int, int | None]]  # Each roll's die and piece.


def checked_names(players: object, count: int) -> tuple[str, ...]:
    if isinstance(players, str) or not isinstance(players, Sequence):
        raise LudoError(f"players must be a list of names, not {brief(players)}")
    if len(players) != count:
        raise LudoError(f"players must hold {count} names, not {len(players)}")
    for name in players:
        if not isinstance(name, str) or len(name) > MAX_NAME_LENGTH:
            raise LudoError(
                f"players: a name is text of at most {MAX_NAME_LENGTH} characters, "
                f"not {brief(name)}"
            )
    # Control characters could steer a terminal, and half a surrogate pair cannot be saved.
    return tuple("".join(c if _is_shown(c) else "\ufffd" for c in name) for name in players)


def _is_shown(character: str) -> bool:
    return not (
        character < " " or "\x7f" <= character <= "\x9f" or "\ud800" <= character <= "\udfff"
    )


def to_json(saved: SavedGame) -> str:
    """One line per field and per turn, so that people can read and compare games."""
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "rules": saved.rules,
        "players": saved.players,
        "start": saved.start,
    }
    lines = [
        f'  "{key}": {json.dumps(value, ensure_ascii=False)},' for key, value in header.items()
    ]
    turns = (f"    {json.dumps({'die': die, 'piece': piece})}" for die, piece in saved.turns)
    return "\n".join(["{", *lines, '  "turns": [', ",\n".join(turns), "  ]", "}", ""])


def from_json(text: str) -> SavedGame:
    with located("not a saved game"):
        data = parse_json(text)
        given = {canonical(key): value for key, value in data.items()}
        if "format" not in given:
            raise LudoError(f'it lacks "format": "{FORMAT}"')
        if str(given["format"]).strip().lower().replace("_", "-") != FORMAT:
            raise LudoError(f"format must be {FORMAT!r}, not {brief(given['format'])}")
    check_version(data, FORMAT_VERSION, required=True)
    fields = named_fields(data, _FIELDS)
    if missing := [name for name in _FIELDS if name not in fields]:
        raise LudoError(f"not a saved game: it lacks {', '.join(missing)}")
    return SavedGame(fields["rules"], fields["players"], fields["start"], _turns(fields["turns"]))


def _turns(entries: object) -> list[tuple[int, int | None]]:
    if not isinstance(entries, list) or len(entries) > MAX_TURNS:
        raise LudoError(f"turns must be a list of at most {MAX_TURNS:,} rolls")
    turns = []
    for number, entry in enumerate(entries, start=1):
        with located(f"move {number}"):
            fields = named_fields(entry, ("die", "piece"))
            die = convert("die", fields.get("die"), int)
            piece = None if fields.get("piece") is None else convert("piece", fields["piece"], int)
            turns.append((die, piece))
    return turns
