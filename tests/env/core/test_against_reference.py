import itertools
import os
import random
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ludo_agents
import reference
from ludo_env import Game, Position
from ludo_env.compiled.loop import LIVE_GAME, captures_of, deal_all
from ludo_env.envs.driver import play_on
from ludo_env.position import from_element, to_states
from strategies import any_rules, crowded_position

seeds = st.integers(0, 2**32)


def check_roll(position, die):
    rules, pieces, colour = position.rules, dict(position.pieces), position.to_move
    moves = reference.moves(rules, pieces, colour, position.sixes, die)
    assert position.legal_moves(die) == tuple(moves)
    for piece in moves or [None]:
        after = position.play(die, piece)
        expected = reference.play(rules, *reference.snapshot(position)[:-1], die, piece)
        assert reference.snapshot(after) == expected
        assert after.places == reference.places(rules, after.pieces)
    if moves:
        for bot in ("normal", "hard"):
            expected = getattr(reference, bot)(rules, pieces, colour, moves)
            assert ludo_agents.load(bot).choose(position, die) == expected, bot


@settings(max_examples=300)
@given(any_rules, seeds)
def test_crowded_positions_with_every_roll(rules, seed):
    rng = random.Random(seed)
    for _ in range(6):
        position = crowded_position(rules, rng)
        for die in range(1, 7):
            check_roll(position, die)


@settings(max_examples=20)
@given(any_rules, seeds)
def test_whole_games(rules, seed):
    game, rng = Game(rules, seed), random.Random(seed)
    while game.position.winner is None:
        check_roll(game.position, game.roll())
        game.play(rng.choice(game.position.legal_moves(game.die) or [None]))
        assert Position.parse(str(game.position), rules) == game.position


@settings(max_examples=25)
@given(any_rules, seeds)
def test_whole_games_side_by_side_in_the_lanes(rules, seed):
    """Environments and matches play through these, with a roll that is compiled apart."""
    names, rng = ["hard", "normal", "random", "easy"], np.random.default_rng(seed)
    games = np.zeros(19, LIVE_GAME)
    deal_all(games, to_states([Position.start(rules)] * 19), rng.integers(2**62, size=19))
    games["lineup"] = rng.integers(len(names), size=games["lineup"].shape)
    unwatched, bots, captures = games.copy(), list(map(ludo_agents.load, names)), Counter()

    def check(before, after):
        for row in (row for row in (0, 18) if after["rolls"][row] > before["rolls"][row]):
            was, now = (from_element(rules, each["state"][row]) for each in (before, after))
            die, piece = int(before["die"][row]), int(after["last_piece"][row])
            pieces, name = dict(was.pieces), names[before["lineup"][row, was.player]]
            moves = reference.moves(rules, pieces, was.to_move, was.sixes, die)
            assert piece in (moves or [-1])
            played = piece if moves else None
            expected = reference.play(rules, *reference.snapshot(was)[:-1], die, played)
            assert reference.snapshot(now) == expected
            if moves and name in ("hard", "normal"):
                assert piece == getattr(reference, name)(rules, pieces, was.to_move, moves)
            for colour, _ in moves[piece].victims if moves else []:
                captures.update([(row, was.player, "made"), (row, rules.player_of(colour), "lost")])

    play_on(rules, games, bots, observer=check)
    play_on(rules, unwatched, bots)
    assert np.array_equal(games["state"], unwatched["state"])
    for row, player in itertools.product((0, 18), range(rules.players)):
        counted = captures[row, player, "made"], captures[row, player, "lost"]
        assert captures_of(unwatched.view(np.recarray)[row], player) == counted


@pytest.mark.soak
def test_no_kernel_reads_out_of_bounds():
    tests = [
        f"{__file__}::test_crowded_positions_with_every_roll",
        "tests/test_soak.py::test_a_short_soak_finds_nothing",
        "tests/agents/test_search.py::test_chances_are_probabilities_under_any_rules",
        "tests/env/envs/test_vector.py::test_more_than_four_agents_play_inside_the_loop_as_they_do_from_python",
        "tests/env/envs/test_own_parts.py::test_a_transition_counts_the_captures_that_the_record_holds",
        "tests/env/observations/test_observations.py::test_the_layout_covers_the_observation_and_shows_the_partner",
        "tests/agents/models/test_policy.py::test_the_track_network_reads_the_same_from_either_raw_observation",
        "tests/training/test_runs.py::test_the_same_seed_gives_the_same_model_on_any_number_of_workers",
        "tests/agents/solver/test_solver.py::test_the_table_is_the_same_on_any_number_of_workers",
    ]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout
