"""The benchmark's tasks, its statistics across seeds, and its published results."""

import dataclasses
import hashlib
import itertools
import json
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from scipy import stats

from ludo_agents import AgentError, Evaluation, benchmark, evaluate, load, score
from ludo_agents.arena.entrants import MatchOptions
from ludo_agents.arena.evaluation import evaluate_on
from ludo_agents.benchmark import TASKS, Advantage, Seeds, summarise
from ludo_agents.benchmark.tasks import BUDGETS, DATA_FILE, read_results
from ludo_env import LudoError
from support import FIXTURES

FROZEN = json.loads((FIXTURES / "benchmark-tasks.json").read_text())


def in_the_test_games(agent, task):
    """As `benchmark.score` plays them, without the wait for an exact loss."""
    games = task.rules, task.games, task.version
    return evaluate_on("task", agent, task.opponent, *games, MatchOptions())


def measured(task):
    """What pins a task: what a learner meets in training, and how a fixed agent is scored."""
    envs, digest = gymnasium.make_vec(task.env_id, 4, workers=1), hashlib.sha256()
    seen, info = envs.reset(seed=[0, 1, 2, 3])
    for _ in range(300):
        seen, rewards, _, _, info = envs.step(info["action_mask"].argmax(axis=1))
        digest.update(
            np.rint(seen * 1000.0).astype("<i4").tobytes() + rewards.astype("<f4").tobytes()
        )
    result = in_the_test_games("normal", task)
    return {
        "env_id": task.env_id,
        "budgets": list(task.budgets),
        "observation_shape": list(seen.shape[1:]),
        "training": digest.hexdigest()[:16],
        "normal": [result.wins, result.games],
    }


@pytest.mark.parametrize("name", FROZEN)
def test_a_released_task_never_changes(name):
    assert measured(TASKS[name]) == FROZEN[name]


def test_every_task_is_frozen_and_none_can_be_altered():
    assert list(TASKS) == list(FROZEN)
    with pytest.raises(LudoError, match="unknown task"):
        benchmark.score("hard", dataclasses.replace(TASKS["duel"], games=100))
    with pytest.raises(LudoError, match="Did you mean 'duel'"):
        benchmark.score("hard", "dual")


def test_a_tasks_id_works_where_nothing_of_ours_was_imported():
    code = f"import gymnasium; print(gymnasium.make({TASKS['teams'].env_id!r}).rules.teams)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"


def test_a_score_is_of_the_test_games_and_records_the_versions(command):
    score = benchmark.score("normal", "duel")
    assert isinstance(score, Evaluation) and [score.wins, score.games] == FROZEN["duel"]["normal"]
    assert score.wins != evaluate("normal", "hard", score.rules, score.games, score.seed).wins
    assert {"task": "duel", "task_version": 1}.items() <= score.to_dict().items()
    assert f"duel-v1, with ludo-env {score.to_dict()['ludo_env_version']}" in repr(score)
    assert json.loads(command("bench", "normal", "--task", "duel", "--json").out) == score.to_dict()
    assert "--task or --games" in command("bench", "easy", "--task=duel", "--games=8", status=2).err


def test_the_exact_loss_is_versioned_and_as_published(solved):
    result = benchmark.score("normal", "two-pieces")
    (published,) = (r for r in published_results("normal") if r["task"] == "two-pieces")
    assert result.to_dict()["exact_loss_version"] == published["exact_loss_version"] == 2
    assert result.exact.given_away == pytest.approx(published["exact_loss"], abs=1e-6)
    assert "Exact loss v2" in repr(result)


class RarelyIllegal:
    def choose_many(self, positions, dice):
        own = positions.pieces[np.arange(len(positions)), positions.player]
        is_illegal = (own[:, 0] == 17) & (dice == 6)
        return np.where(is_illegal, 3, positions.legal_mask(dice).argmax(axis=1))


@pytest.fixture
def short_task(solved, monkeypatch):
    short = dataclasses.replace(TASKS["two-pieces"], games=1000)
    monkeypatch.setattr("ludo_agents.benchmark.tasks.TASKS", {"two-pieces": short})


def test_the_exact_loss_has_deals_that_its_seed_does_not_give(short_task):
    exact = benchmark.score("normal", "two-pieces").exact
    assert exact.decisions != score("normal", games=exact.games, seed=exact.seed).decisions


def test_the_exact_loss_takes_the_callers_handling_of_faults(short_task):
    result = benchmark.score(RarelyIllegal(), "two-pieces", on_fault="forfeit")
    assert result.faults and result.exact.forfeits
    with pytest.raises(AgentError, match="chose piece 3"):
        benchmark.score(RarelyIllegal(), "two-pieces")


@pytest.mark.parametrize(("seeds", "other_seeds"), [(3, 3), (5, 5), (5, 12)])
def test_intervals_across_seeds_cover_the_truth(seeds, other_seeds):
    rng, trials, covered = np.random.default_rng(0), 1500, np.zeros(3)
    chance = stats.norm.cdf(0.01 / np.hypot(0.01, 0.02))
    for _ in range(trials):
        a = Seeds("a", tuple(rng.normal(0.61, 0.01, seeds)))
        pair = Advantage(a, Seeds("b", tuple(rng.normal(0.60, 0.02, other_seeds))))
        found = (a.ci95, 0.61), (pair.ci95, 0.01), (pair.chance_ci95, chance)
        covered += [low <= truth <= high for (low, high), truth in found]
    mean, difference, of_chance = covered / trials
    assert 0.935 < mean < 0.965 and 0.935 < difference < 0.975 and of_chance > 0.935


def test_the_figures_agree_with_scipy():
    mine, theirs = [0.61, 0.63, 0.62, 0.60], [0.58, 0.62, 0.57]
    table = summarise({"mine": mine, "theirs": np.array(theirs)})
    pair = table.compare("mine", "theirs")
    assert table.ci95["mine"] == pytest.approx(stats.ttest_1samp(mine, 0).confidence_interval())
    assert pair.ci95 == pytest.approx(
        stats.ttest_ind(mine, theirs, equal_var=False).confidence_interval()
    )
    assert pair.chance == pytest.approx(stats.mannwhitneyu(mine, theirs).statistic / 12)
    assert json.loads(json.dumps(table.to_dict()))["comparisons"] == [pair.to_dict()]


def test_names_stay_text_in_markdown_and_latex():
    table = summarise({"a|b_c\n50% $x$": [0.5, 0.6], "[one]": 0.4})
    assert table.to_markdown().splitlines()[2:] == [
        r"| a\|b\_c 50% \$x\$ | 2 | 55.00% | 0.00% to 100.00% |",
        r"| \[one\] | 1 | 40.00% | n/a |",
    ]
    assert table.to_latex().splitlines()[4:6] == [
        r"a\textbar{}b\_c 50\% \$x\$ & 2 & 55.00\% & 0.00\% to 100.00\% \\",
        r"{[}one] & 1 & 40.00\% & n/a \\",
    ]
    assert len(table.plot().axes[0].get_xticklabels()) == 2


def test_learning_curves_are_averaged_over_shared_steps_with_a_band():
    curves = [{0: 0.1, 100: 0.5}, {100: 0.7, 0: 0.1, 50: 0.5}]
    table = summarise({"_mine": curves, "bot": 0.5})
    (axes,) = table.plot().axes
    assert table["_mine"].win_rates == (0.5, 0.7)
    assert axes.lines[0].get_xydata() == pytest.approx(np.array([[0, 0.1], [50, 0.4], [100, 0.6]]))
    assert len(axes.collections) == 1
    labels = [text.get_text() for text in axes.figure.legends[0].get_texts()]
    assert labels == ["_mine, 100 steps", "bot"]


@pytest.mark.parametrize(
    ("learners", "cause"),
    [
        ([0.5], "give a dict"),
        ({"a": []}, "a: it has no scores"),
        ({"a": [61.0]}, "win rate from 0 to 1"),
        ({"a": [float("nan")]}, "win rate from 0 to 1"),
        ({"a": "runs/first"}, "expected a score"),
        ({"a": {1: 0.5, 2: 0.6}}, "a list with an entry for each seed"),
        ({"a": Seeds("a", (0.5, 0.6))}, "a mean over seeds"),
        ({"a": [{0: 0.5}, 0.5]}, "every seed or for none"),
        (
            {name: {"win_rate": 0.5, "task": name, "task_version": 1} for name in ("duel", "four")},
            "different tasks .* duel-v1 and four-v1",
        ),
        ({"a": [{"win_rate": 0.5, "rules": {"players": n}} for n in (2, 4)]}, "different rules"),
        ({"a": [{"win_rate": 0.5, "opponents": [name]} for name in "ab"]}, "different opponents"),
        (
            {"a": {"win_rate": 0.5, "opponents": ["hard"]}}
            | {"b": {"win_rate": 0.5, "opponents": ["hard"], "partner": "easy"}},
            "different partners .* the agent itself and easy",
        ),
        (
            {"a": [{0: {"win_rate": 0, "opponents": "x"}, 9: {"win_rate": 1, "opponents": "y"}}]},
            "opponents",
        ),
        ({"a": [{10**6: 0.5}, {10**7: 0.6}]}, "a: .* different budgets .* 1,000,000 steps and 10,"),
        ({"a": [{"win_rate": 0.5, "minutes": n} for n in (2, 5)]}, "2 minutes and 5 minutes"),
        ({"a": [{"win_rate": 0.5, "budget": 9}, 0.6]}, "not recorded and 9 steps"),
        ({"a": [{"win_rate": rate, "training_seed": 1} for rate in (0, 1)]}, "same training seed"),
        ({"a": [{"win_rate": 0.5, "looks_ahead": True}, 0.6]}, "only some of its runs look ahead"),
    ],
)
def test_what_cannot_be_summarised_is_refused(learners, cause):
    with pytest.raises(LudoError, match=cause):
        summarise(learners)


@pytest.mark.parametrize(
    ("opponent", "rules", "cause"),
    [
        ("random", {"players": 2}, "different opponents .* random and hard"),
        ("hard", "danish", "different rules .* Danish rules and 2 players"),
        ("hard", {"players": 2}, r"different tasks .*\(use benchmark.score\) and duel-v1"),
    ],
)
def test_a_score_of_other_games_cannot_stand_beside_the_reference(opponent, rules, cause):
    mine = evaluate("normal", opponent, rules, games=12, seed=0)
    with pytest.raises(LudoError, match=cause):
        summarise({"mine": [mine], **benchmark.reference("duel")})


def test_one_run_cannot_pass_for_several():
    result = evaluate("normal", games=12, seed=0)
    with pytest.raises(LudoError, match="entries 1 and 2 are the same run"):
        summarise({"mine": [result, result.to_dict()]})
    table = summarise({"a": [0.6] * 5, "b": [0.5] * 5})
    assert table["a"].ci95 is None and table.compare("a", "b").ci95 is None


def test_every_form_of_the_table_names_its_conditions_and_who_looks_ahead():
    mine = [{0: 0.1, 1_000_000: rate} for rate in (0.6, 0.7)]
    learners = {"mine": mine, "dice": [{10**6: benchmark.score("random", "duel")}]}
    table = summarise(learners | benchmark.reference("duel"), looks_ahead=["mine"])
    unmarked = {row.name for row in table.rows if not row.looks_ahead}
    assert unmarked == {"dice", "DQN", "MaskablePPO"}
    figure = table.plot()
    plot = figure.get_suptitle() + " ".join(t.get_text() for t in figure.legends[0].get_texts())
    latex = table.to_latex()
    assert latex.isascii()
    for text in (str(table), table.to_markdown(), latex.replace(r"\dag{}", "†"), plot):
        for words in ("duel-v1, against hard", "1,000,000 steps", "TD †", "† looks ahead"):
            assert words in text
        assert "DQN †" not in text and "not recorded for: mine." in text


def test_rows_of_different_budgets_each_say_theirs():
    short, long = (benchmark.reference("duel", budget)["PPO"] for budget in BUDGETS)
    rows = summarise({"short": short, "long": long}).to_markdown().splitlines()[2:4]
    assert [row.split(" | ")[1] for row in rows] == ["1,000,000 steps", "10,000,000 steps"]
    with pytest.raises(LudoError, match="different budgets"):
        summarise({"PPO": short + long})


def test_results_of_format_version_1_still_open():
    results = read_results(FIXTURES / "reference-v1.json")
    found = [(r["learner"], r.get("looks_ahead"), r.get("exact_loss_version")) for r in results]
    assert found == [("hard", None, 1), ("DQN", False, 1), ("PPO", False, None), ("TD", True, None)]


def test_every_published_cell_has_five_seeds_within_its_budget():
    for task, budget in itertools.product(TASKS, BUDGETS):
        for runs in benchmark.reference(task, budget).values():
            assert [run["seed"] for run in runs] == [1, 2, 3, 4, 5]
            assert all(budget <= run["steps"] < budget + 20_000 for run in runs)
    table = summarise({"mine": [0.6, 0.7], **benchmark.reference("duel")})
    assert table.task == "duel-v1" and len(table["MaskablePPO"].curves) == 5
    with pytest.raises(LudoError, match="1,000,000 or 10,000,000"):
        benchmark.reference("duel", 5)


def published_results(agent):
    return [result for result in read_results(DATA_FILE) if result["learner"] == agent]


def published_wins(agent):
    return {result["task"]: result["wins"] for result in published_results(agent)}


def test_the_published_scores_of_a_bot_are_todays():
    assert published_wins("normal") == {name: task["normal"][0] for name, task in FROZEN.items()}


@pytest.mark.parametrize("name", TASKS)
def test_a_shipped_model_plays_as_published(name):
    task, agent = TASKS[name], load(f"ppo-{name}")
    assert (agent.name, agent.rules) == (f"ppo-{name}-v1", task.rules)
    result = in_the_test_games(agent, task)
    published = published_wins("ppo-TASK-v1")[name]
    assert result.wins == pytest.approx(published, abs=10)  # Processors round differently.


def test_ones_own_run_comes_before_a_shipped_model_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURES / "run-td-v1", "ppo-duel")
    assert hasattr(load("ppo-duel"), "win_chances")
    assert hasattr(load("ppo-duel-v1"), "move_chances")
