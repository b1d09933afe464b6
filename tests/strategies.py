"""Random rules, and crowded positions in which blocks, captures and finishes are common."""

from hypothesis import strategies as st

import reference
from ludo_env import Position, Rules

OPTIONS = {
    "pieces": [2, 3, 4],
    "entry_rolls": [(6,), (1, 6)],
    "three_sixes": ["forfeit", "send_back", "ignore"],
    "blocks": ["wall", "passable", "shelter", "forbidden"],
} | dict.fromkeys(
    [
        "capture_bonus",
        "home_bonus",
        "unused_six_bonus",
        "safe_square_blocks",
        "exact_finish",
        "forced_capture",
    ],
    (True, False),
)
SIZES = [
    {"players": 2},
    {"players": 3},
    {"players": 4},
    {"players": 2, "two_colours": True},
    {"teams": True},
]

any_rules = st.builds(
    lambda size, options: Rules(**size, **options),
    st.sampled_from(SIZES),
    st.fixed_dictionaries({name: st.sampled_from(values) for name, values in OPTIONS.items()}),
)


def crowded_position(rules, rng):
    """Pieces are added one by one near a common square, wherever they are allowed to stand."""
    focus = rng.randrange(52)
    pieces = {colour: [-1] * rules.pieces for colour in rules.colours}
    for colour in rng.sample(rules.colours, len(rules.colours)):
        for piece in range(rules.pieces):
            near = (focus + rng.randrange(9) - 13 * reference.ORDER.index(colour)) % 52
            options = [near] * 4 + [rng.choice(pieces[colour]), rng.randint(-1, 56)]
            pieces[colour][piece] = rng.choice([*options, rng.randint(48, 56), 56])
            try:
                if Position(rules, pieces, colour).winner is None:
                    continue
            except ValueError:
                pass
            pieces[colour][piece] = -1
    to_move = rng.choice(rules.colours)
    sixes = 0 if rules.three_sixes == "ignore" else rng.choice([0, 0, 1, 2])
    moved = [n for n, progress in enumerate(pieces[to_move]) if sixes and progress >= 0]
    return Position(rules, pieces, to_move, sixes, rng.choice([None, *moved]))
