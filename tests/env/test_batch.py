import copy
import pickle
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ludo_env
from ludo_env import Game, LudoError, Position, PositionBatch, Rules
from strategies import any_rules, crowded_position

TWO = Rules(players=2)
WON = Position.parse("red:56,56,56,56 yellow:3,-1,-1,-1 to_move:red", TWO)
OPEN = Position.parse("red:5,5,9,-1 yellow:3,-1,-1,-1 to_move:red", TWO)


def none_as_minus_one(value):
    return -1 if value is None else value


@settings(max_examples=40)
@given(any_rules, st.integers(0, 2**32))
def test_each_row_behaves_as_its_position(rules, seed):
    rng = random.Random(seed)
    positions = [crowded_position(rules, rng) for _ in range(6)]
    dice = [rng.randint(1, 6) for _ in positions]
    batch = PositionBatch.of(positions)
    assert list(batch) == positions
    assert PositionBatch(rules, batch.pieces, batch.to_move, batch.sixes, batch.last_moved) == batch
    mask, moves, distinct = batch.legal_mask(dice), [], []
    for row, (position, die) in enumerate(zip(positions, dice, strict=True)):
        legal, own = position.legal_moves(die), position.pieces[position.to_move]
        assert batch.pieces[row].tolist() == [list(position.pieces[c]) for c in rules.colours]
        assert rules.colours[batch.to_move[row]] == position.to_move
        assert (batch.player[row], batch.sixes[row]) == (position.player, position.sixes)
        assert batch.last_moved[row] == none_as_minus_one(position.last_moved)
        assert tuple(np.flatnonzero(mask[row])) == legal
        assert (batch.observe(dice=dice)[row] == ludo_env.observe(position, die)).all()
        moves.append(rng.choice(legal or [None]))
        for piece in [piece for piece in legal if own.index(own[piece]) == piece] or [None]:
            distinct.append((position.play(die, piece), row, none_as_minus_one(piece)))
    played = batch.play(dice, [none_as_minus_one(move) for move in moves])
    assert list(played) == list(map(Position.play, positions, dice, moves))
    assert list(zip(*batch.afterstates(dice), strict=True)) == distinct


@settings(max_examples=60)
@given(any_rules, st.integers(0, 2**32))
def test_it_refuses_exactly_what_a_position_refuses(rules, seed):
    rng = random.Random(seed)
    good = PositionBatch.of([crowded_position(rules, rng)] * 3)
    for _ in range(15):
        pieces, to_move = good.pieces.copy(), good.to_move.copy()
        sixes, last = good.sixes.copy(), good.last_moved.copy()
        colour, other = rng.choices(range(len(rules.colours)), k=2)
        turns = (other - colour) * (2 if len(rules.colours) == 2 else 1)
        beside = (rng.choice(pieces[1, other]) + 13 * turns) % 52
        pieces[1, colour, 0] = rng.choice([beside, beside, pieces[1, colour, 1], -2, 57])
        if rng.random() < 0.3:
            pieces[1, rng.sample(range(len(rules.colours)), 2)[: rng.randint(1, 2)]] = 56
        if rng.random() < 0.3:
            to_move[1], sixes[1], last[1] = other, rng.randint(-1, 3), rng.randint(-2, 4)
        try:
            expected = Position(
                rules,
                dict(zip(rules.colours, pieces[1].tolist(), strict=True)),
                rules.colours[to_move[1]],
                int(sixes[1]),
                None if last[1] == -1 else int(last[1]),
            )
        except LudoError as error:
            with pytest.raises(LudoError) as raised:
                PositionBatch(rules, pieces, to_move, sixes, last)
            assert str(raised.value) == f"row 1: {error}"
        else:
            assert PositionBatch(rules, pieces, to_move, sixes, last)[1] == expected


@pytest.mark.parametrize("rules", [TWO, {"players": 3}, {"players": 2, "two_colours": True}])
def test_first_movers_are_those_of_the_games_named(rules):
    starts = [Game(rules, seed).start for seed in range(5, 25)]
    assert list(PositionBatch.start(rules, 20, seed=range(5, 25))) == starts
    one, next_one = (PositionBatch.start(rules, 999, seed) for seed in (5, 6))
    assert one[0] == starts[0]
    assert (one.to_move[1:] == next_one.to_move[:-1]).mean() < 0.6
    assert len(set(PositionBatch.start(rules, 99, seed=2**80).to_move)) > 1


def test_finished_games_stay():
    batch = PositionBatch.of([WON, OPEN])
    assert batch.winner.tolist() == [0, -1]
    assert batch.legal_mask([0, 1]).tolist() == [[False] * 4, [True, True, True, False]]
    assert batch.play([0, 1], [-1, 2])[0] == WON
    after, rows, pieces = batch.afterstates(6)
    assert (after[0], rows.tolist(), pieces.tolist()) == (WON, [0, 1, 1, 1], [-1, 0, 2, 3])


def test_rows_are_picked_and_joined():
    batch = PositionBatch.of([WON, PositionBatch.of([OPEN, OPEN]), WON])
    assert batch[-1] == batch[np.int8(0)] == WON
    assert batch[1:3] == batch[[2, 1]] == batch[batch.winner < 0] == PositionBatch.of([OPEN] * 2)
    assert batch[::2].play(1, 0)[1] == OPEN.play(1, 0)
    assert PositionBatch(TWO, batch.pieces, ["red"] * 4) == PositionBatch(TWO, batch.pieces, 0)
    empty = batch[[]]
    assert empty.pieces.shape == (0, 2, 4)
    assert len(empty.play([], [])) == len(empty.afterstates(3)[0]) == len(empty.observe()) == 0


def test_it_is_immutable_and_can_be_copied():
    pieces = PositionBatch.of([OPEN]).pieces.copy()
    batch = PositionBatch(TWO, pieces, "red")
    pieces[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        batch.pieces[0] = 1
    with pytest.raises(AttributeError):
        batch.to_move = 1
    assert batch[0] == OPEN
    assert {batch, copy.deepcopy(batch), pickle.loads(pickle.dumps(batch))} == {batch}


@pytest.mark.parametrize("rules", [{"players": 3}, {"players": 2, "two_colours": True}])
def test_any_seat_sees_what_the_environment_shows_it(rules):
    env = ludo_env.env(rules)
    env.reset(seed=3)
    for _ in range(20):
        env.step(env.position.legal_moves(env.die)[0])
    batch = PositionBatch.of([env.position] * len(env.agents))
    seen = batch.observe("tactical", env.die, range(len(batch)))
    assert (seen == [env.observe(agent)["observation"] for agent in env.agents]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda batch: batch.legal_mask([1, 0, 7]), "row 1: a die must be .* 1 to 6, not 0"),
        (lambda batch: batch.afterstates([1, 2]), r"dice: expected the shape \(3,\), not \(2,\)"),
        (lambda batch: batch.play([1.0] * 3, 0), "dice: expected whole numbers, not float64"),
        (lambda batch: batch.play(1, [0, 0, 3]), "row 2: red cannot move piece 3"),
        (lambda batch: batch.play(1, [0, -1, 0]), "row 1: red cannot pass"),
        (lambda batch: batch.play(1, [0, 256, 0]), "row 1: a piece must be"),
        (lambda batch: batch.observe(player=[0, 1, 2]), "row 2: a player must be"),
        (lambda batch: batch.observe("tactic"), "Did you mean 'tactical'"),
        (lambda batch: batch[3], "no row 3"),
        (lambda batch: batch[[0, -4]], "no row -4"),
        (lambda batch: batch[[True]], "a mask must have the shape"),
        (lambda batch: PositionBatch("classic", batch.pieces, 0), r"shape \(N, 4, 4\)"),
        (lambda batch: PositionBatch(TWO, batch.pieces, [0, 1, 2]), "row 2: to_move must be"),
        (lambda batch: PositionBatch(TWO, batch.pieces, ["red", "blue", "red"]), "row 1: unknown"),
        (lambda batch: PositionBatch.of([OPEN, Position.start(None)]), "row 1 has other rules"),
        (lambda batch: PositionBatch.of([]), "one or more positions"),
    ],
)
def test_bad_input_names_the_cause_and_the_row(call, message):
    with pytest.raises(LudoError, match=message):
        call(PositionBatch.of([OPEN] * 3))
