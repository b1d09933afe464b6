"""The order in which the players stand."""

from ludo_env.core.arithmetic import inline, subroutine, where
from ludo_env.core.board import COLOUR_COUNT, HOME
from ludo_env.core.flags import team_count, team_of, team_of_colour
from ludo_env.core.state import State, count_at, distance_travelled, pieces_of


@inline
def _standing(flags: int, state: State, team: int) -> int:
    """Pieces home and then distance travelled, as one number to rank by."""
    standing = 0
    for colour in range(COLOUR_COUNT):
        pieces = pieces_of(state, colour)
        own = 1000 * count_at(pieces, HOME) + distance_travelled(pieces)
        standing += where(team_of_colour(flags, colour) == team, own, 0)
    return standing


@subroutine
def place_of(flags: int, state: State, player: int) -> int:
    """The player's place, from 1, if the game ended here. Equal players share the better one."""
    own = _standing(flags, state, team_of(flags, player))
    place = 1
    for rival in range(team_count(flags)):
        place += _standing(flags, state, rival) > own
    return place
