"""The saved-game format. It holds every roll, so a replay needs no random generator."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ludo_env.errors import LudoError, brief, located
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import PathLike, WriteError, as_path, check_writable
from ludo_env.files.validation import canonical, check_version, convert, named_fields, plain

FORMAT = "ludo-game"
FORMAT_VERSION = 2  # It only added fields, so a file of version 1 needs no migration.
MAX_TURNS = 50_000
MAX_NAME_LENGTH = 1000

_FIELDS = ("format", "version", "rules", "players", "start", "turns")
_UNSAFE_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class SavedGame(NamedTuple):
    """The fields as JSON holds them. `Game` checks that they make a game."""

    rules: Any
    players: Any
    start: Any
    turns: Sequence[tuple[int, int | None]]  # Each roll's die and piece.
    forfeit: tuple[int | None, str] | None  # The roll that was not played, and the reason.


def checked_names(players: object, count: int) -> tuple[str, ...]:
    players = plain(players)
    if not isinstance(players, list | tuple):
        raise LudoError(f"players must be a list of names, not {brief(players)}")
    if len(players) != count:
        raise LudoError(f"players must hold {count} names, not {len(players)}")
    for name in players:
        if not isinstance(name, str) or len(name) > MAX_NAME_LENGTH:
            raise LudoError(
                f"players: a name is text of at most {MAX_NAME_LENGTH} characters, "
                f"not {brief(name)}"
            )
    return tuple(map(safe_text, players))


def safe_text(text: str) -> str:
    """Control characters could steer a terminal, and half a surrogate pair cannot be saved."""
    return _UNSAFE_CHARACTERS.sub("\ufffd", text)


def check_destination(path: PathLike) -> None:
    """Fail if a game cannot be saved there, or would replace anything but another saved game."""
    check_writable(path)
    if as_path(path).exists() and as_path(path).stat().st_size:
        with suppress(LudoError):
            _game_object(read_text(path))
            return
        raise WriteError(f"cannot write {path}: it would replace a file that is not a saved game")


def to_json(saved: SavedGame) -> str:
    """One line per field and per turn, so that people can read and compare games."""
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "rules": saved.rules,
        "players": saved.players,
        "start": saved.start,
    }
    if saved.forfeit:
        header["forfeit"] = dict(zip(("die", "reason"), saved.forfeit, strict=True))
    lines = [
        f'  "{key}": {json.dumps(value, ensure_ascii=False)},' for key, value in header.items()
    ]
    turns = (f"    {json.dumps({'die': die, 'piece': piece})}" for die, piece in saved.turns)
    return "\n".join(["{", *lines, '  "turns": [', ",\n".join(turns), "  ]", "}", ""])


def from_json(text: str) -> SavedGame:
    data = _game_object(text)
    check_version(data, FORMAT_VERSION, required=True)
    fields = named_fields(data, (*_FIELDS, "forfeit"))
    if missing := [name for name in _FIELDS if name not in fields]:
        raise LudoError(f"not a saved game: it lacks {', '.join(missing)}")
    turns = _turns(fields["turns"])
    forfeit = _forfeit(fields.get("forfeit"))
    return SavedGame(fields["rules"], fields["players"], fields["start"], turns, forfeit)


def _game_object(text: str) -> dict[str, Any]:
    with located("not a saved game"):
        data = parse_json(text)
        given = {canonical(key): value for key, value in data.items()}
        if "format" not in given:
            raise LudoError(f'it lacks "format": "{FORMAT}"')
        if canonical(str(given["format"])) != canonical(FORMAT):
            raise LudoError(f"format must be {FORMAT!r}, not {brief(given['format'])}")
    return data


def _forfeit(entry: object) -> tuple[int | None, str] | None:
    if entry is None:
        return None
    with located("forfeit"):
        fields = named_fields(entry, ("die", "reason"))
        die = convert("die", fields.get("die"), int | None)
        return die, convert("reason", fields.get("reason", ""), str)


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
