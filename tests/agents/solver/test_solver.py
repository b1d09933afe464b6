import dataclasses
import itertools
import random

import numpy as np
import pytest

import ludo_agents
import reference
from ludo_agents.solver.iteration import iterate
from ludo_agents.solver.table import TWO_PIECES, Solution
from ludo_env import LudoError, Position, Rules
from ludo_env.position import to_states
from ludo_env.rules import draw_rules
from strategies import crowded_position
from support import ROOT

HOUSE_RULES = {
    "classic": TWO_PIECES,
    "standard": Rules.preset("standard", players=2, pieces=2),
    "send back after unused sixes": dataclasses.replace(
        TWO_PIECES, three_sixes="send_back", capture_bonus=False, forced_capture=True, tries=3
    ),
    "danish": Rules.preset("danish", players=2, pieces=2),
    "no six bonus": dataclasses.replace(
        TWO_PIECES, six_bonus=False, safe_squares="none", tries=3, bounce=True, blocks="shelter"
    ),
    "endless sixes": dataclasses.replace(
        TWO_PIECES, three_sixes="ignore", blocks="forbidden", entry_rolls=(1, 6), exact_finish=False
    ),
}


def options_by_reference(rules, state):
    """For each roll, the states that it can lead to."""
    red, yellow, colour, sixes, last_moved, tried = state
    pieces = {"red": red, "yellow": yellow}
    for die in range(1, 7):
        legal = list(reference.moves(rules, pieces, colour, sixes, die)) or [None]
        after = [
            reference.play(rules, pieces, colour, sixes, last_moved, tried, die, n) for n in legal
        ]
        yield [(moved["red"], moved["yellow"], *turn) for moved, *turn, _ in after]


def solve_by_reference(rules, start):
    """Red's chance in every state that `start` can reach, with no symmetry and in floats."""
    states, index, choices = [start], {start: 0}, []
    for number, state in enumerate(states):
        if (56, 56) in state[:2]:
            choices.append([[number, number]] * 6)
            continue
        rolls = list(options_by_reference(rules, state))
        for after in itertools.chain(*rolls):
            if index.setdefault(after, len(states)) == len(states):
                states.append(after)
        choices.append([[index[roll[0]], index[roll[-1]]] for roll in rolls])
    first, second = np.array(choices).T
    red_moves = np.array([state[2] == "red" for state in states])
    chances, change = np.array([float(state[0] == (56, 56)) for state in states]), 1.0
    while change > 1e-12:
        pair = chances[first], chances[second]
        updated = np.where(red_moves, np.maximum(*pair), np.minimum(*pair)).mean(axis=0)
        chances, change = updated, abs(updated - chances).max()
    return states, chances


@pytest.mark.parametrize(
    ("name", "red", "yellow"),
    [
        ("classic", (56, -1), (-1, 56)),
        ("send back after unused sixes", (56, -1), (-1, 56)),
        ("endless sixes", (56, -1), (-1, 55)),
        ("danish", (56, -1), (-1, 56)),
        ("danish", (51, 51), (51, 51)),
        ("no six bonus", (56, -1), (-1, 56)),
    ],
)
def test_a_closed_part_matches_an_independent_calculation(name, red, yellow):
    """Each side has a piece that is safe, and one that can go round again or bounce for ever."""
    rules = HOUSE_RULES[name]
    states, expected = solve_by_reference(rules, (red, yellow, "red", 0, None, 0))
    positions = [Position(rules, {"red": r, "yellow": y}, *turn) for r, y, *turn in states]
    found = iterate(rules, lead=min(max(red), max(yellow))).chances(rules, to_states(positions))
    assert len(states) > 2000
    assert abs(found[:, 0] - expected).max() < 3e-7
    assert abs(found.sum(axis=1) - 1).max() < 1e-7


def one_roll_by_reference(solution, positions):
    """Red's chance in each position, from the reference's moves and the table's next values."""
    rules, after = positions[0].rules, []
    for position in positions:
        pieces, *turn, _ = reference.snapshot(position)
        for roll in options_by_reference(rules, (pieces["red"], pieces["yellow"], *turn)):
            for red, yellow, *then in (roll[0], roll[-1]):
                after.append(Position(rules, {"red": red, "yellow": yellow}, *then))
    chances = solution.chances(rules, to_states(after))[:, 0].astype(float).reshape(-1, 6, 2)
    red_moves = np.array([[position.to_move == "red"] for position in positions])
    return np.where(red_moves, chances.max(axis=2), chances.min(axis=2)).mean(axis=1)


@pytest.mark.parametrize("seed", range(4))
def test_any_house_rules_are_solved_as_the_reference_plays_them(seed):
    rng = random.Random(seed)
    rules = draw_rules(rng, players=2, pieces=2, two_colours=False, teams=False)
    solution, positions = iterate(rules, 1, lead=51), []
    while len(positions) < 400:
        position = Position(rules, {"red": (rng.randint(51, 55), -1), "yellow": (51, 32)})
        while position.winner is None:
            positions.append(position)
            legal = position.legal_moves(die := rng.randint(1, 6))
            position = position.play(die, rng.choice(legal) if legal else None)
    expected = one_roll_by_reference(solution, positions)
    assert abs(solution.chances(rules, to_states(positions))[:, 0] - expected).max() < 3e-7


def test_the_classic_game_has_its_known_value(solved):
    start = to_states([Position.start(TWO_PIECES, first) for first in ("red", "yellow")])
    assert solved.chances(TWO_PIECES, start).diagonal() == pytest.approx(0.5106, abs=5e-5)
    assert solved.values.size == 8_782_563
    assert 0 < solved.residual < 1e-7


@pytest.mark.parametrize("name", ["classic", "send back after unused sixes", "danish"])
def test_the_whole_table_agrees_with_one_roll_of_lookahead(name, solved):
    """Crowded positions have blocks, and a choice of pieces to send back. No closed part does."""
    rules, rng = HOUSE_RULES[name], random.Random(0)
    solution = solved if rules == TWO_PIECES else iterate(rules)
    positions = [crowded_position(rules, rng) for _ in range(1500)]
    chances = solution.chances(rules, to_states(positions))
    assert abs(one_roll_by_reference(solution, positions) - chances[:, 0]).max() < 3e-7

    endgames = [with_two_more_home(position, rng) for position in positions]
    assert np.array_equal(solution.chances(endgames[0].rules, to_states(endgames)), chances)


def with_two_more_home(position, rng):
    """The same position in the full game, with the pieces numbered at random."""
    order = rng.sample(range(4), 4)
    pieces = {colour: [(*own, 56, 56)[n] for n in order] for colour, own in position.pieces.items()}
    last_moved = None if position.last_moved is None else order.index(position.last_moved)
    rules = dataclasses.replace(position.rules, pieces=4)
    return Position(rules, pieces, position.to_move, position.sixes, last_moved, position.tried)


@pytest.mark.parametrize("name", ["standard", "danish"])
def test_the_table_is_the_same_on_any_number_of_workers(name):
    one, *others = (iterate(HOUSE_RULES[name], workers, lead=51) for workers in (1, 2, 5))
    assert all(np.array_equal(one.values, other.values) for other in others)


def test_progress_rises_to_one_and_an_interrupt_stops_the_solver():
    fractions = []
    iterate(TWO_PIECES, 2, lambda fraction, status: fractions.append(fraction), lead=53)
    assert fractions == sorted(fractions)
    assert fractions[0] < 0.5 < fractions[-1] == 1

    def interrupt(fraction, status):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        iterate(TWO_PIECES, 2, interrupt, lead=53)


def test_perfect_beats_hard_as_often_as_it_should(solved):
    result = ludo_agents.evaluate("perfect", "hard", games=40_000, seed=0)
    assert result.win_rate == pytest.approx(0.568, abs=0.008)  # Under four standard errors.


@pytest.mark.parametrize(
    ("rules", "size"),
    [
        (Rules(players=2), "8.2e\\+11"),
        (Rules(players=2, pieces=3), "3.5e\\+09"),
        (Rules(players=3, pieces=2), "4.5e\\+10"),
        (Rules(players=2, pieces=2, two_colours=True), "2.6e\\+13"),
    ],
)
def test_a_larger_game_is_refused_with_its_size(rules, size):
    with pytest.raises(LudoError, match=f"too large to solve: it has {size} states"):
        iterate(rules)


def test_a_table_answers_only_for_what_it_holds():
    part = iterate(TWO_PIECES, lead=56)
    with pytest.raises(LudoError, match="does not hold the position 'red:-1,-1"):
        part.chances(TWO_PIECES, to_states([Position.start(TWO_PIECES)]))
    with pytest.raises(LudoError, match="other house rules"):
        part.chances(HOUSE_RULES["standard"], to_states([]))
    with pytest.raises(LudoError, match="lead must be one of"):
        iterate(HOUSE_RULES["danish"], lead=55)


def test_rules_that_use_a_field_which_the_table_lacks_are_refused(monkeypatch):
    monkeypatch.setattr("ludo_agents.solver.table._NUMBERED", ("sixes", "last_moved"))
    assert iterate(TWO_PIECES, lead=56).residual < 1e-7
    with pytest.raises(LudoError, match="the table has no place for 'tried'"):
        iterate(HOUSE_RULES["danish"], lead=56)


def test_a_stored_table_of_version_1_still_reads():
    stored = Solution.load(ROOT / "tests" / "fixtures" / "solved-last-pieces-v1.safetensors")
    race = Position(TWO_PIECES, {"red": (55, 56), "yellow": (56, 55)})
    # A one wins. A six rolls again unless it is the third, so a turn wins with this chance:
    turn = (1 + 1 / 6 + 1 / 36) / 6
    assert stored.chances(TWO_PIECES, to_states([race]))[0, 0] == pytest.approx(1 / (2 - turn))
    assert np.array_equal(stored.values, iterate(TWO_PIECES, lead=56).values)


def test_the_shipped_rules_file_is_the_solved_game():
    assert Rules.load(ROOT / "configs" / "two-pieces.toml") == TWO_PIECES
