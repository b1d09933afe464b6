import csv
import itertools
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from ludo_agents import load
from ludo_agents.arena.entrants import Entrant
from ludo_agents.arena.intervals import DealSums
from ludo_agents.leagues.ratings import fit_ratings
from ludo_agents.leagues.round_robin import League
from ludo_env import LudoError, Rules
from support import FIXTURES

SAVED = FIXTURES / "league-state-v1.json"
SAVED_LEAGUE = ["league", "random", "normal", "--players", 2, "--games", 4000, "--json"]


def league_of(agents, players=2, games=4000, seed=7):
    entrants = {name: Entrant(load(spec)) for name, spec in agents.items()}
    return League(entrants, Rules(players=players), games, seed)


@pytest.mark.parametrize("seats", [2, 3, 4])
def test_rating_intervals_cover_the_true_ratings(seats):
    truth, generator = np.array([0, -30, 150, -400]), np.random.default_rng(0)
    strength = 10 ** (truth / 400)
    covered = []
    for _ in range(300):
        matches = {}
        for a, b in itertools.permutations(range(4), 2):
            chance = strength[a] / (strength[a] + (seats - 1) * strength[b])
            matches[a, b] = DealSums.of(generator.binomial(1, chance, 600), seats)
        ratings = fit_ratings(matches, 4, seats, reference=0)
        assert ratings.ci95(0) == (0, 0)
        covered += [ratings.ci95(a)[0] <= truth[a] <= ratings.ci95(a)[1] for a in (1, 2, 3)]
    assert 0.925 < np.mean(covered) < 0.975


def test_an_unbeaten_agent_gets_a_finite_rating():
    ratings = fit_ratings({(0, 1): DealSums.of(np.ones(10**5, dtype=int), 2)}, 2, 2, reference=1)
    assert 1000 < ratings.ci95(0)[0] < ratings.ci95(0)[1] < 5000


@pytest.mark.parametrize("players", [2, 3, 4])
def test_the_bots_are_ranked_and_twins_cannot_be_told_apart(tmp_path, players):
    agents = {"easy": "easy", "random": "random", "twin": "hard", "normal": "normal"}
    summary = league_of(agents, players, games=1200).play(tmp_path).to_dict()
    assert [row["agent"] for row in summary["ratings"]][2:] == ["normal", "easy", "random"]
    assert {"agent": "hard", "rating": 0, "ci95": (0, 0)} in summary["ratings"]
    assert [sorted(pair) for pair in summary["cannot_tell_apart"]] == [["hard", "twin"]]
    rates = {(m["agent"], m["opponent"]): m["win_rate"] for m in summary["matches"]}
    assert len(rates) == 20
    assert rates["random", "hard"] < 0.15 < 0.75 < rates["hard", "random"]


def test_an_interrupted_league_plays_only_the_rest_and_ends_the_same(tmp_path):
    def interrupt(fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt

    agents, progress = {"random": "random", "normal": "normal"}, []
    with pytest.raises(KeyboardInterrupt):
        league_of(agents, seed=None).play(tmp_path / "a", report=interrupt)
    resumed = league_of(agents, seed=None).play(tmp_path / "a", 1, report=progress.append)
    assert resumed == league_of(agents, seed=resumed.seed).play(tmp_path / "b", 2)
    assert progress[0] > 0.6 and progress[-1] == 1


def test_a_state_of_version_1_still_resumes(command, tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copy(SAVED, tmp_path / "old" / "state.json")
    resumed = command(*SAVED_LEAGUE, "--out", "old")
    assert "Carrying on" in resumed.err
    assert resumed.out == command(*SAVED_LEAGUE, "--seed", 7).out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "newer ludo-env"),
        ('"matches"', '"m"', "damaged"),
        ("[[0, 1]", "[[0, 7]", "damaged"),
        ("}]]}", "", "not valid JSON"),
    ],
)
def test_a_damaged_or_newer_state_is_refused_and_kept(command, tmp_path, old, new, message):
    text = SAVED.read_text().replace(old, new, 1)
    (tmp_path / "state.json").write_text(text)
    assert message in command(*SAVED_LEAGUE, "--out", ".", status=2).err
    assert (tmp_path / "state.json").read_text() == text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"agents": {"yours": "easy"}}, "of other agents"),
        ({"agents": {"mine": "normal"}}, "agents have changed"),
        ({"players": 3}, "under other rules"),
        ({"games": 13}, "of another length"),
        ({"seed": 8}, "with the seed 7"),
    ],
)
def test_another_league_never_adds_to_the_folder(tmp_path, changes, message):
    setup = {"agents": {"mine": "easy"}, "games": 12}
    league_of(**setup).play(tmp_path)
    with pytest.raises(LudoError, match=message):
        league_of(**setup | changes).play(tmp_path)
    assert league_of(**setup).name != league_of(**setup | changes).name


def test_a_league_of_an_edited_agent_is_not_resumed(command, tmp_path):
    source = "class Agent:\n  def choose(self, position, die): return position.legal_moves(die)[0]"
    flags = ["league", "mine:Agent", "--players", 2, "--games", 2, "--out", "here"]
    (tmp_path / "mine.py").write_text(source)
    assert command(*flags).out == command(*flags).out
    (tmp_path / "mine.py").write_text(source.replace("[0]", "[-1]"))
    assert "agents have changed" in command(*flags, status=2).err


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "+2", "-3", "@SUM(A1)", "\t=4", "1e5", "TRUE", 'Zoë, "a";=5']
    league_of(dict.fromkeys(names, "random"), games=12).play(tmp_path).save(tmp_path)
    for table in ("ratings.csv", "matches.csv"):
        with (tmp_path / table).open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))
        assert {row["agent"] for row in rows} == {"hard", names[-1], *(f"'{n}" for n in names[:-1])}
        assert all(isinstance(row["ci95_low"], float) for row in rows)


def test_the_command_prints_a_table_and_writes_every_file(command, tmp_path):
    (tmp_path / "mine.py").write_text("import ludo_agents\ntwin = ludo_agents.load('hard')\n")
    printed = command("league", "Random", "mine:twin", "HARD", "--games", 400, "--seed", 0)
    assert "cannot be told apart" in printed.out
    (folder,) = (tmp_path / "runs").iterdir()
    ratings = json.loads((folder / "league.json").read_text())["ratings"]
    assert [row["agent"] for row in ratings][2:] == ["random"]
    assert f"{ratings[2]['rating']:+.0f}" in printed.out
    assert min(Image.open(folder / "heat-map.png").size) > 400


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["hard"], "beside hard"),
        (["easy", "EASY"], "named twice"),
        (["easy", "--out", "file/league"], "cannot write"),
    ],
)
def test_a_mistake_is_explained(command, tmp_path, flags, message):
    (tmp_path / "file").touch()
    assert message in command("league", *flags, status=2).err
