"""The rules as the engine takes them: one integer, `flags`, of these bits.

`Rules` says which bits each option's value sets.
"""

from ludo_env.core.arithmetic import below, inline, where
from ludo_env.core.board import COLOUR_COUNT, OPPOSITE

ENTER_ON_ONE = 1 << 0
COUNT_SIXES = 1 << 1
SEND_BACK = 1 << 2
CAPTURE_BONUS = 1 << 3
HOME_BONUS = 1 << 4
UNUSED_SIX_BONUS = 1 << 5
WALLS = 1 << 6
NO_STACKING = 1 << 7
SAFE_SQUARE_BLOCKS = 1 << 8
EXACT_FINISH = 1 << 9
FORCED_CAPTURE = 1 << 10
TWO_COLOURS = 1 << 11
PLAYERS_SHIFT = 12  # Three bits hold the number of players.
TEAMS = 1 << 15
SHELTER = 1 << 16
REPEL = 1 << 17
GLOBES = 1 << 18
NO_SAFE_SQUARES = 1 << 19
STAR_JUMPS = 1 << 20
BOUNCE = 1 << 21
THREE_TRIES = 1 << 22
NO_SIX_BONUS = 1 << 23

PLAYERS = 7 << PLAYERS_SHIFT
PARTNERED = TWO_COLOURS | TEAMS  # Either makes opposite colours friends on the board.
COSTLY = REPEL | GLOBES | STAR_JUMPS | BOUNCE | THREE_TRIES
"""The rules that take the most work. Hot loops are compiled once more without them."""


@inline
def player_count(flags: int) -> int:
    return (flags & PLAYERS) >> PLAYERS_SHIFT


@inline
def is_red_against_yellow(flags: int) -> bool:
    """Whether just two colours play."""
    return flags & (PLAYERS | TWO_COLOURS) == 2 << PLAYERS_SHIFT


@inline
def in_play(flags: int, colour: int) -> int:
    playing = where(player_count(flags) == 3, 0b0111, 0b1111)
    return (where(is_red_against_yellow(flags), 0b0101, playing) >> (colour & 3)) & 1


@inline
def may_be_rival(flags: int, turns: int) -> bool:
    """Whether a rival can sit this many quarter turns on. A colour that sits out is all home."""
    return flags & PARTNERED == 0 if turns == OPPOSITE else not is_red_against_yellow(flags)


@inline
def player_of(flags: int, colour: int) -> int:
    return (colour >> is_red_against_yellow(flags)) & where(flags & TWO_COLOURS, 1, 3)


@inline
def first_colour(flags: int, player: int) -> int:
    return player << is_red_against_yellow(flags)


@inline
def drawn_colour(flags: int, noise: int) -> int:
    """Any colour in play, from 63 random bits."""
    if flags & TWO_COLOURS:
        return below(noise, COLOUR_COUNT)
    return first_colour(flags, below(noise, player_count(flags)))


@inline
def team_of(flags: int, player: int) -> int:
    """A team goes by its lowest player. Without TEAMS, each player is a team of one."""
    return player & where(flags & TEAMS, 1, 3)


@inline
def team_count(flags: int) -> int:
    return where(flags & TEAMS, 2, player_count(flags))


@inline
def team_of_colour(flags: int, colour: int) -> int:
    return team_of(flags, player_of(flags, colour))
