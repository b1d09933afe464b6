import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference
from ludo_env import Move, Position, PositionBatch, Rules, Turn
from ludo_env.rules import OPTIONS
from strategies import any_rules, crowded_position

YARD = (-1,) * 4


def danish(red, yellow=YARD, tried=0, **changes):
    """Red's progress p is yellow's p - 26, or p + 26."""
    rules = Rules.preset("danish", players=2, **changes)
    return Position(rules, {"red": red, "yellow": yellow}, tried=tried)


def danger(position, colour, piece):
    shots = reference.shots(position.rules, dict(position.pieces), colour, piece)
    return pytest.approx(1 - math.prod(1 - faces / 6 for faces in shots))


def is_pair(position, colour, progress):
    rules, where = position.rules, reference.square(colour, progress)
    owners = [reference.owner(rules, c) for c, _ in reference.standing_on(position.pieces, where)]
    return (
        reference.may_hold_block(rules, where) and owners.count(reference.owner(rules, colour)) == 2
    )


@settings(max_examples=250)
@given(any_rules, st.integers(), st.integers(1, 6))
def test_a_move_says_what_the_reference_does(rules, seed, die):
    position = crowded_position(rules, random.Random(seed))
    colour, pieces = position.to_move, dict(position.pieces)
    expected = reference.moves(rules, pieces, colour, position.sixes, die)
    assert [move.piece for move in position.moves(die)] == list(expected)
    for move in position.moves(die):
        start, (end, victims, landings) = pieces[colour][move.piece], expected[move.piece]
        after = position.play(die, move.piece)
        assert (move.start, move.end, move.after) == (start, end, after)
        assert (list(move.victims), list(move.landings)) == (victims, landings)
        assert (move.captures, move.jumps) == (bool(victims), len(landings) == 2)
        assert (move.enters, move.repelled) == (start == -1 != end, end == -1)
        assert (move.reaches_column, move.reaches_home) == (start <= 50 < end, end == 56)
        where = reference.square(colour, end)
        assert move.reaches_safety == reference.protected(rules, colour, where)
        assert move.forms_block == is_pair(after, colour, end)
        assert move.breaks_block == is_pair(position, colour, start)
        assert move.rolls_again == (after.to_move == colour and after.winner is None)
        assert move.danger_before == danger(position, colour, move.piece)
        assert move.danger_after == danger(after, colour, move.piece)
    assert f"rolled a {die}" in position.describe(die)


@settings(max_examples=20)
@given(any_rules, st.integers())
def test_a_batch_says_the_same_and_zero_for_what_is_not_legal(rules, seed):
    rng = random.Random(seed)
    batch = PositionBatch.of(crowded_position(rules, rng) for _ in range(20))
    dice = [rng.randint(1, 6) for _ in batch]
    moves, names = batch.moves(dice), ("piece", "start", "end", *Move.FEATURES)
    expected = np.zeros((len(batch), 4, len(names)))
    for row, position in enumerate(batch):
        for move in position.moves(dice[row]):
            expected[row, move.piece] = [getattr(move, name) for name in names]
    assert np.array_equal(moves.legal, batch.legal_mask(dice))
    assert np.array_equal(np.dstack([getattr(moves, name) for name in names]), expected)
    assert np.array_equal(moves.features, expected[:, :, 3:].astype(np.float32))


@pytest.mark.parametrize(
    ("red", "yellow", "die", "told"),
    [
        (1, YARD, 3, "from 1 to 11, jumping from the star at 4"),
        (47, YARD, 3, "from 47 to home, jumping from the star at 50"),
        (54, YARD, 5, "from 54 to 53, bouncing back from home"),
        (-1, (26, -1, -1, -1), 6, "from the yard to 0, capturing yellow's piece 0"),
        (5, (34, -1, -1, -1), 3, "from 5 to the yard, repelled by a protected piece at 8"),
        (25, (0, -1, -1, -1), 1, "from 25 to the yard, repelled by a protected piece at 26"),
        (6, (35, 35, -1, -1), 3, "from 6 to the yard, repelled by a block at 9"),
        (
            1,
            (30, 37, -1, -1),
            3,
            "from 1 to 11, jumping from the star at 4, "
            "capturing yellow's piece 0 and yellow's piece 1",
        ),
        (
            1,
            (30, 37, 37, -1),
            3,
            "from 1 to the yard, jumping from the star at 4, capturing yellow's piece 0, "
            "repelled by a block at 11",
        ),
    ],
)
def test_danish_moves_in_words(red, yellow, die, told):
    (move,) = danish((red, 56, 56, 56), yellow).moves(die)
    assert str(move) == f"piece 0 {told}"


def test_a_turn_tells_captures_from_a_piece_that_is_repelled():
    before = danish((1, 56, 56, 56), (30, 37, 37, -1))
    turn = Turn(before, 3, 0, before.play(3, 0))
    assert (turn.victims, turn.repelled, turn.sent_back) == ((("yellow", 0),), True, None)


def test_three_tries_and_then_the_turn_passes():
    position, seen = danish((-1, -1, 56, 56)), []
    for die in (2, 5, 1):
        position = position.play(die, None)
        seen.append((position.to_move, position.tried))
    assert seen == [("red", 1), ("red", 2), ("yellow", 0)]
    assert danish(YARD, tried=2).play(6, 0).tried == 0
    assert danish((-1, 53, 56, 56), bounce=False).play(5, None).to_move == "yellow"


def test_a_position_is_told_without_our_numbering():
    told = danish((1, 8, -1, 56), (30, 37, 37, -1)).describe(3)
    assert "piece 1 is on a globe (protected), 48 steps from home" in told
    assert "yellow's piece 0 is 3 steps ahead" in told
    assert "captures yellow's piece 0, lands on a block and is sent back" in told
    assert "You have no legal move: this roll brings no piece out" in danish(YARD).describe(2)


@pytest.mark.parametrize("name", OPTIONS)
def test_every_value_of_an_option_is_told_apart(name):
    base = {"players": 2} if name == "two_colours" else {}
    told = {Rules(**base | {name: value}).describe() for value in OPTIONS[name].values}
    assert len(told) == len(OPTIONS[name].values)
