import copy
import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ludo_env import LudoError, Position, Rules

TWO = Rules(players=2, three_sixes="send_back")
TEXT = "red:-1,0,8,56 yellow:3,3,-1,-1 to_move:red sixes:1 last_moved:2"


def test_text_round_trip():
    position = Position(TWO, {"red": (-1, 0, 8, 56), "yellow": [3, 3, -1, -1]}, "red", 1, 2)
    assert str(position) == TEXT
    assert Position.parse(TEXT, TWO) == position
    assert (
        Position.parse(" Yellow: 3, 3,-1,-1\tRED:-1,0,8,56 to-move:Red sixes:1 last-moved:2", TWO)
        == position
    )


def test_a_position_is_a_value():
    position = Position.parse(TEXT, TWO)
    assert len({position, copy.deepcopy(position), pickle.loads(pickle.dumps(position))}) == 1
    assert position != Position.parse(TEXT, Rules.preset("standard", players=2))
    with pytest.raises(AttributeError):
        position.sixes = 2
    with pytest.raises(TypeError):
        position.pieces["red"] = (0, 0, 0, 0)


def test_a_move_is_a_frozen_value():
    move, again = (Position.parse(TEXT, TWO).moves(3)[0] for _ in range(2))
    assert len({move, again, dataclasses.replace(move), pickle.loads(pickle.dumps(move))}) == 1
    with pytest.raises(AttributeError):
        move.end = 0


def test_a_notebook_draws_a_position():
    assert Position.parse(TEXT, TWO)._repr_svg_().startswith("<svg")


def test_numpy_integers_are_accepted():
    position = Position.parse(TEXT, TWO)
    assert position.play(np.int8(3), np.int64(1)) == position.play(3, 1)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("red:0,0,0,57 yellow:0,0,0,0 to_move:red", {}, "from -1 to 56, not 57"),
        ("red:0,0,0 yellow:0,0,0,0 to_move:red", {}, "red needs 4 pieces"),
        ("red:0,0,0,0 to_move:red", {}, "yellow are missing"),
        ("red:0,0,0,0 green:0,0,0,0 to_move:red", {}, "unknown key 'green'"),
        ("red:0,0,0,0 yellow:0,0,0,0 to_move:blue", {}, "unknown colour to move"),
        ("red:0,0,0,0 yellow:0,0,0,0", {}, "needs to_move"),
        ("red:0,0,0,0 red:0,0,0,0 to_move:red", {}, "twice"),
        ("red:4,0,0,0 yellow:30,0,0,0 to_move:red", {}, "share square 4"),
        ("red:56,56,56,56 yellow:56,56,56,56 to_move:red", {}, "more than one player"),
        ("red:52,52,1,2 yellow:1,2,3,4 to_move:red", {"blocks": "forbidden"}, "forbidden"),
        ("red:0,0,0,0 yellow:0,0,0,0 to_move:red sixes:3", {}, "sixes must be"),
        ("red:0,0,0,0 yellow:0,0,0,0 to_move:red sixes:1", {"three_sixes": "ignore"}, "ignore"),
        ("red:0,0,0,0 yellow:0,0,0,0 to_move:red last_moved:0", {}, "sixes is 0"),
        ("red:-1,0,0,0 yellow:0,0,0,0 to_move:red sixes:1 last_moved:0", {}, "in the yard"),
        ("", {}, "one looks like"),
    ],
)
def test_impossible_positions_name_their_fault(text, options, cause):
    with pytest.raises(ValueError, match=cause):
        Position.parse(text, Rules(players=2, **options))


@pytest.mark.parametrize(
    ("die", "piece"),
    [(0, 1), (7, 1), (2.0, 1), (2, -1), (2, 4), (2, True), (2, 0), (2, None), (2**70, 1)],
)
def test_bad_moves_never_reach_the_engine(die, piece):
    with pytest.raises(LudoError):
        Position.parse(TEXT, TWO).play(die, piece)


@settings(max_examples=400)
@given(
    st.integers(0, len(TEXT)), st.integers(0, 8), st.text(max_size=6) | st.text("0123456789-,: ")
)
def test_any_text_loads_or_gives_our_error(start, cut, insert):
    try:
        position = Position.parse(TEXT[:start] + insert + TEXT[start + cut :], TWO)
    except LudoError:
        return
    assert Position.parse(str(position), TWO) == position
