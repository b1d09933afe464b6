"""The words in pictures: what happened, and the players' names.

Pieces are called by their labels on the board, 1 to 4.
"""

import functools
import re
from collections.abc import Sequence

from ludo_env import words as phrases
from ludo_env.core.board import COLOURS, START, TRACK_END, square_of
from ludo_env.position import Move, Position, Turn
from ludo_env.rules import Rules, teams_of

ORDINALS = {1: "1st", 2: "2nd", 3: "3rd", 4: "4th"}

_GAP = "..."
_WORD = re.compile(r"[^\W_]+|.")
_PATH = re.compile(r"(?:[A-Za-z]:|~\w*|\.\.?)?[/\\].+|[\w .-]+(?:[/\\][\w .:+-]+){2,}")
_MODEL_OF_A_RUN = re.compile(r"(?:best|last)\.safetensors.*")


@functools.lru_cache(maxsize=16)  # Every frame of a move has the same caption.
def describe(turn: Turn) -> str:
    """One roll, what came of it, and why the turn does not simply pass on, if it does not."""
    if move := turn.move:
        outcome = f"{turn.die}: piece {move.piece + 1} {deed(turn.before, turn.die, move)}"
    elif turn.sent_back is not None:
        outcome = f"a third six: piece {turn.sent_back + 1} goes back to the yard"
    elif turn.pass_reason == "third_six":
        outcome = "a third six and loses the turn"
    else:
        outcome = f"{turn.die}: no move, {why_stuck(turn.before, turn.die)}"
    return ". ".join([f"{turn.colour.capitalize()} rolls {outcome}", *_what_follows(turn)])


def _what_follows(turn: Turn) -> list[str]:
    if turn.tries_again:
        return [f"With no piece out, it gets a {occasion(turn)}"]
    if turn.rolls_again:
        return ["It earns a bonus roll"]
    if turn.after.winner is not None:
        return []
    two_rounds = 2 * turn.after.rules.colours
    following = two_rounds[two_rounds.index(turn.colour) + 1 :]
    skipped = following[: following.index(turn.after.to_move)]
    verb = "are" if len(skipped) > 1 else "is"
    who = " and ".join(skipped).capitalize()
    return [f"{who} {verb} all home, and {verb} skipped"] if skipped else []


def occasion(last: Turn | None) -> str:
    """What the roll after this turn is called."""
    if last and last.tries_again:
        return ("second try", "third try")[last.after.tried - 1]
    return "bonus roll" if last and last.rolls_again else "turn"


def deed(position: Position, die: int, move: Move, *, complete: bool = False) -> str:
    """What a move does, such as "jumps from a star and captures green's piece 2"."""
    pieces = range(position.rules.pieces)
    is_forced = move.captures and any(
        position.why_not(die, piece) == "forced_capture" for piece in pieces
    )
    joins_rivals = _joins_rivals(position, move)
    return phrases.caption(move, is_forced=is_forced, joins_rivals=joins_rivals, complete=complete)


def _joins_rivals(position: Position, move: Move) -> bool:
    """Whether the piece ends on a square of the track where a rival stays."""
    if not START <= move.end <= TRACK_END:
        return False
    allies = allies_of(position.rules, position.to_move)
    square = square_of(COLOURS.index(position.to_move), move.end)
    return any(
        START <= progress <= TRACK_END and square_of(COLOURS.index(other), progress) == square
        for other, theirs in move.after.pieces.items()
        if other not in allies
        for progress in theirs
    )


def why_stuck(position: Position, die: int, piece: int | None = None) -> str:
    """Why this piece of the mover's cannot use the roll, or with no piece why none can."""
    return phrases.why_stuck(position.rules, position.why_not(die, piece))


def colours_of(position: Position, player: int) -> list[str]:
    rules = position.rules
    return [colour for colour in rules.colours if rules.player_of(colour) == player]


@functools.lru_cache(maxsize=64)
def allies_of(rules: Rules, colour: str) -> tuple[str, ...]:
    """The colours that win or lose with this one, itself among them."""
    teams = {each: teams_of(rules)[rules.player_of(each)] for each in rules.colours}
    return tuple(each for each in rules.colours if teams[each] == teams[colour])


def partner_of(rules: Rules, colour: str) -> str | None:
    """Under `teams`, the colour of the other player on this one's team."""
    if not rules.teams:
        return None
    return next(each for each in allies_of(rules, colour) if each != colour)


def headline(position: Position, die: int | None = None) -> str:
    """Whose turn it is, or who has won."""
    winners = [colour for player in position.winners for colour in colours_of(position, player)]
    if winners:
        return f"{' and '.join(winners).capitalize()} {'win' if len(winners) > 1 else 'wins'}"
    return f"{position.to_move.capitalize()} {'to roll' if die is None else f'to play a {die}'}"


def without_folders(names: Sequence[str]) -> list[str]:
    """Each path cut to as few of its last parts as tell it from the other names."""
    parts = {
        name: re.split(r"[/\\]+", name.rstrip("/\\")) if _PATH.fullmatch(name) else [name]
        for name in names
    }

    def tail(name: str) -> str:
        own = parts[name]
        count = (
            2 if _MODEL_OF_A_RUN.fullmatch(own[-1]) else 1
        )  # Every run has a model of that name.
        others = [each for each in parts.values() if each != own]
        while any(each[-count:] == own[-count:] for each in others):
            count += 1
        return "/".join(own[-count:])

    return [tail(name) for name in names]


@functools.lru_cache(maxsize=64)
def short_names(names: tuple[str, ...], longest: int) -> tuple[str, ...]:
    """Each name in at most `longest` characters. Different names stay different.

    Long names are mostly paths of runs, so the words that all of them share are dropped first.
    """
    names = tuple(" ".join(name.split()) for name in names)
    words = {name: _WORD.findall(name) for name in names if len(name) > longest}
    short = {name: name for name in names if name not in words}
    for name, own in words.items():
        distinctive = [any(word not in other for other in words.values()) for word in own]
        label = _cut(_distinctive_part(own, distinctive) if any(distinctive) else name, longest)
        if label in short.values():
            number = f" #{len(short) + 1}"
            label = _cut(label, longest - len(number)) + number
        short[name] = label
    return tuple(short[name] for name in names)


def _distinctive_part(words: list[str], distinctive: list[bool]) -> str:
    """The distinctive words, each number with the word before it, and a gap where others were."""
    keep = [False] * len(words)
    for index, word in enumerate(words):
        if distinctive[index]:
            first = max(0, index - 2) if word.isdigit() else index
            if first >= 2 and keep[first - 2]:
                first -= 1  # The separator between two kept words.
            keep[first : index + 1] = [True] * (index + 1 - first)
    marked = "".join(word if kept else "\0" for word, kept in zip(words, keep, strict=True))
    return re.sub("\0+", _GAP, marked.rstrip("\0"))


def _cut(name: str, longest: int) -> str:
    # The end of a path says more than its start.
    return name if len(name) <= longest else _GAP + name[len(_GAP) - longest :].lstrip(".")
