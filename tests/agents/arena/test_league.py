import csv
import itertools
import json
import logging
import random
import shutil

import numpy as np
import pytest
from PIL import Image

from ludo_agents import league, load
from ludo_agents.arena.match import Match
from ludo_agents.arena.ratings import SharedWins, fit_mixed_ratings, fit_ratings
from ludo_agents.arena.statistics import DealSums
from ludo_env import LudoError
from support import FIXTURES

SAVED = FIXTURES / "league-state-v1.json"
SAVED_LEAGUE = ["league", "random", "normal", "--players", 2, "--games", 4000, "--json"]


def league_of(agents, players=2, games=4000, seed=7, **options):
    return league(agents, {"players": players}, games, seed, **options)


@pytest.fixture
def played(monkeypatch):
    """The names in each chunk of games that is played. With `limit`, Ctrl-C comes after those."""

    class Chunks(list):
        limit = None

    chunks, play = Chunks(), Match.play

    def noted(match, chunk):
        if len(chunks) == chunks.limit:
            raise KeyboardInterrupt
        if match.purpose == "league":
            chunks.append({entrant.name for entrant in match.entrants})
        return play(match, chunk)

    monkeypatch.setattr(Match, "play", noted)
    return chunks


@pytest.mark.parametrize(("seats", "deals"), [(3, 40), (4, 1), (4, 30)])
def test_mixed_rating_intervals_cover_the_true_ratings(seats, deals):
    truth, generator = np.array([0, -30, 150, -200, 60, 10, -90, 20]), np.random.default_rng(0)
    covered = []
    for _ in range(150):
        matches = {}
        for agents in itertools.combinations(range(len(truth)), seats):
            strengths = 10 ** (truth[list(agents)] / 400)
            winners = generator.choice(seats, (deals, seats), p=strengths / strengths.sum())
            winners[::2, 1] = winners[::2, 0]  # Games of one deal are not independent.
            matches[agents] = SharedWins.of(winners, seats)
        ratings = fit_mixed_ratings(matches, len(truth), reference=0)
        covered += [ratings.ci95(a)[0] <= truth[a] <= ratings.ci95(a)[1] for a in range(1, 8)]
    assert 0.925 < np.mean(covered) < 0.985


@pytest.mark.parametrize("deals", [6, 15, 25])
def test_the_interval_of_an_agent_that_seldom_wins_covers_its_rating(deals):
    truth, generator = np.array([0, -60, -350, -510]), np.random.default_rng(0)
    chances = 10 ** (truth / 400) / (10 ** (truth / 400)).sum()
    samples = (SharedWins.of(generator.choice(4, 4 * deals, p=chances), 4) for _ in range(400))
    found = (fit_mixed_ratings({(0, 1, 2, 3): wins}, 4, reference=0).ci95(3) for wins in samples)
    assert 0.93 < np.mean([low <= truth[3] <= high for low, high in found]) < 0.99


def test_a_mixed_league_seats_every_company_alike_and_ranks_the_bots(played):
    agents = {"easy": "easy", "random": "random", "twin": "hard", "normal": "normal"}
    standings = league_of(agents, 4, games=3000, mixed=True)
    assert sorted(map(sorted, played)) == sorted(
        map(sorted, itertools.combinations([*agents, "hard"], 4))
    )
    assert list(standings.ratings)[2:] == ["normal", "easy", "random"]
    assert [sorted(group) for group in standings.groups] == [["hard", "twin"]]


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
def test_the_bots_are_ranked_and_twins_cannot_be_told_apart(players):
    agents = {"easy": "easy", "random": "random", "twin": "hard", "normal": "normal"}
    summary = league_of(agents, players, games=1200).to_dict()
    assert [row["agent"] for row in summary["ratings"]][2:] == ["normal", "easy", "random"]
    assert {"agent": "hard", "rating": 0, "ci95": [0, 0]} in summary["ratings"]
    assert [sorted(pair) for pair in summary["cannot_tell_apart"]] == [["hard", "twin"]]
    rates = {(m["agent"], m["opponent"]): m["win_rate"] for m in summary["matches"]}
    assert len(rates) == 20
    assert rates["random", "hard"] < 0.15 < 0.75 < rates["hard", "random"]


def test_an_interrupted_league_plays_only_the_rest_and_ends_the_same(tmp_path, played):
    agents, played.limit = ["random", "normal"], 4
    with pytest.raises(KeyboardInterrupt):
        league_of(agents, games=6000, seed=None, out=tmp_path, workers=1)
    played.limit = None
    resumed = league_of(agents, games=6000, seed=None, out=tmp_path)
    assert len(played) == 6
    assert resumed.to_dict() == league_of(agents, 2, 6000, resumed.seed, workers=2).to_dict()


def test_a_league_that_changes_plays_only_what_is_new(tmp_path, played):
    def news(agents):
        played.clear()
        standings = league_of(agents, games=100, seed=None, out=tmp_path)
        assert set(standings.ratings) == {*agents, "hard"}
        return sorted(map(sorted, played)), standings.head_to_head("a", "hard")

    _, first = news({"a": "easy", "b": "normal"})
    added = [["a", "c"], ["b", "c"], ["c", "hard"]]
    assert news({"c": "random", "b": "normal", "a": "easy"}) == (added, first)
    assert news({"a": "easy", "c": "random"}) == ([], first)
    assert news({"a": "easy", "c": "normal"}) == ([["a", "c"], ["c", "hard"]], first)


def test_a_state_of_version_1_still_resumes(command, tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copy(SAVED, tmp_path / "old" / "state.json")
    resumed = command(*SAVED_LEAGUE, "--out", "old")
    assert "Carrying on" in resumed.err
    assert resumed.out == command(*SAVED_LEAGUE, "--seed", 7).out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 9', "newer ludo-env"),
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
        ({"mixed": True}, "seated in the other way"),
        ({"players": 3}, "under other rules"),
        ({"games": 13}, "of another length"),
        ({"seed": 8}, "with the seed 7"),
    ],
)
def test_another_league_never_adds_to_the_folder(tmp_path, changes, message):
    setup = {"agents": {"mine": "easy"}, "games": 12}
    league_of(**setup, out=tmp_path)
    with pytest.raises(LudoError, match=message):
        league_of(**setup | changes, out=tmp_path)


@pytest.fixture
def said(monkeypatch, caplog):
    """What the library logs, even after a command has taken over its logger."""
    caplog.set_level(logging.INFO, "ludo_agents")
    return caplog


SIGNED = """
import os
class Agent:
    def choose(self, position, die):
        return max(position.moves(die), key=lambda m: int(os.environ["SIGN"]) * m.end).piece
"""


def test_a_users_file_plays_again_unless_the_caller_vouches_for_it(
    tmp_path, monkeypatch, played, said
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(SIGNED)

    def run(sign, **options):
        monkeypatch.setenv("SIGN", sign)
        played.clear()
        said.clear()
        return league_of(["mine.py", "easy"], games=24, out="here", workers=1, **options).ratings

    first = run("-1")
    assert len(played) == 3 and "again" not in said.text
    second = run("1")
    assert second["mine.py"] > first["mine.py"]
    assert len(played) == 2 and "mine.py again: a user's code can change" in said.text
    assert run("1", reuse=True) == second and not played
    (tmp_path / "mine.py").write_text(SIGNED + "# Edited.")
    assert run("1", reuse=True) == second
    assert len(played) == 2 and "its file has changed" in said.text
    assert run("1", reuse=True, on_fault="forfeit") == second
    assert len(played) == 2 and "handling of faults has changed" in said.text


def test_reuse_carries_on_an_interrupted_league_of_files(command, tmp_path, monkeypatch, played):
    monkeypatch.setenv("SIGN", "1")
    monkeypatch.setattr("ludo_app.cli.exit_interrupted", lambda: None)
    (tmp_path / "mine.py").write_text(SIGNED)
    flags = ["league", "mine.py", "easy", "--players", 2, "--games", 12, "--workers", 1]
    played.limit = 2
    assert "with --reuse, carries on" in command(*flags, status=130).err
    played.limit = None
    command(*flags, "--reuse")
    assert len(played) == 3


def test_a_model_is_known_by_its_bytes(tmp_path, played):
    model, counts = tmp_path / "model.safetensors", []
    for source in ("best", "best", "last"):
        shutil.copy(FIXTURES / "run-ppo-self-v2" / f"{source}.safetensors", model)
        league_of([model], games=12, out=tmp_path / "here")
        counts.append(len(played))
    assert counts == [1, 1, 2]


class Sampling:
    skill, hard = 0.0, load("hard")

    def choose(self, position, die):
        if random.random() < self.skill:
            return self.hard.choose(position, die)
        return random.choice(position.legal_moves(die))


def test_an_object_always_plays_again(tmp_path, played, said):
    mine, ratings = Sampling(), []
    for mine.skill in (0, 1):
        agents = {"mine": mine, "easy": "easy"}
        ratings.append(league_of(agents, games=48, out=tmp_path, reuse=True).ratings["mine"])
    assert len(played) == 5 and ratings[1] > ratings[0] + 150
    assert "mine again: an object cannot be compared" in said.text
    assert len(json.loads((tmp_path / "state.json").read_text())["matches"]) == 3


def test_only_the_hard_bot_is_called_hard():
    impostor = Sampling()
    impostor.name = "hard"
    for agents in ({"easy": "easy", "hard": "random"}, ["easy", impostor]):
        with pytest.raises(LudoError, match="the name hard is kept for the Hard bot"):
            league_of(agents, games=12)
    assert list(league_of([load("hard"), "random"], games=48).ratings) == ["hard", "random"]


@pytest.mark.parametrize("name", ["ratings.csv", "league.json", "heat-map.png"])
def test_a_folder_that_holds_no_league_loses_no_file(tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(LudoError, match=f"has a {name} that would be replaced"):
        league_of(["easy"], games=12, out=tmp_path)
    with pytest.raises(LudoError, match=f"has a {name} that would be replaced"):
        league_of(["easy"], games=12).save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"mine": 1}']


def test_standings_replace_earlier_standings_and_raise_if_they_cannot(tmp_path):
    for name in ("easy", "normal"):
        standings = league_of([name], games=12)
        standings.save(tmp_path)
        assert name in (tmp_path / "ratings.csv").read_text()
    with pytest.raises(LudoError, match="cannot write"):
        standings.save(tmp_path / "ratings.csv")


def test_a_table_that_cannot_be_replaced_fails_the_command_and_loses_no_game(
    command, tmp_path, played
):
    flags = ["--players", 2, "--games", 12, "--out", "here"]
    command("league", "easy", *flags)
    (table := tmp_path / "here" / "ratings.csv").unlink()
    table.mkdir()
    assert "The games are saved" in command("league", "easy", "random", *flags, status=2).err
    assert "random" in (tmp_path / "here" / "matches.csv").read_text()
    table.rmdir()
    command("league", "easy", "random", *flags)
    assert len(played) == 3 and "random" in table.read_text()


def test_under_forfeit_a_model_that_cannot_play_is_left_out(tmp_path):
    (damaged := tmp_path / "damaged.safetensors").write_text("not a model")
    agents = {"damaged": damaged, "for two": FIXTURES / "run-td-v1", "easy": "easy"}
    standings = league_of(agents, players=3, games=12, on_fault="forfeit")
    assert list(standings.disqualified) == ["damaged", "for two"] and len(standings.ratings) == 2
    assert "trained for 2 players" in standings.disqualified["for two"]
    with pytest.raises(LudoError, match="unknown agent"):
        league_of(["esay", "normal"], on_fault="forfeit")


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "+2", "-3", "@SUM(A1)", "\t=4", "1e5", "TRUE", 'Zoë, "a";=5']
    league_of(dict.fromkeys(names, "random"), games=12, out=tmp_path)
    for table in ("matches.csv", "ratings.csv"):
        with (tmp_path / table).open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))
        assert {row["agent"] for row in rows} == {"hard", names[-1], *(f"'{n}" for n in names[:-1])}
        assert all(isinstance(row["ci95_low"], float) for row in rows)


def test_thirty_two_agents_fit_in_eighty_columns():
    agents = {f"submissions/a_student_with_a_long_name_{n}.py": "easy" for n in range(31)}
    lines = str(league_of(agents, games=24)).splitlines()
    assert max(map(len, lines)) <= 80 and len(lines) < 44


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


def stored_league(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / name, tmp_path / "league"))


def assert_no_file_is_lost(name, version, tmp_path):
    for path in (FIXTURES / name).glob("*.*"):
        kept = f"state-v{version}.json" if path.name == "state.json" else path.name
        assert (tmp_path / "league" / kept).read_bytes() == path.read_bytes()


def test_a_mixed_league_of_version_2_is_played_again_on_its_own_dice(tmp_path, monkeypatch, said):
    stored_league("league-v2", tmp_path, monkeypatch)
    standings = league(
        ["slips.py", "easy"], {"players": 3}, 60, mixed=True, on_fault="forfeit", out="."
    )
    assert standings.faults["slips.py"]["exception"] == 2
    assert standings.ratings["easy"] == pytest.approx(-238.74, abs=0.01)
    assert "does not record what played before" in said.text
    assert_no_file_is_lost("league-v2", 2, tmp_path)


def test_a_league_of_version_2_keeps_its_champion(tmp_path, monkeypatch):
    stored_league("league-v2-class", tmp_path, monkeypatch)
    agents = ["ada.py", "raises.py", "champion:0"]
    standings = league(agents, {"players": 2}, 48, on_fault="forfeit", out=".")
    assert standings.head_to_head("ada.py", "champion-v2:0")[:2] == (48, 2)
    assert list(standings.disqualified) == ["raises.py"]
    assert_no_file_is_lost("league-v2-class", 2, tmp_path)


def test_an_old_league_keeps_the_exploiter_of_its_time(tmp_path, monkeypatch):
    stored_league("league-v3", tmp_path, monkeypatch)
    assert "exploiter-v1:0" in league(["exploiter:0"], {"players": 2}, 48, out=".").ratings
    assert "exploiter-v2:0" in league(["exploiter:0"], {"players": 2}, 48).ratings


def test_a_league_of_version_3_keeps_the_games_of_bots_and_models(tmp_path, monkeypatch, played):
    stored_league("league-v3", tmp_path, monkeypatch)
    shutil.copy(FIXTURES / "policy-v1.safetensors", ".")
    agents = ["ada.py", "raises.py", "policy-v1.safetensors", "champion:0", "easy"]
    standings = league(agents, {"players": 2}, 48, on_fault="forfeit", out=".", reuse=True)
    assert played and all(names & {"ada.py", "raises.py"} for names in played)
    assert list(standings.disqualified) == ["raises.py"]
    assert_no_file_is_lost("league-v3", 3, tmp_path)  # So the ratings are the same too.
