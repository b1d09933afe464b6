"""The quiz: its questions, how any kind of agent is asked, and the published scores."""

import collections
import hashlib
import json
import re
import threading

import numpy as np
import pytest

from benchmarks import quiz as making
from ludo_agents import from_text, load, rollouts
from ludo_agents.benchmark import quiz
from ludo_agents.benchmark.questions import QUIZ_FILE, questions
from ludo_env import LudoError
from support import ROOT

ENTRIES = json.loads(QUIZ_FILE.read_text())["questions"]


def best_pieces(question):
    return [piece for piece, loss in question.losses.items() if loss == 0]


class Knowing:
    """It has seen the answers."""

    def __init__(self):
        self.answers = {(q.position, q.die): best_pieces(q)[0] for q in questions()}

    def choose(self, position, die):
        return self.answers[position, die]


def test_a_released_quiz_never_changes():
    assert hashlib.sha256(json.dumps(ENTRIES).encode()).hexdigest()[:16] == "1e4415a1fc558f38"


def test_each_question_is_new_and_has_one_best_move_with_a_proof():
    assert len({(q.position, q.die) for q in questions()}) == 500
    for question, entry in zip(questions(), ENTRIES, strict=True):
        position = question.position
        assert tuple(question.losses) == tuple(position.legal_moves(question.die))
        starts = {position.pieces[position.to_move][piece] for piece in best_pieces(question)}
        assert len(starts) == 1
        assert min(loss for loss in question.losses.values() if loss) > 0.0199
        assert entry["proof"] == "exact" or entry["proof"]["standard_errors"] >= 3


def test_the_questions_are_spread_over_kinds_and_pieces():
    kinds = collections.Counter(question.kind for question in questions())
    assert len(kinds) >= 15 and max(kinds.values()) < 75
    best = collections.Counter(piece for q in questions() for piece in best_pieces(q))
    assert max(best.values()) < 1.15 * min(best.values())


def test_the_exact_questions_agree_with_the_table(solved):
    judge = load("champion-v3:0+exact")
    for question, entry in zip(questions(), ENTRIES, strict=True):
        if entry["proof"] == "exact":
            values = judge.move_values(question.position, question.die)
            losses = {piece: max(values.values()) - value for piece, value in values.items()}
            assert losses == pytest.approx(question.losses, abs=2e-4)


def test_a_proof_can_be_played_again_and_rejects_a_wrong_answer():
    question, entry = next(
        (question, entry)
        for question, entry in zip(questions(), ENTRIES, strict=True)
        if entry["players"] == 2 and entry["proof"] != "exact" and entry["proof"]["games"] == 400
    )
    position, die, seed = question.position, question.die, entry["proof"]["seed"]
    assert rollouts(position, die, "champion-v3:0", 400, seed).best in best_pieces(question)
    chances = {int(piece): chance for piece, chance in entry["chances"].items()}
    assert making.prove(position, die, chances, seed)["games"] == 400
    backwards = {piece: 0.1 if piece in best_pieces(question) else 0.9 for piece in chances}
    assert making.prove(position, die, backwards, seed) is None


def test_the_maker_takes_different_kinds_from_different_games(solved):
    part = making.Part(players=2, is_exact=True, questions=8, smallest_lead=0.02, games=30)
    made = list(making.questions_of(part, np.random.default_rng(0)))
    assert len({entry["position"] for entry in made}) == 8
    assert len({entry["kind"] for entry in made}) >= 4
    for number, entry in enumerate(made):
        assert entry["chances"][number % 4] == max(entry["chances"].values())


def test_the_right_answers_score_in_full_but_claim_no_certainty():
    result = quiz(Knowing())
    assert (result.accuracy, result.loss, result.unanswered) == (1, 0, 0)
    assert 0.99 < result.ci95[0] < 1 and 0 < result.loss_ci95[1] < 0.001
    assert sum(kind.questions for kind in result.kinds) == result.questions == 500


def test_a_random_agent_scores_as_guessing_does():
    result = quiz("random")
    assert result.ci95[0] < result.guessing_accuracy < result.ci95[1]
    assert result.loss_ci95[0] < result.guessing_loss < result.loss_ci95[1]
    assert sum(kind.loss * kind.questions for kind in result.kinds) == pytest.approx(
        500 * result.loss
    )


def test_a_text_agent_is_asked_once_and_many_at_a_time_and_silence_is_counted_apart():
    together, prompts = threading.Barrier(4, timeout=120), []

    def ask(prompt):
        prompts.append(prompt)
        together.wait()  # Each part's questions are a multiple of four.
        pieces = re.findall(r"piece (\d)", prompt.splitlines()[-1])
        return "I cannot say." if len(pieces) > 2 else f"Answer: piece {pieces[0]}"

    result = quiz(from_text(ask, retries=0, concurrency=4))
    answered = [question for question in questions() if len(question.losses) == 2]
    losses = [question.losses[min(question.losses)] for question in answered]
    assert len(set(prompts)) == len(prompts) == 500
    assert result.unanswered == result.faults["illegal_move"] == 500 - len(answered)
    assert result.accuracy == losses.count(0) / len(losses)
    assert result.loss == pytest.approx(np.mean(losses))
    assert f"left out of the figures: {result.unanswered}" in str(result)


def test_an_agent_that_never_answers_has_no_accuracy():
    result = quiz(from_text(lambda prompt: "Pass", retries=0), players=4)
    assert (result.accuracy, result.ci95, result.loss, result.unanswered) == (None, None, None, 140)
    assert "unreadable" in str(result) and json.dumps(result.to_dict(), allow_nan=False)


def test_a_batch_that_raises_loses_only_the_questions_to_blame():
    class AfraidOfSixes:
        def choose_many(self, positions, dice):
            assert 6 not in dice
            return positions.legal_mask(dice).argmax(axis=1)

    assert quiz(AfraidOfSixes()).unanswered == sum(q.die == 6 for q in questions())


def test_each_question_is_a_new_game_to_an_agent_with_memory():
    class Remembering(Knowing):
        def new_game(self, position, player):
            self.seen = [(position, player)]

        def choose(self, position, die):
            assert self.seen.pop() == (position, position.player)
            return super().choose(position, die)

    result = quiz(Remembering())
    assert (result.accuracy, result.unanswered) == (1, 0)


def test_a_model_for_two_players_is_asked_their_questions():
    result = quiz("ppo-duel")
    assert (result.players, result.questions, result.unanswered) == ((2,), 360, 0)
    for players in (3, 4):
        with pytest.raises(LudoError, match="players"):
            quiz("ppo-duel", players=players)


def test_the_command_asks_a_file(command, tmp_path):
    (tmp_path / "low.py").write_text(
        "class Agent:\n    def choose(self, position, die):\n"
        "        return position.legal_moves(die)[0] if die > 1 else 1 / 0\n"
    )
    result = json.loads(command("quiz", "low.py", "--json").out)
    assert (result["quiz"], result["agent"]) == ("quiz-v1", "low.py")
    assert result["unanswered"] == sum(question.die == 1 for question in questions())
    assert "low.py, line 3" in result["faults"]["first"]["exception"]["message"]
    assert max(map(len, command("quiz", "hard").out.splitlines())) <= 80


def test_the_published_scores_are_todays():
    page = (ROOT / "docs" / "benchmark.md").read_text(encoding="utf-8")
    for agent in ("easy", "normal", "hard", "champion-v3"):
        result = quiz(agent)
        assert f"| `{agent}` | {result.accuracy:.1%} (" in page
    assert f"| Guessing | {result.guessing_accuracy:.1%} | {result.guessing_loss:.2%} |" in page
