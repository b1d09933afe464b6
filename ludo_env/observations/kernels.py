"""The flat observations, compiled: each writes a row of `out` for each VIEWPOINT."""

import numpy as np

from ludo_env.compiled.jit import kernel
from ludo_env.compiled.lanes import new_lanes, view_in
from ludo_env.compiled.records import state_in, write
from ludo_env.compiled.vectors import WIDTH, in_lane, rows_on_stack, transpose, write_shares
from ludo_env.core.arithmetic import inline, put
from ludo_env.core.board import COLOUR_COUNT, PIECES, YARD
from ludo_env.core.flags import COSTLY
from ludo_env.core.view import pieces_on, survey
from ludo_env.observations import onehot, outlook, tactical
from ludo_env.observations.spots import ONE
from ludo_env.observations.viewpoint import (
    clear,
    own_moves,
    read,
    slot_count,
    turn_size,
    turns_per_slot,
    write_turn,
)

_new_outlook = rows_on_stack(outlook.ROWS)
_new_columns = rows_on_stack(tactical.MOST_COLUMNS + WIDTH)


@kernel
def write_onehot(flags: int, viewpoints: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(viewpoints)):
        state, die, observer = read(viewpoints[index])
        clear(out[index])
        onehot.write_ones(flags, out[index], state, die, observer)


@inline
def _put_games(flags: int, rows: outlook.Outlook, lanes: np.record, count: int) -> None:
    """Each loop over the lanes is short enough to vectorise. `lanes.row` is the observer."""
    for lane in range(count):
        state, observer = state_in(lanes, lane), lanes.row[lane]
        view = survey(flags, state, observer)
        starts = own_moves(flags, state, view, lanes.die[lane], observer)
        write(lanes, lane, view)
        put(rows, outlook.LEGAL, lane, pieces_on(view.pieces, starts))
    for turns in range(0, COLOUR_COUNT, turns_per_slot(flags)):
        for lane in range(count):
            state, view = state_in(lanes, lane), view_in(lanes, lane)
            outlook.put_colour(flags, rows, lane, state, view, lanes.row[lane], turns)
    for piece in range(PIECES):
        for lane in range(count):
            state, view = state_in(lanes, lane), view_in(lanes, lane)
            outlook.put_move(flags, rows, lane, state, view, lanes.die[lane], piece & 3)


@kernel
def write_tactical(flags: int, viewpoints: np.ndarray, out: np.ndarray) -> None:
    """Describe `WIDTH` games at a time, a column to each vector, and turn those into rows."""
    rows, columns, squares, lanes = _new_outlook(), _new_columns(), _new_columns(), new_lanes()
    turn, size = turn_size(flags), out.shape[1]
    for row in range(outlook.ROWS):
        rows[row] = YARD  # Lanes with no game have every piece in the yard, where it costs no work.
    for first in range(0, len(viewpoints), WIDTH):
        count = min(len(viewpoints) - first, WIDTH)
        for lane in range(count):
            state, lanes.die[lane], lanes.row[lane] = read(viewpoints[first + lane])
            write(lanes, lane, state)
        if flags & COSTLY:
            _put_games(flags, rows, lanes, count)
        else:
            _put_games(flags & ~COSTLY, rows, lanes, count)
        outlook.look_around(flags, rows)
        for slot in range(slot_count(flags)):
            tactical.write_colour(flags, rows, columns, slot)
        for piece in range(PIECES):
            tactical.write_move(flags, rows, columns, piece)
        for column in range(turn, size, WIDTH):
            source = min(column, size - WIDTH)
            if count > 1:
                transpose(columns, source, squares, column)
            else:  # A single environment needs only the first row.
                for offset in range(WIDTH):
                    put(squares, column, offset, in_lane(columns[source + offset], 0))
        for lane in range(count):
            seen, (state, die, observer) = out[first + lane], read(viewpoints[first + lane])
            clear(seen[:turn])
            write_turn(flags, seen, state, die, observer)
            for column in range(turn, size, WIDTH):
                write_shares(seen, min(column, size - WIDTH), squares[column + lane], ONE)
