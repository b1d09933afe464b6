import json
import random

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import ludo_env
import reference
from ludo_env import Position, Rules, observation_layout, observe
from ludo_env.core.board import TRACK_CENTRES
from strategies import any_rules, crowded_position
from support import FIXTURES

GOLDEN = FIXTURES / "golden-observations-v1.json"
NAMES = ["tactical", "onehot", "board"]

SPOT = (
    "progress in_yard safe in_column home one_mate more_mates threat stake far_threat pursuers "
    "rivals_behind prey far_prey wall_ahead"
)
MOVE = [
    *("legal", "rank", "captures", "victim", "victims_colour", "rolls_again"),
    *(f"{when}.{field}" for when in ("before", "after") for field in SPOT.split()),
]

positions = st.builds(lambda r, n: crowded_position(r, random.Random(n)), any_rules, st.integers())
dice = st.integers(1, 6)


def moves_of(position, die):
    blocks = observe(position, die)[-4 * len(MOVE) :].reshape(4, -1)
    return [dict(zip(MOVE, block.tolist(), strict=True)) for block in blocks]


def nonzero(fields, prefix=""):
    return {name: value for name, value in fields.items() if value and name.startswith(prefix)}


def test_a_capture_out_of_danger_reads_as_documented():
    rules = Rules(players=2)
    # In red's count, yellow stands on 28, 32, 35 and 35.
    position = Position(rules, {"red": (30, -1, 53, 56), "yellow": (2, 6, 9, 9)})
    runner, in_yard, in_column, _ = moves_of(position, 2)
    assert nonzero(runner) == pytest.approx(
        {
            "legal": 1,
            "rank": 1 / 3,
            "captures": 1,
            "victim": 7 / 57,
            "victims_colour": 30 / 228,
            "rolls_again": 1,
            "before.progress": 31 / 57,
            "before.threat": 1 / 4,
            "before.stake": 31 / 57 / 4,
            "before.pursuers": 1 / 8,
            "before.rivals_behind": 1 / 4,
            "before.prey": 7 / 57,
            "before.wall_ahead": 1,
            "after.progress": 33 / 57,
            "after.threat": 1 / 4,
            "after.stake": 33 / 57 / 4,
            "after.pursuers": 1 / 8,
            "after.rivals_behind": 1 / 4,
            "after.wall_ahead": 1,
        }
    )
    assert nonzero(in_yard) == {"before.in_yard": 1}
    assert nonzero(in_column, "after") == pytest.approx(
        {"after.progress": 56 / 57, "after.in_column": 1}
    )


def test_a_rival_in_its_yard_is_a_far_threat_just_past_its_start():
    position = Position(Rules(players=2), {"red": (24, 56, 56, 56), "yellow": (-1, 56, 56, 56)})
    assert [moves_of(position, die)[0]["after.far_threat"] for die in (1, 2, 3)] == [0, 0, 1 / 4]


@settings(max_examples=300)
@given(positions, dice)
def test_tactical_says_what_each_move_really_does(position, die):
    rules, colour = position.rules, position.to_move
    for piece, move in enumerate(moves_of(position, die)):
        assert move["legal"] == (piece in position.legal_moves(die))
        if not move["legal"]:
            assert not nonzero(move, "after")
            continue
        after = position.play(die, piece)
        end = after.pieces[colour][piece]
        victims = [
            was + 1
            for other, own in position.pieces.items()
            for was, now in zip(own, after.pieces[other], strict=True)
            if now < was and other != colour
        ]
        mates = [
            other
            for other, _ in reference.standing_on(position.pieces, reference.square(colour, end))
            if reference.owner(rules, other) == reference.owner(rules, colour)
        ]
        assert move["after.progress"] == pytest.approx((end + 1) / 57)
        assert move["captures"] == bool(victims)
        assert move["victim"] == pytest.approx(min(sum(victims) / 57, 1))
        assert (move["after.one_mate"], move["after.more_mates"]) == (
            len(mates) == 1,
            len(mates) > 1,
        )
        if after.winner is None:
            assert move["rolls_again"] == (after.to_move == colour)


@settings(max_examples=400)
@given(positions, dice)
def test_a_threat_counts_the_faces_that_would_capture_a_lone_piece(position, die):
    """Where no block can be in the way, and nothing forces another move."""
    rules, colour = position.rules, position.to_move
    assume(rules.blocks in ("repel", "shelter"))
    for piece, move in enumerate(moves_of(position, die)):
        spots = {"before": position}
        spots |= {"after": position.play(die, piece)} if move["legal"] else {}
        for when, there in spots.items():
            if not move[f"{when}.one_mate"] and not move[f"{when}.more_mates"]:
                shots = sum(reference.shots(rules, dict(there.pieces), colour, piece))
                assert move[f"{when}.threat"] == min(shots, 4) / 4, (when, piece)


@settings(max_examples=200)
@given(positions, dice)
def test_onehot_and_tactical_hold_the_whole_state(position, die):
    rules, onehot = position.rules, observe(position, die, "onehot")
    size, tried = (20, [17 + position.tried]) if rules.tries == 3 else (17, [])
    turn, progress = (
        onehot[:size],
        onehot[observation_layout("onehot", rules).fields["progress"]].reshape(-1, 4, 58),
    )
    remembered = [] if position.last_moved is None else [9 + position.last_moved]
    assert np.flatnonzero(turn).tolist() == [die - 1, 6 + position.sixes, *remembered, 13, *tried]
    for slot, seen in enumerate(progress):
        turns = reference.ORDER.index(position.to_move) + slot * 4 // len(progress)
        own = position.pieces.get(reference.ORDER[turns % 4])
        expected = [*own, *[56] * (4 - rules.pieces)] if own else []
        assert (np.nonzero(seen)[1] - 1).tolist() == expected
    tactical = observe(position, die)
    assert np.array_equal(tactical[:size], turn)
    assert np.allclose(tactical[size:][: progress.size // 58] * 57, progress.argmax(axis=2).ravel())


@settings(max_examples=200)
@given(positions, dice, st.sampled_from(NAMES))
def test_rotating_the_seats_changes_nothing_and_the_space_holds_it(position, die, name):
    rules, seen = position.rules, observe(position, die, name)
    assert seen in ludo_env.env(rules, name).observation_space("player_0")["observation"]
    if rules.players != 3:
        following = dict(zip(rules.colours, rules.colours[1:] + rules.colours[:1], strict=True))
        pieces = {following[colour]: own for colour, own in position.pieces.items()}
        memory = position.sixes, position.last_moved, position.tried
        turned = Position(rules, pieces, following[position.to_move], *memory)
        assert np.array_equal(observe(turned, die, name), seen)


@settings(max_examples=40)
@given(any_rules, st.integers(), st.integers(1, 40))
def test_a_row_of_a_batch_does_not_depend_on_its_neighbours(rules, seed, count):
    """Vectors skip the work that none of their games needs, so alone a game skips the most."""
    rng = random.Random(seed)
    each = [(crowded_position(rules, rng), rng.randint(1, 6)) for _ in range(count)]
    batch, rolls = ludo_env.PositionBatch.of([p for p, _ in each]), [die for _, die in each]
    assert np.array_equal(batch.observe("tactical", rolls), [observe(*pair) for pair in each])


def test_board_planes_put_pieces_where_they_are_drawn():
    rules = Rules.preset("standard", players=3)
    pieces = {"red": (0, 0, -1, 56), "green": (0, 5, 51, -1), "yellow": (-1, -1, -1, 13)}
    planes = observe(Position(rules, pieces, "green", sixes=1, last_moved=1), 3, "board")
    cells = [{(r, c): plane[r, c] for r, c in np.argwhere(plane).tolist()} for plane in planes]
    assert cells[:4] == [{(6, 1): 1}, {(5, 6): 1}, {(7, 1): 1}, {(1, 4): 1}]
    assert cells[4:7] == [{(1, 13): 3, (8, 13): 1}, {}, {(13, 6): 2, (10, 4): 1, (8, 7): 1}]
    assert cells[7:11] == [{(6, 4): 1}, {(2, 6): 1}, {(7, 4): 1}, {}]
    assert set(cells[11]) == {
        (int(TRACK_CENTRES[n][1]), int(TRACK_CENTRES[n][0])) for n in reference.SAFE
    }
    assert cells[12] == {(5, 6): 1}
    assert [np.unique(plane).tolist() for plane in planes[13:]] == [[3], [1], [0]]


def test_board_planes_show_stars_tries_and_the_end_of_a_jump():
    rules, yard = Rules.preset("danish", players=2), (-1,) * 4
    fields = observation_layout("board", rules).fields
    waiting = observe(Position(rules, {"red": yard, "yellow": yard}, tried=2), 3, "board")
    assert (waiting[fields["tried"]] == 2).all()
    assert (waiting[fields["stars"]].sum(), waiting[fields["safe"]].sum()) == (8, 5)
    jumping = Position(rules, {"red": (1, 11, -1, -1), "yellow": yard})
    planes = observe(jumping, 3, "board")
    assert np.array_equal(planes[fields["destinations"]][0], planes[fields["own_pieces"]][1])


def test_a_colour_that_finishes_before_its_partner_is_not_told_that_it_rolls_again():
    pieces = dict.fromkeys(reference.ORDER, (-1,) * 4) | {"red": (50, 56, 56, 56)}
    assert moves_of(Position({"teams": True}, pieces), 6)[0]["rolls_again"] == 0


@pytest.mark.parametrize("name", NAMES)
def test_environments_show_the_mover_what_observe_gives(name):
    env = ludo_env.env(Rules(players=2, two_colours=True), name)
    env.reset(seed=0)
    for _ in range(20):
        seen = env.last()[0]
        assert np.array_equal(seen["observation"], observe(env.position, env.die, name))
        env.step(seen["action_mask"].argmax())


def test_a_waiting_player_sees_who_is_to_move_and_no_moves_of_its_own():
    env = ludo_env.env()
    env.reset(seed=0)
    for player, agent in enumerate(env.agents):
        seen, turns = env.observe(agent)["observation"], (env.position.player - player) % 4
        assert seen[13:17].tolist() == [turns == n for n in range(4)]
        assert seen[-4 * len(MOVE) :: len(MOVE)].any() == (turns == 0)


def test_observations_are_those_that_saved_models_were_trained_on():
    golden = json.loads(GOLDEN.read_text())
    assert golden["feature_version"] == 1
    for case in golden["cases"]:
        position = Position.parse(case["position"], Rules.from_dict(case["rules"]))
        for name in NAMES:
            seen = observe(position, case["die"], name).ravel()
            changes = np.flatnonzero(np.diff(seen, prepend=0))
            assert changes.tolist() == case[name]["run_starts"]
            assert seen[changes] == pytest.approx(case[name]["run_values"], abs=1e-4)


def test_under_shelter_a_pair_is_no_prey_and_a_third_colour_keeps_a_rival_off():
    # In red's count, green stands twice on 23, yellow on 31, and blue may share 33 with red.
    pieces = {"red": (20, 33, -1, -1), "green": (10, 10, -1, -1), "yellow": (5, -1, -1, -1)}
    rules = Rules(blocks="shelter")
    alone, covered = (
        moves_of(Position(rules, pieces | {"blue": (blue, -1, -1, -1)}), 3) for blue in (-1, 46)
    )
    assert (alone[0]["legal"], alone[0]["captures"], alone[0]["before.prey"]) == (1, 0, 0)
    assert (alone[1]["before.threat"], covered[1]["before.threat"]) == (1 / 4, 0)


@pytest.mark.parametrize("name", NAMES)
def test_the_layout_covers_the_observation_and_shows_the_partner(name):
    layout = observation_layout(name, {"teams": True})
    seen = observe(Position.start({"teams": True}), 6, name)
    covered = [n for field in layout.fields.values() for n in range(field.start, field.stop)]
    assert (layout.shape, covered) == (seen.shape, list(range(len(seen))))
    assert seen[layout.fields["partner"]].any()
    assert "partner" not in observation_layout(name).fields
