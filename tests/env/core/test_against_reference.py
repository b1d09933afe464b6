import os
import random
import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

import ludo_agents
import reference
from ludo_env import Game, Position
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


def test_no_kernel_reads_out_of_bounds():
    tests = [
        f"{__file__}::test_crowded_positions_with_every_roll",
        "tests/agents/test_soak.py::test_a_short_soak_finds_nothing",
        "tests/agents/test_search.py::test_chances_are_probabilities_under_any_rules",
        "tests/env/envs/test_own_parts.py::test_threads_change_nothing_against_a_network",
        "tests/env/envs/test_own_parts.py::test_a_transition_counts_the_captures_that_the_record_holds",
        "tests/env/observations/test_observations.py::test_the_layout_covers_the_observation_and_shows_the_partner",
        "tests/training/test_ppo.py::test_the_track_network_reads_the_same_from_either_raw_observation",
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
