import dataclasses
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ludo_agents
from ludo_agents.solver import iteration, perfect
from ludo_agents.solver.table import TWO_PIECES, Solution
from ludo_env import Game, LudoError, Position, Rules

FULL = Rules(players=2)
ENDGAME = Position(FULL, {"red": (56, 20, 56, 9), "yellow": (40, 56, 56, -1)}, "yellow")
SAME_WITH_TWO = Position(TWO_PIECES, {"red": (9, 20), "yellow": (-1, 40)}, "yellow")


@pytest.fixture
def solves(solved, use_empty_cache, monkeypatch):
    """An empty cache, and a list of the solves that follow. Each returns the known table."""
    use_empty_cache()
    asked = []

    def solve(rules, workers=None, report=None):
        asked.append(rules)
        return solved

    monkeypatch.setattr(perfect, "iterate", solve)
    return asked


def test_solve_caches_its_table(run, solves):
    first, second = run("solve", "--json"), run("solve", "--players", 2, "--json")
    assert first["first_player_wins"] == pytest.approx(0.5106, abs=5e-5)
    assert (first["cached"], len(solves)) == (False, 1)
    assert second == first | {"cached": True}
    assert "51.0589%" in run("solve", "--rules", "classic")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "a flipped bit": flip_a_bit,
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-1000]),
    "empty": lambda path: path.write_bytes(b""),
    "only a part": lambda path: iteration.iterate(TWO_PIECES, lead=56).save(path),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_table_is_rebuilt(damage, solved, solves):
    solved.save(perfect.table_path(TWO_PIECES))
    DAMAGE[damage](perfect.table_path(TWO_PIECES))
    assert ludo_agents.load("perfect").choose(SAME_WITH_TWO, 6) in (0, 1)
    assert solves == [TWO_PIECES]
    assert np.array_equal(perfect.cached_solution(TWO_PIECES).values, solved.values)


def test_tables_are_kept_apart_by_their_rules(solved, solves):
    other = Rules(players=2, pieces=2, capture_bonus=False)
    assert perfect.table_path(other) != perfect.table_path(TWO_PIECES)
    solved.save(perfect.table_path(other))
    assert perfect.cached_solution(other) is None


def test_games_that_differ_only_in_their_start_share_a_table(solved):
    found = ludo_agents.solve({"pieces_out": 1})
    start = Position(TWO_PIECES, {"red": (0, -1), "yellow": (0, -1)})
    assert (found.cached, found.path) == (True, perfect.table_path(TWO_PIECES))
    assert found.first_player_wins == ludo_agents.load("perfect").win_chances(start)[0]
    assert ludo_agents.load("champion:0+exact").win_chances(
        Position(Rules(players=2, pieces_out=3), ENDGAME.pieces, "yellow")
    ) == ludo_agents.load("perfect").win_chances(SAME_WITH_TWO)


def test_a_table_from_other_code_is_kept_only_if_the_engine_agrees_with_it(solved, solves):
    path, wrong = perfect.table_path(TWO_PIECES), solved.values.copy()
    dataclasses.replace(solved, sources="").save(path)
    assert ludo_agents.solve().cached
    assert Solution.load(path).sources == solved.sources
    wrong[2, 700, 900] += 1000  # Half a millionth, in one state.
    dataclasses.replace(solved, values=wrong, sources="").save(path)
    assert not ludo_agents.solve().cached


def test_writers_that_race_leave_one_sound_table(solved, solves):
    path = perfect.table_path(TWO_PIECES)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(solved.save, [path] * 3))
    assert list(path.parent.iterdir()) == [path]
    assert perfect.cached_solution(TWO_PIECES) is not None


def test_the_partial_file_of_a_killed_solver_is_removed(solved, solves, tmp_path):
    path = perfect.table_path(TWO_PIECES)
    solved.save(tmp_path / "table")
    dies_writing = (
        "import os, sys; from ludo_env.files.storage import replacing\n"
        "with replacing(sys.argv[1]) as partial: partial.write_text('half'); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", dies_writing, path], check=False)
    assert len(list(path.parent.iterdir())) == 1
    (tmp_path / "table").rename(path)  # Another solver finished.
    assert ludo_agents.solve().cached
    assert list(path.parent.iterdir()) == [path]


def test_with_nowhere_to_write_solve_refuses_and_the_agent_still_plays(run, solves):
    perfect.table_path(TWO_PIECES).parent.write_text("a file is in the way")
    with pytest.raises(LudoError, match="cannot write"):
        run("solve")
    assert not solves
    assert ludo_agents.load("perfect").choose(SAME_WITH_TWO, 6) in (0, 1)


@pytest.mark.parametrize(
    "arguments", [("--players", 4), ("--pieces", 3), ("--rules", "house.toml")]
)
def test_solve_refuses_a_large_game_before_any_work(arguments, run, solves, tmp_path):
    (tmp_path / "house.toml").write_text("players = 2")
    with pytest.raises(LudoError, match=r"too large to solve: it has \d\.\de\+\d\d states"):
        run("solve", *arguments)
    assert not solves


def test_exact_search_solves_first_if_it_must(solves):
    agent = ludo_agents.load("champion:1+exact")
    agent.choose(Position.start(FULL), 6)
    assert not solves
    exact = agent.win_chances(ENDGAME)
    assert solves == [TWO_PIECES]
    assert exact == pytest.approx(ludo_agents.load("perfect").win_chances(SAME_WITH_TWO), abs=1e-6)


def test_only_analysis_notices_what_is_cached(solved, solves):
    def uses_table(rules):
        return ludo_agents.analyse(Game(rules), champion).exact_endgame

    champion = ludo_agents.load("champion:0")
    before = champion.move_values(ENDGAME, 6)
    assert not uses_table(FULL)
    solved.save(perfect.table_path(TWO_PIECES))
    assert ludo_agents.load("champion:0").move_values(ENDGAME, 6) == before
    assert uses_table(FULL)
    assert not uses_table(Rules(players=3))
    assert not uses_table(Rules.preset("standard", players=2))


@pytest.mark.parametrize(
    "rules", [FULL, Rules(players=3, pieces=2), Rules(players=2, pieces=2, two_colours=True)]
)
def test_outside_the_endgame_exact_changes_nothing_and_perfect_refuses(rules, solves):
    start = Position.start(rules)
    with pytest.raises(LudoError, match="at most two pieces left"):
        ludo_agents.load("perfect").choose(start, 6)
    plain, exact = (ludo_agents.load(name) for name in ("champion:0", "champion:0+exact"))
    assert exact.win_chances(start) == plain.win_chances(start)
    assert not solves


def test_the_table_stays_out_of_a_pickled_agent(solved):
    agent = ludo_agents.load("perfect")
    values = agent.move_values(SAME_WITH_TWO, 6)
    pickled = pickle.dumps(agent)
    assert len(pickled) < 2000
    assert pickle.loads(pickled).move_values(SAME_WITH_TWO, 6) == values
