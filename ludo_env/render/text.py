"""The board as text. It is ASCII, and reads the same with its colours or without."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from rich.console import COLOR_SYSTEMS, Console
from rich.style import Style

from ludo_env.core.board import (
    COLOURS,
    HOME,
    SIDE,
    START,
    TRACK_CENTRES,
    TRACK_END,
    YARD,
    Point,
    centre_of,
    turned,
)
from ludo_env.render.artwork import DUSK, MIDDLE, MIST, NIGHT, PAINTS, TILE, WHITE, PieceId, symbols
from ludo_env.render.commentary import describe, partner_of
from ludo_env.render.marks import landings, walk
from ludo_env.render.scene import Moment, name_of
from ludo_env.rules import Rules

_Span = tuple[str, str]  # Some text, and its style as rich writes one.
_Pieces = Mapping[str, Sequence[int]]

_CELL_WIDTH = 3
_NEW_LINE: _Span = ("\n", "")
_ARROWS = dict(zip(COLOURS, ">v<^", strict=True))
_SYMBOLS = {"safe_star": " * ", "jump_star": " * ", "globe": " @ "}
_PROGRESS_WORDS = {YARD: "yard", HOME: "home"}

_SOLID = {colour: f"{paints.ink} on {paints.main}" for colour, paints in PAINTS.items()}
_PALE = {colour: f"{NIGHT} on {paints.pale}" for colour, paints in PAINTS.items()}


def board_text(moment: Moment) -> str:
    """The board, a line for each colour, the recent turns, and whose turn it is.

    It has ANSI colours if standard output is a terminal that wants them.
    """
    pieces = moment.position.pieces
    standing = _standing(pieces)
    spans = _board(moment, pieces, standing)
    spans += _colour_lines(moment, pieces)
    sentences = [*_crowds(standing), *map(describe, moment.recent)]
    if moment.forfeit:
        sentences.append(moment.forfeit.reason)
    spans += [(f"{sentence}\n", "") for sentence in sentences]
    spans.append((moment.headline, "bold"))
    console = Console(force_jupyter=False)
    if console.color_system is None:
        return "".join([text for text, _ in spans])
    terminal = console.color_system, console.no_color
    return "".join([_with_ansi_codes(span, terminal) for span in spans])


@functools.lru_cache(maxsize=1024)
def _with_ansi_codes(span: _Span, terminal: tuple[str, bool]) -> str:
    # Printing the spans with rich gives the same text, but takes ten times as long.
    text = span[0]
    style = Style.parse(span[1])
    colour_system, no_colour = terminal
    if no_colour:
        style = style.without_color
    return style.render(text, color_system=COLOR_SYSTEMS[colour_system])


def _cell(point: Point) -> int:
    """A square's index among the board's spans, where each row ends with a new line."""
    return int(point[1]) * (SIDE + 1) + int(point[0])


@functools.cache
def _cell_of(colour: str, progress: int, piece: int = 0) -> int:
    if progress == HOME:
        return _cell(turned((6.5, 7.5), colour))
    return _cell(centre_of(colour, progress, piece))


def _standing(pieces: _Pieces) -> dict[int, list[PieceId]]:
    """The pieces in each cell, but for those at home."""
    standing = defaultdict(list)
    for colour, own in pieces.items():
        for piece, progress in enumerate(own):
            if progress != HOME:
                standing[_cell_of(colour, progress, piece)].append((colour, piece))
    return standing


def _board(moment: Moment, pieces: _Pieces, standing: Mapping[int, list[PieceId]]) -> list[_Span]:
    cells = list(_empty_board(moment.position.rules))

    def write(cell: int, text: str) -> None:
        cells[cell] = text, cells[cell][1]

    for turn in moment.recent:
        if move := turn.move:
            for square in walk(turn.colour, move):
                write(_cell(square), " o ")
            for star in landings(turn.colour, move) if move.jumps else ():
                write(_cell(star), "~*~")
    for cell, together in standing.items():
        cells[cell] = _pieces_cell(tuple(together))
    for colour, own in pieces.items():
        for piece in range(len(own)):
            cell = _cell_of(colour, YARD, piece)
            cells[cell] = cells[cell][0], f"bold {_PALE[colour]}"
        cells[_cell_of(colour, HOME)] = f"({own.count(HOME)})", f"bold {_SOLID[colour]}"
    if moment.die or moment.recent:
        die = moment.die or moment.recent[-1].die
        cells[_cell(MIDDLE)] = f"[{die}]", f"bold {NIGHT} on {WHITE}"
    return cells


@functools.lru_cache(maxsize=16)
def _empty_board(rules: Rules) -> tuple[_Span, ...]:
    cells = SIDE * (SIDE * [("   ", f"on {DUSK}")] + [_NEW_LINE])
    printed = {centre: _SYMBOLS[symbol] for centre, symbol in symbols(rules).items()}
    for centre in TRACK_CENTRES:
        cells[_cell(centre)] = printed.get(centre, " . "), f"{DUSK} on {TILE}"
    for colour in COLOURS:
        if colour in rules.colours:
            solid, pale = _SOLID[colour], _PALE[colour]
        else:
            solid = pale = f"{MIST} on {DUSK}"
        for x, y in itertools.product(range(6), repeat=2):
            inside = 1 <= x <= 4 and 1 <= y <= 4
            cells[_cell(turned((x + 0.5, y + 0.5), colour))] = "   ", pale if inside else solid
        start = _cell_of(colour, START)
        cells[start] = cells[start][0], pale
        for progress in range(TRACK_END + 1, HOME):
            cells[_cell_of(colour, progress)] = f" {_ARROWS[colour]} ", pale
    return tuple(cells)


@functools.lru_cache(maxsize=256)
def _pieces_cell(pieces: tuple[PieceId, ...]) -> _Span:
    colours = list(dict.fromkeys(colour for colour, _ in pieces))
    initials = [colour[0].upper() for colour in colours]
    if len(colours) > 1:
        label = {2: "+".join(initials), 3: "".join(initials), 4: "ALL"}[len(colours)]
        return label, f"bold {WHITE} on {NIGHT}"
    numbers = "".join(str(piece + 1) for _, piece in pieces)
    label = initials[0] + (numbers if len(numbers) < _CELL_WIDTH else f"x{len(numbers)}")
    return label.center(_CELL_WIDTH), f"bold {_SOLID[colours[0]]}"


def _crowds(standing: Mapping[int, list[PieceId]]) -> Iterator[str]:
    """Spell out the squares that hold more than their three characters can."""
    crowds = [
        " ".join(f"{colour[0].upper()}{piece + 1}" for colour, piece in pieces)
        for pieces in standing.values()
        if len(pieces) >= _CELL_WIDTH or pieces[0][0] != pieces[-1][0]
    ]
    if crowds:
        yield f"Together: {', '.join(crowds)}"


def _colour_lines(moment: Moment, pieces: _Pieces) -> Iterator[_Span]:
    rules = moment.position.rules
    for colour, own in pieces.items():
        if moment.is_over:
            mark = moment.place_of(rules.player_of(colour))
        else:
            mark = "-->" if colour == moment.position.to_move else ""
        details = "".join([f" {_PROGRESS_WORDS.get(progress, progress):>4}" for progress in own])
        if partner := partner_of(rules, colour):
            details += f"  with {partner:<6}"
        if moment.names:
            details += f"  {name_of(colour, rules, tuple(moment.names))}"
        yield f"{mark:<4}", ""
        yield f" {colour:<7}", _SOLID[colour]
        yield f"{details.rstrip()}\n", ""
