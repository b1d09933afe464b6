"""Random rules, and crowded positions in which blocks, captures and finishes are common."""

import random

from hypothesis import strategies as st

import reference
from ludo_env import Position, Rules
from ludo_env.rules import PRESETS, draw_rules

SIZES = [
    {"players": players, "two_colours": two_colours, "teams": teams}
    for players, two_colours, teams in [
        *((players, False, False) for players in (2, 3, 4)),
        (2, True, False),
        (4, False, True),
    ]
]
BEFORE_DANISH = {
    name: getattr(Rules(), name)
    for name in ("pieces_out", "tries", "six_bonus", "safe_squares", "star_jumps", "bounce")
}

_sizes, _rngs = st.sampled_from(SIZES), st.builds(random.Random, st.integers(0, 2**32))
older_rules = st.builds(
    lambda size, rng, blocks: draw_rules(rng, **size, **BEFORE_DANISH, blocks=blocks),
    _sizes,
    _rngs,
    st.sampled_from(["wall", "passable", "shelter", "forbidden"]),
)
"""Those that `champion-v2` plays."""

_drawn_rules = st.builds(lambda size, rng: draw_rules(rng, **size), _sizes, _rngs)
_presets = st.builds(
    lambda name, size: Rules.preset(name, **size), st.sampled_from([*PRESETS]), _sizes
)
any_rules = st.one_of(_drawn_rules, older_rules, _presets)


def crowded_position(rules, rng):
    """Pieces are added one by one near a common square, wherever they are allowed to stand."""
    focus, spread = rng.randrange(52), 14 if rules.star_jumps else 9
    pieces = {colour: [-1] * rules.pieces for colour in rules.colours}
    for colour in rng.sample(rules.colours, len(rules.colours)):
        for piece in range(rules.pieces):
            near = (focus + rng.randrange(spread) - 13 * reference.ORDER.index(colour)) % 52
            options = [near] * 4 + [rng.choice(pieces[colour]), rng.randint(-1, 56)]
            pieces[colour][piece] = rng.choice([*options, rng.randint(48, 56), 56, -1])
            try:
                if Position(rules, pieces, colour).winner is None:
                    continue
            except ValueError:
                pass
            pieces[colour][piece] = -1
    to_move = rng.choice(rules.colours)
    counts_sixes = rules.six_bonus and rules.three_sixes != "ignore"
    sixes = rng.choice([0, 0, 1, 2]) if counts_sixes else 0
    moved = [n for n, progress in enumerate(pieces[to_move]) if sixes and progress >= 0]
    tried = rng.randrange(rules.tries) if set(pieces[to_move]) <= {-1, 56} else 0
    return Position(rules, pieces, to_move, sixes, rng.choice([None, *moved]), tried)
