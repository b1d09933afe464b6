"""Each rule and option as a position. Red's progress p is yellow's p - 26, or p + 26."""

import pytest

from ludo_env import Position, Rules

YARD = (-1, -1, -1, -1)


def duel(red, yellow=YARD, sixes=0, last_moved=None, **options):
    rules = Rules(players=2, **options)
    return Position(rules, {"red": red, "yellow": yellow}, "red", sixes, last_moved)


def four(red=YARD, green=YARD, yellow=YARD, blue=YARD, to_move="red", **options):
    pieces = {"red": red, "green": green, "yellow": yellow, "blue": blue}
    return Position(Rules(**options), pieces, to_move)


def teams(**arguments):
    return four(players=2, two_colours=True, **arguments)


@pytest.mark.parametrize(
    ("players", "order"),
    [(2, "red yellow red"), (3, "red green yellow red"), (4, "red green yellow blue red")],
)
def test_turns_go_clockwise(players, order):
    position = Position.start(Rules(players=players))
    for turn, colour in enumerate(order.split()):
        assert (position.to_move, position.player) == (colour, turn % players)
        position = position.play(2, None)


@pytest.mark.parametrize("entry_rolls", [(6,), (1, 6)])
def test_only_an_entry_roll_leaves_the_yard(entry_rolls):
    position = duel(YARD, entry_rolls=entry_rolls)
    assert tuple(die for die in range(1, 7) if position.legal_moves(die)) == entry_rolls
    assert position.play(entry_rolls[0], 2).pieces["red"] == (-1, -1, 0, -1)


def test_entering_on_a_one_gives_no_second_roll():
    assert duel(YARD, entry_rolls=(1, 6)).play(1, 0).to_move == "yellow"


@pytest.mark.parametrize("pieces", [2, 3])
def test_fewer_pieces(pieces):
    position = Position.start(Rules(players=2, pieces=pieces))
    assert position.legal_moves(6) == tuple(range(pieces))
    last = duel((56,) * (pieces - 1) + (55,), (-1,) * pieces, pieces=pieces)
    assert last.play(1, pieces - 1).winner == 0


@pytest.mark.parametrize("exact_finish", [True, False])
@pytest.mark.parametrize("start", range(50, 57))
def test_every_column_square_with_every_roll(start, exact_finish):
    position = duel((start, 3, -1, -1), exact_finish=exact_finish)
    for die in range(1, 7):
        legal = start < 56 and (start + die <= 56 or not exact_finish)
        assert (0 in position.legal_moves(die)) == legal
        if legal:
            assert position.play(die, 0).pieces["red"][0] == min(start + die, 56)


def test_a_legal_move_must_be_made():
    with pytest.raises(ValueError, match=r"cannot pass .* legal pieces are \[0\]"):
        duel((4, -1, -1, -1)).play(3, None)


def test_landing_on_a_lone_rival_captures_it():
    after = duel((1, -1, -1, -1), (30, -1, -1, -1)).play(3, 0)
    assert after.pieces["yellow"] == YARD


def test_passing_a_lone_rival_leaves_it():
    assert duel((1, -1, -1, -1), (30, -1, -1, -1)).play(4, 0).pieces["yellow"][0] == 30


@pytest.mark.parametrize(("red", "yellow"), [(8, 34), (13, 39), (21, 47), (26, 0), (34, 8)])
def test_colours_share_safe_squares(red, yellow):
    after = duel((red - 2, -1, -1, -1), (yellow, -1, -1, -1)).play(2, 0)
    assert (after.pieces["red"][0], after.pieces["yellow"][0]) == (red, yellow)


def test_entering_never_captures():
    assert duel(YARD, (26, -1, -1, -1)).play(6, 0).pieces["yellow"][0] == 26


def test_a_piece_turning_into_its_column_misses_the_square_behind_its_start():
    after = duel((49, -1, -1, -1), (25, 25, -1, -1)).play(2, 0)
    assert after.pieces == {"red": (51, -1, -1, -1), "yellow": (25, 25, -1, -1)}


@pytest.mark.parametrize(
    ("blocks", "rolls"), [("wall", [1, 2]), ("passable", [1, 2, 4, 5, 6])], ids=str
)
def test_a_block_three_squares_ahead(blocks, rolls):
    position = duel((1, 56, 56, 56), (30, 30, -1, -1), blocks=blocks)
    assert [die for die in range(1, 7) if position.legal_moves(die)] == rolls


@pytest.mark.parametrize("blocks", ["wall", "passable"])
def test_a_block_on_the_start_square_keeps_pieces_in_the_yard(blocks):
    assert duel(YARD, (26, 26, -1, -1), blocks=blocks).legal_moves(6) == ()


def test_a_block_never_hinders_its_owner():
    assert duel((1, 3, 3, -1)).legal_moves(2) == duel((1, 3, 3, -1)).legal_moves(4) == (0, 1, 2)


def test_a_piece_beside_a_block_on_a_safe_square_may_leave():
    assert duel((8, -1, -1, -1), (34, 34, -1, -1)).legal_moves(1) == (0,)


def test_two_rivals_on_a_safe_square_are_no_block():
    position = four(red=(6, -1, -1, -1), green=(47, -1, -1, -1), yellow=(34, -1, -1, -1))
    assert position.legal_moves(2) == position.legal_moves(3) == (0,)


@pytest.mark.parametrize("die", [2, 3])
def test_safe_square_blocks(die):
    pieces = (6, -1, -1, -1), (34, 34, -1, -1)
    assert duel(*pieces).legal_moves(die) == ()
    assert duel(*pieces, safe_square_blocks=False).legal_moves(die) == (0,)


def test_forbidden_blocks_cover_track_start_and_column_but_not_home():
    assert duel((1, 3, 51, 53), blocks="forbidden").legal_moves(2) == (1, 3)
    assert duel((0, -1, -1, -1), blocks="forbidden").legal_moves(6) == (0,)
    assert duel((55, 56, 56, -1), blocks="forbidden").legal_moves(1) == (0,)


def test_forced_capture():
    pieces = (1, 10, 15, -1), (30, 44, -1, -1)
    assert duel(*pieces).legal_moves(3) == (0, 1, 2)
    assert duel(*pieces, forced_capture=True).legal_moves(3) == (0, 2)
    assert duel(*pieces, forced_capture=True).legal_moves(1) == (0, 1, 2)


@pytest.mark.parametrize(
    ("option", "red", "die", "piece"),
    [
        ("capture_bonus", (1, -1, -1, -1), 3, 0),
        ("home_bonus", (53, -1, -1, -1), 3, 0),
        ("unused_six_bonus", (53, 56, 56, 56), 6, None),
    ],
)
def test_bonus_rolls(option, red, die, piece):
    yellow = (30, -1, -1, -1)
    assert duel(red, yellow, **{option: True}).play(die, piece).to_move == "red"
    assert duel(red, yellow, **{option: False}).play(die, piece).to_move == "yellow"


def test_a_six_that_captures_gives_one_more_roll_not_two():
    after = duel((1, -1, -1, -1), (33, -1, -1, -1)).play(6, 0)
    assert (after.pieces["yellow"], after.to_move, after.sixes) == (YARD, "red", 1)
    assert after.play(2, 0).to_move == "yellow"


def test_another_number_ends_the_run_even_with_a_bonus():
    after = duel((1, -1, -1, -1), (30, -1, -1, -1), sixes=2).play(3, 0)
    assert (after.to_move, after.sixes) == ("red", 0)


def test_a_third_six_is_forfeit():
    position = duel(YARD).play(6, 0).play(6, 0)
    assert position.legal_moves(6) == ()
    assert position.play(6, None) == Position(
        position.rules, {"red": (6, -1, -1, -1), "yellow": YARD}, "yellow"
    )


@pytest.mark.parametrize(("progress", "after"), [(8, -1), (50, -1), (51, 51), (56, 56)])
def test_a_third_six_sends_back_from_the_track_only(progress, after):
    position = duel((3, progress, -1, -1), sixes=2, last_moved=1, three_sixes="send_back")
    assert position.play(6, None).pieces["red"] == (3, after, -1, -1)


def test_an_unused_six_keeps_the_piece_that_is_sent_back():
    position = duel((0, 56, 56, 56), (35, 35, -1, -1), three_sixes="send_back")
    assert position.play(6, 0).play(6, None).play(6, None).pieces["red"][0] == -1


def test_a_move_before_the_run_is_not_sent_back():
    position = duel((1, 56, 56, 56), (30, 35, 35, -1), three_sixes="send_back").play(3, 0)
    assert position.play(6, None).play(6, None).play(6, None).pieces["red"][0] == 4


def test_sixes_can_be_ignored():
    position = duel(YARD, three_sixes="ignore").play(6, 0).play(6, 0).play(6, 0).play(6, 0)
    assert (position.pieces["red"][0], position.to_move, position.sixes) == (18, "red", 0)


def test_places_go_by_pieces_home_then_distance_and_ties_share():
    end = four(
        red=(56, 56, 56, 55), green=(55, 55, 55, 54), yellow=(56, -1, -1, -1), blue=(55, 55, 54, 55)
    ).play(1, 3)
    assert (end.winner, end.places, end.legal_moves(6)) == (0, (1, 3, 2, 3), ())
    with pytest.raises(ValueError, match="game is over"):
        end.play(1, None)


def test_a_players_two_colours_share_squares_and_pass_each_other():
    after = teams(red=(1, -1, -1, -1), yellow=(30, -1, -1, -1)).play(3, 0)
    assert (after.pieces["yellow"][0], after.to_move, after.player) == (30, "green", 1)
    assert teams(red=(1, -1, -1, -1), yellow=(30, 30, -1, -1)).legal_moves(4) == (0,)


def test_one_piece_of_each_colour_makes_a_block():
    position = teams(red=(1, -1, -1, -1), green=(43, -1, -1, -1), blue=(17, -1, -1, -1))
    assert [die for die in range(1, 6) if position.legal_moves(die)] == [1, 2]


def test_forbidden_blocks_count_both_of_a_players_colours():
    position = teams(red=(1, -1, -1, -1), yellow=(30, -1, -1, -1), blocks="forbidden")
    assert position.legal_moves(3) == ()


def test_a_finished_colour_takes_no_bonus_and_is_skipped():
    after = teams(red=(50, 56, 56, 56)).play(6, 0)
    assert (after.winner, after.to_move, after.sixes) == (None, "green", 0)
    assert after.play(1, None).play(1, None).play(1, None).to_move == "green"


def test_two_colours_win_together():
    end = teams(green=(56,) * 4, blue=(56, 56, 56, 55), to_move="blue").play(1, 3)
    assert (end.winner, end.places) == (1, (2, 1))
