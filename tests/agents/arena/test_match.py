import collections
import tracemalloc

import numpy as np
import pytest

from ludo_agents import evaluate, load
from ludo_agents.arena.deals import deal_games, match_key, outcomes_of
from ludo_agents.arena.entrants import MatchOptions
from ludo_agents.arena.match import set_up
from ludo_env import LudoError, Position, Rules
from ludo_env.compiled.loop import advance_all
from ludo_env.envs.driver import deciders_of, play_on
from ludo_env.position import from_element, to_states
from ludo_env.rules import pack

GAMES_IN_THE_TABLE = 30_000
SIZES = [Rules(players=2), Rules(players=3), Rules(), Rules(players=2, two_colours=True)]


@pytest.mark.parametrize(
    ("agent", "opponent", "published"),
    [
        ("easy", "random", (0.718, 0.552, 0.452)),
        ("normal", "random", (0.890, 0.809, 0.754)),
        ("hard", "random", (0.918, 0.865, 0.824)),
        ("hard", "normal", (0.557, 0.427, 0.349)),
    ],
)
def test_the_bots_win_as_often_as_their_specification_says(agent, opponent, published):
    for players, rate in zip((2, 3, 4), published, strict=True):
        rules = Rules(players=players)
        result = evaluate(load(agent), load(opponent), rules, GAMES_IN_THE_TABLE, seed=1)
        both_errors = np.sqrt(2 * rate * (1 - rate) / GAMES_IN_THE_TABLE)
        assert result.win_rate == pytest.approx(rate, abs=3 * both_errors)


@pytest.mark.parametrize(("players", "rolls"), [(2, 174.5), (3, 275.9), (4, 390.7)])
def test_random_games_last_as_long_as_the_specification_says(players, rolls):
    result = evaluate(load("random"), load("random"), Rules(players=players), 30_000, seed=1)
    assert result.to_dict()["mean_rolls"] == pytest.approx(rolls, rel=0.006)


@pytest.mark.parametrize("rules", SIZES)
@pytest.mark.parametrize("games", [1, 7, 48, 101])
def test_every_seat_meets_every_first_mover_evenly(rules, games):
    tables, seats = deal_games(rules, match_key(games, "bench"), range(games))
    met = collections.Counter(zip(seats, tables["state"]["colour"], strict=True))
    cells = rules.players * len(rules.colours)
    assert len(met) == min(games, cells)
    assert max(met.values()) - min(met.values()) <= 1


def test_a_short_match_favours_no_seat_or_first_mover():
    first_games = [deal_games(SIZES[1], match_key(seed, "bench"), range(1)) for seed in range(900)]
    met = collections.Counter((seat[0], table["state"]["colour"][0]) for table, seat in first_games)
    assert len(met) == 9
    assert all(65 < count < 135 for count in met.values())


def test_a_deal_shares_its_dice_but_not_the_bots_noise():
    tables, _ = deal_games(Rules(), match_key(0, "bench"), range(400))
    assert (tables["dice_key"].reshape(-1, 4) == tables["dice_key"][::4, None]).all()
    assert len(set(tables["dice_key"])) == 100
    assert len(set(tables["noise_key"])) == 400


def test_no_two_seeds_or_purposes_share_a_deal():
    def dice(purpose):
        keys = (match_key(seed, purpose) for seed in range(50))
        return {die for key in keys for die in deal_games(Rules(), key, range(200))[0]["dice_key"]}

    assert len(dice("training")) == 2500
    assert not dice("training") & dice("bench") and not dice("task") & dice("bench")


@pytest.mark.parametrize("rules", SIZES)
def test_a_bot_against_itself_wins_each_deal_once(rules):
    result = evaluate(load("hard"), load("hard"), rules, 600, seed=0)
    assert result.wins == 600 // rules.players
    assert result.to_dict()["captures_made"] == result.to_dict()["captures_suffered"] > 0
    assert result.ci95[0] < 1 / rules.players < result.ci95[1]


def test_the_summary_agrees_with_the_final_positions():
    rules, agents = Rules(players=3), [load("hard"), load("easy")]
    tables, seats = deal_games(rules, match_key(5, "bench"), range(100))
    play_on(rules, tables, agents)
    ends: list[Position] = [from_element(rules, state) for state in tables["state"]]
    winners = [seat for end, seat in zip(ends, seats, strict=True) if end.winner == seat]
    places = [end.places[seat] for end, seat in zip(ends, seats, strict=True)]

    summary = evaluate(*agents, rules, 100, seed=5).to_dict()

    assert (summary["games"], summary["wins"]) == (100, len(winners))
    assert [seat["wins"] for seat in summary["by_seat"]] == [winners.count(s) for s in range(3)]
    assert sorted(seat["games"] for seat in summary["by_seat"]) == [33, 33, 34]
    assert summary["mean_place"] == pytest.approx(np.mean(places))
    assert summary["captures_made"] > summary["captures_suffered"] > 0


def test_the_capture_counts_agree_with_the_moves_and_a_repelled_mover_is_no_capture():
    rules, counted = Rules.preset("danish"), collections.Counter()
    (match,) = set_up(["normal"], "easy", rules, 0, MatchOptions())

    def recount(before, after):
        for row in np.flatnonzero(after["rolls"] != before["rolls"]):
            if (piece := after["last_piece"][row]) >= 0:
                position = from_element(rules, before["state"][row])
                (move,) = (m for m in position.moves(before["die"][row]) if m.piece == piece)
                own = rules.colours[before["lineup"][row].argmin()]
                counted["captures_suffered"] += sum(c == own for c, _ in move.victims)
                counted["captures_made"] += len(move.victims) * (position.to_move == own)
                counted["repelled"] += move.repelled and position.to_move == own

    match.play(range(24), lambda numbers: recount)
    result = evaluate("normal", "easy", rules, 24, 0)
    assert counted["repelled"] and "repelled" in str(result)
    assert {name: round(24 * result.to_dict()[name]) for name in counted} == counted


def test_a_double_capture_counts_twice():
    rules = Rules.preset("danish", players=2, pieces=2)
    games, _ = deal_games(rules, match_key(0, "bench"), range(1))
    games["state"] = to_states([Position(rules, {"red": (42, 56), "yellow": (17, 24)})])
    games["die"] = 1  # Red lands on the star at 43 and jumps to 50, with yellow on both.
    advance_all(pack(rules), games, deciders_of(rules, [load("hard")] * 2), True)
    red, yellow = (outcomes_of(rules, games, np.array([seat]))[0] for seat in range(2))
    assert (red["captures_made"], yellow["captures_suffered"], yellow["repelled"]) == (2, 2, 0)


@pytest.mark.parametrize(("agent", "games"), [("easy", 10_001), ("champion:1", 801)])
def test_results_depend_on_the_seed_and_not_on_the_workers(agent, games):
    def play(seed, workers):
        return evaluate(agent, "random", Rules(players=2), games, seed, workers=workers)._result

    assert play(1, 1) == play(1, 3) != play(2, 3)


def test_memory_is_flat_in_the_number_of_games(monkeypatch):
    # With one job at a time, the peak does not depend on how far a worker gets ahead.
    monkeypatch.setattr("ludo_agents.workers.jobs._JOBS_PER_WORKER", 1)

    def peak(games):
        tracemalloc.start()
        evaluate("random", "random", Rules(players=2, pieces=2), games, seed=0, workers=1)
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    peak(1)
    assert peak(100 * 3072) - peak(4 * 3072) < 96 * 3072 / 2  # One byte a game would fail.


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"games": 0}, "games must be"),
        ({"workers": 0}, "workers must be"),
        ({"seed": -1}, "a seed is"),
        ({"agent": 5}, "is no agent"),
        ({"on_fault": "forfiet"}, "Did you mean 'forfeit'"),
        ({"move_time": 0}, "the move time is above 0"),
        ({"trust_code": "no"}, "trust_code must be True or False"),
        ({"ray": True}, "ray is an address"),
    ],
)
def test_a_wrong_argument_is_named(changes, message):
    bot = load("hard")
    arguments = {"agent": bot, "opponent": bot, "rules": Rules(), "games": 4, "seed": 0}
    with pytest.raises(LudoError, match=message):
        evaluate(**arguments | changes)
