"""The board as text. It is ASCII, and reads the same with its colours or without."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from ludo_env.core.board import COLOURS, HOME, START, TRACK_END, YARD
from ludo_env.core.grid import SIDE, TRACK, Point, centre_of, turned
from ludo_env.render.artwork import DUSK, MIST, NIGHT, PAINTS, TILE, WHITE
from ludo_env.render.commentary import partner_of
from ludo_env.render.layout import MIDDLE, PieceId, landings, symbols, walk
from ludo_env.render.scene import Moment
from ludo_env.rules import Rules

Cell = tuple[int, int]

_CELL_WIDTH = 3
_ARROWS = dict(zip(COLOURS, ">v<^", strict=True))
_SYMBOLS = {"safe_star": " * ", "jump_star": " * ", "globe": " @ "}


def board_text(moment: Moment) -> Text:
    """The board, a line for each colour, the recent turns, and whose turn it is."""
    cells = _empty_board(moment.position.rules)
    for colour, move in ((turn.colour, turn.move) for turn in moment.recent if turn.move):
        trail = dict.fromkeys(walk(colour, move), " o ")
        trail |= dict.fromkeys(landings(colour, move), "~*~") if move.jumps else {}
        cells |= {_cell(at): (mark, cells[_cell(at)][1]) for at, mark in trail.items()}
    standing = _standing(moment)
    cells |= {cell: _pieces_cell(pieces) for cell, pieces in standing.items()}
    for colour, own in moment.position.pieces.items():
        for cell in (_cell(centre_of(colour, YARD, piece)) for piece in range(len(own))):
            cells[cell] = cells[cell][0], f"bold {NIGHT} on {PAINTS[colour].pale}"
        cell = _cell(turned((6.5, 7.5), colour))
        cells[cell] = f"({own.count(HOME)})", f"bold {_on(colour)}"
    if die := moment.die or (moment.recent[-1].die if moment.recent else None):
        cells[_cell(MIDDLE)] = f"[{die}]", f"bold {NIGHT} on {WHITE}"
    rows = [Text.assemble(*(cells[x, y] for x in range(SIDE))) for y in range(SIDE)]
    notes = [
        *_colour_lines(moment),
        *_crowds(standing),
        *map(Text, moment.stories),
        Text(moment.headline, "bold"),
    ]
    return Text("\n").join([*rows, *notes])


def for_standard_output(text: Text) -> str:
    """With ANSI colours if standard output is a terminal that wants them."""
    console = Console(force_jupyter=False)
    with console.capture() as capture:
        console.print(text, soft_wrap=True, end="")
    return capture.get()


def _cell(point: Point) -> Cell:
    return int(point[0]), int(point[1])


def _on(colour: str) -> str:
    return f"{PAINTS[colour].ink} on {PAINTS[colour].main}"


def _empty_board(rules: Rules) -> dict[Cell, tuple[str, str]]:
    cells = {(x, y): ("   ", f"on {DUSK}") for x in range(SIDE) for y in range(SIDE)}
    printed = {centre: _SYMBOLS[symbol] for centre, symbol in symbols(rules).items()}
    for centre in TRACK:
        cells[_cell(centre)] = printed.get(centre, " . "), f"{DUSK} on {TILE}"
    for colour in COLOURS:
        used = colour in rules.colours
        solid = _on(colour) if used else f"{MIST} on {DUSK}"
        pale = f"{NIGHT} on {PAINTS[colour].pale}" if used else solid
        for x, y in itertools.product(range(6), repeat=2):
            inside = 1 <= x <= 4 and 1 <= y <= 4
            cells[_cell(turned((x + 0.5, y + 0.5), colour))] = "   ", pale if inside else solid
        start = _cell(centre_of(colour, START))
        cells[start] = cells[start][0], pale
        for progress in range(TRACK_END + 1, HOME):
            cells[_cell(centre_of(colour, progress))] = f" {_ARROWS[colour]} ", pale
    return cells


def _standing(moment: Moment) -> dict[Cell, list[PieceId]]:
    standing = defaultdict(list)
    for colour, own in moment.position.pieces.items():
        for piece, progress in enumerate(own):
            if progress != HOME:
                standing[_cell(centre_of(colour, progress, piece))].append((colour, piece))
    return standing


def _pieces_cell(pieces: list[PieceId]) -> tuple[str, str]:
    colours = list(dict.fromkeys(colour for colour, _ in pieces))
    initials = [colour[0].upper() for colour in colours]
    if len(colours) > 1:
        label = {2: "+".join(initials), 3: "".join(initials), 4: "ALL"}[len(colours)]
        return label, f"bold {WHITE} on {NIGHT}"
    numbers = "".join(str(piece + 1) for _, piece in pieces)
    label = initials[0] + (numbers if len(numbers) < _CELL_WIDTH else f"x{len(numbers)}")
    return label.center(_CELL_WIDTH), f"bold {_on(colours[0])}"


def _crowds(standing: dict[Cell, list[PieceId]]) -> Iterator[Text]:
    """Spell out the squares that hold more than their three characters can."""
    crowds = [
        " ".join(f"{colour[0].upper()}{piece + 1}" for colour, piece in pieces)
        for pieces in standing.values()
        if len(pieces) >= _CELL_WIDTH or pieces[0][0] != pieces[-1][0]
    ]
    if crowds:
        yield Text(f"Together: {', '.join(crowds)}")


def _colour_lines(moment: Moment) -> Iterator[Text]:
    position = moment.position
    for colour, own in position.pieces.items():
        if moment.is_over:
            mark = moment.place_of(position.rules.player_of(colour))
        else:
            mark = "-->" if colour == position.to_move else ""
        progress = " ".join(f"{ {YARD: 'yard', HOME: 'home'}.get(p, p):>4}" for p in own)
        name = f"  {moment.name_of(colour)}" if moment.names else ""
        partner = partner_of(position.rules, colour)
        team = f"  with {partner:<6}" if partner else ""
        details = f" {progress}{team}{name}".rstrip()
        yield Text.assemble(f"{mark:<4}", (f" {colour:<7}", _on(colour)), details)
