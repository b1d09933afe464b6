"""Places, and the three rewards. At each step a reward sums to zero, and partners get the same.

For `shaped`'s potential, a piece counts 0 in the yard and `progress + 12` elsewhere. Take the
player's total minus the rivals' mean, and divide by the total with all pieces home. The potential
is 0 at both ends of an episode, so the discounted `shaped` return equals the `win` return.
"""

from ludo_env.core.arithmetic import inline, subroutine, where
from ludo_env.core.board import COLOUR_COUNT, HOME, OPPOSITE, PIECES, YARD
from ludo_env.core.flags import PARTNERED, first_colour, team_count, team_of, team_of_colour
from ludo_env.core.state import NOBODY, State, count_at, distance_travelled, pieces_of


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


REWARDS = ("win", "place", "shaped")
WIN, PLACE, SHAPED = range(len(REWARDS))

# Leaving the yard costs a six, so by distance alone it would always look the worst move.
_ENTRY_BONUS = 11
_WHOLE_WAY = PIECES * (HOME - YARD + _ENTRY_BONUS)


@inline
def stakes_won(flags: int, winner: int, offender: int, player: int) -> int:
    """The winner takes one from each rival team, and one who forfeits pays one to each."""
    team = team_of(flags, player)
    teams = team_count(flags)
    forfeited = 1 - teams * (team == team_of(flags, offender))
    return where(offender == NOBODY, teams * (team == winner) - 1, forfeited)


@subroutine
def final_reward(flags: int, reward: int, state: State, offender: int, player: int) -> float:
    """For a game that was won, or that `offender` forfeited with an illegal move."""
    rivals = team_count(flags) - 1
    if offender != NOBODY or reward != PLACE:
        return stakes_won(flags, state.winner, offender, player) / rivals
    own = place_of(flags, state, player)
    beaten = 0
    for other in range(rivals + 1):
        place = place_of(flags, state, other)
        beaten += (place > own) - (place < own)
    return beaten / rivals


@inline
def _share_of_colour(state: State, colour: int) -> float:
    pieces = pieces_of(state, colour)
    entered = PIECES - count_at(pieces, YARD)
    return (distance_travelled(pieces) + _ENTRY_BONUS * entered) / _WHOLE_WAY


@inline
def _share_travelled(flags: int, state: State, player: int) -> float:
    colour = first_colour(flags, team_of(flags, player))
    if flags & PARTNERED:
        return (_share_of_colour(state, colour) + _share_of_colour(state, colour + OPPOSITE)) / 2
    return _share_of_colour(state, colour)


@subroutine
def potential(flags: int, state: State, player: int) -> float:
    """The player's lead over the mean of the rivals, as a share of the whole way home."""
    own = _share_travelled(flags, state, player)
    lead = 0.0
    for other in range(team_count(flags)):
        lead += own - _share_travelled(flags, state, other)
    return lead / (team_count(flags) - 1)
