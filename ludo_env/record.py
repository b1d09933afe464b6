"""The saved-game format. It holds every roll, so a replay needs no random generator."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from ludo_env.errors import LudoError, brief
from ludo_env.position import Position
from ludo_env.reading import check_version, convert, located, named_fields, parse_json
from ludo_env.rules import Rules
from ludo_env.turn import Turn

FORMAT = "ludo-game"
FORMAT_VERSION = 1
MAX_TURNS = 50_000
MAX_NAME_LENGTH = 1000

_FIELDS = ("format", "version", "rules", "players", "start", "turns")


class Record(NamedTuple):
    players: tuple[str, ...]
    start: Position
    turns: Sequence[Turn]


def checked_names(players: object, rules: Rules) -> tuple[str, ...]:
    if isinstance(players, str) or not isinstance(players, Sequence):
        raise LudoError(f"players must be a list of names, not {brief(players)}")
    if len(players) != rules.players:
        raise LudoError(f"players must hold {rules.players} names, not {len(players)}")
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


def to_json(record: Record) -> str:
    """One line per field and per turn, so that people can read and compare games."""
    header = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "rules": record.start.rules.to_dict(),
        "players": record.players,
        "start": str(record.start),
    }
    lines = [
        f'  "{key}": {json.dumps(value, ensure_ascii=False)},' for key, value in header.items()
    ]
    turns = (f"    {json.dumps({'die': turn.die, 'piece': turn.piece})}" for turn in record.turns)
    return "\n".join(["{", *lines, '  "turns": [', ",\n".join(turns), "  ]", "}", ""])


def from_json(text: str) -> Record:
    """Read a game and replay it, checking every move."""
    data = parse_json(text)
    check_version(data, FORMAT_VERSION, required=True)
    fields = named_fields(data, _FIELDS)
    if missing := [name for name in _FIELDS if name not in fields]:
        raise LudoError(f"not a saved game: it lacks {', '.join(missing)}")
    if str(fields["format"]).strip().lower().replace("_", "-") != FORMAT:
        raise LudoError(f"format must be {FORMAT!r}, not {brief(fields['format'])}")
    rules = convert("rules", fields["rules"], Rules)
    with located("start"):
        start = Position.parse(fields["start"], rules)
    return Record(checked_names(fields["players"], rules), start, _replay(start, fields["turns"]))


def _replay(position: Position, entries: object) -> list[Turn]:
    if not isinstance(entries, list) or len(entries) > MAX_TURNS:
        raise LudoError(f"turns must be a list of at most {MAX_TURNS:,} rolls")
    turns = []
    for number, entry in enumerate(entries, start=1):
        with located(f"move {number}"):
            fields = named_fields(entry, ("die", "piece"))
            die = convert("die", fields.get("die"), int)
            piece = None if fields.get("piece") is None else convert("piece", fields["piece"], int)
            turns.append(Turn(position, die, piece, position.play(die, piece)))
        position = turns[-1].after
    return turns
