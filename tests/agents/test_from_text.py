"""A language model's replies are read in the stated forms, and in no other."""

import json
import re
import threading
import zlib

import pytest

import ludo_agents
from ludo_env import LudoError, Position

POSITION = Position.parse("red:3,14,30,-1 yellow:-1,45,-1,-1 to_move:red", {"players": 2})

GIVES_PIECE_2 = [
    *("2", " 2\n", "2.", "**2**", "`2`", "Piece 2", "PIECE 2!", "## Piece 2", "```\n2\n```", 2),
    *("Answer: piece 2", "**Answer:** 2", "**Answer**: _Piece 2_.", "Answer:\r\n\r\n2\r\n"),
    *("> Answer: `piece 2`", "Final answer: 2", "If safety matters most, then Answer: 2"),
    *('{"piece": 2}', '{"piece":"2"}', 'Piece 1 is safe.\n```json\n{\n  "piece": 2\n}\n```'),
    "1. Piece 0 goes to 8.\n2. Piece 1 captures.\n3. Piece 2 runs.\n\nAnswer: piece 2",
    "Answer: piece 1\n\nHmm, let me reconsider.\n\nAnswer: piece 2",
    '{"piece": 1}\nOn reflection that leaves it exposed.\n{"piece": 2}',
    "<think>Answer: piece 1</think>Answer: piece 2",
]

UNREADABLE = [
    *("", None, True, "pass", "two", "2.5", "1 or 2", "0*1", "Piece 0\nPiece 1\nPiece 2"),
    *("I choose piece 2.", "I will use my 3 on piece 2", "The answer is 2.", r"\boxed{2}"),
    *("Answer: piece N", "Answer: 1 or 2", "Answer: 1-2", "Answer: piece 2?", "~~Answer: 2~~"),
    *("Answer: piece 1. Wait, piece 2 captures", "Answer: piece 2, as it is safe."),
    "At first sight I would move piece 1.\nAnswer: pass",
    "Let me check each in turn.\n\n1. Move piece 0: it goes five squares, which puts it",
    "Checking the legal moves one by one.\n\n### Piece 0",
    *('{"piece": 2', '{"piece": 2.5}', '{"piece": true}', '{"piece": "2}', '{"move": 2}'),
    *('{"why": "safe", "piece": 2}', '{"piece": 1, "piece": 2}', '[{"piece": 1}, {"piece": 2}]'),
    "9" * 5000,
    "answer: " * 50_000,
]


def play(reply):
    return ludo_agents.from_text(lambda prompt: reply).choose(POSITION, 5)


@pytest.mark.parametrize("reply", GIVES_PIECE_2)
def test_the_stated_forms_are_read(reply):
    assert play(reply) == 2
    assert play(str(reply).translate(str.maketrans("02", "20"))) == 0


@pytest.mark.parametrize("reply", UNREADABLE, ids=lambda reply: str(reply)[:50])
def test_any_other_reply_is_unreadable(reply):
    with pytest.raises(ludo_agents.AgentError, match="is unreadable") as caught:
        play(reply)
    assert caught.value.fault.kind == "illegal_move"


@pytest.mark.parametrize("piece", [3, 4, 12, -1])
def test_an_illegal_answer_is_not_replaced_by_a_piece_from_the_reasoning(piece):
    with pytest.raises(ludo_agents.AgentError, match=f"is illegal, as piece {piece} cannot move"):
        play(f"I would move piece 1. Answer: piece {piece}")


def test_the_prompt_holds_the_rules_and_the_position():
    prompts = []
    ludo_agents.from_text(lambda prompt: prompts.append(prompt) or "1").choose(POSITION, 5)
    [prompt] = prompts
    assert POSITION.rules.describe() in prompt and POSITION.describe(5) in prompt


def test_a_retry_says_what_was_wrong_and_the_last_fault_counts():
    def play_with(**options):
        replies = iter(["Good luck!", "piece 3", "piece 2"])
        agent = ludo_agents.from_text(lambda p: prompts.append(p) or next(replies), **options)
        return agent.choose(POSITION, 5)

    prompts = []
    assert play_with(retries=5) == 2
    assert ["'Good luck!' is unreadable" in each for each in prompts] == [False, True, True]
    assert ["piece 3 cannot move" in each for each in prompts] == [False, False, True]
    with pytest.raises(ludo_agents.AgentError, match="is illegal"):
        play_with()
    with pytest.raises(ludo_agents.AgentError, match="is unreadable"):
        play_with(retries=0)


def test_a_clients_whole_response_is_not_taken_for_text():
    with pytest.raises(LudoError, match="must return the reply's text"):
        play({"content": "2", "index": 0})


@pytest.mark.parametrize(
    "options", [{"concurrency": 0}, {"retries": -1}, {"transcript": "notes.txt"}, {"name": 3}]
)
def test_a_bad_option_is_named_before_any_call(options):
    with pytest.raises(LudoError, match=r"concurrency|retries|\.jsonl|name"):
        ludo_agents.from_text(print, **options)


def unreliable_model(prompt):
    """Its reply depends on the prompt alone. It sometimes rambles, and sometimes raises."""
    draw = zlib.crc32(prompt.encode())
    if draw % 211 == 0:
        raise ConnectionError("no network")
    legal = re.findall(r"piece (\d)", prompt.rpartition("Which piece")[2])
    return "Good luck!" if draw % 11 == 0 else f"Answer: {legal[draw % len(legal)]}"


def read_transcript(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_results_and_calls_do_not_depend_on_concurrency(tmp_path):
    results, calls = [], []
    for concurrency in (1, 5):
        path = tmp_path / f"{concurrency}.jsonl"
        agent = ludo_agents.from_text(unreliable_model, concurrency=concurrency, transcript=path)
        result = ludo_agents.evaluate(
            agent, "random", rules={"players": 2, "pieces": 2}, games=24, seed=0, on_fault="forfeit"
        )
        outcomes = [(call["prompt"], call["outcome"]) for call in read_transcript(path)]
        results.append((result.wins, result.ci95))
        calls.append(sorted(outcomes))
    assert results[0] == results[1]
    assert calls[0] == calls[1]
    assert {outcome for _, outcome in calls[0]} == {"legal", "unreadable", "error"}
    assert 0 < results[0][0] < 24


OVERLAPPING_MODEL = """
import itertools, re, threading
import ludo_agents

calls, all_running, threads = itertools.count(), threading.Barrier(4), threading.Semaphore(4)

def ask(prompt):
    assert threads.acquire(blocking=False), "more than four calls run at once"
    if next(calls) < 4:
        all_running.wait(120)  # It raises unless the first four calls overlap.
    threads.release()
    return re.search(r"Which piece do you move: (piece .)", prompt)[1]

Agent = ludo_agents.from_text(ask, concurrency=4)
"""


def overlapping_agent():
    exec(OVERLAPPING_MODEL, names := {})
    return names["Agent"]


@pytest.mark.parametrize("is_file", [False, True])
def test_calls_overlap_in_a_match(is_file, tmp_path):
    (tmp_path / "model.py").write_text(OVERLAPPING_MODEL)
    agent = tmp_path / "model.py" if is_file else overlapping_agent()
    rules = {"players": 2, "pieces": 2}
    assert ludo_agents.evaluate(agent, "random", rules=rules, games=16, seed=0).games == 16


@pytest.mark.parametrize("is_file", [False, True])
def test_calls_overlap_in_the_quiz(is_file, tmp_path):
    (tmp_path / "model.py").write_text(OVERLAPPING_MODEL)
    agent = tmp_path / "model.py" if is_file else overlapping_agent()
    assert ludo_agents.benchmark.quiz(agent, players=4).unanswered == 0


def test_without_concurrency_ask_runs_on_the_callers_thread():
    threads = []
    agent = ludo_agents.from_text(lambda prompt: threads.append(threading.current_thread()) or "1")
    agent.choose(POSITION, 5)
    assert threads == [threading.current_thread()]


def test_the_transcript_gains_a_line_for_each_call(tmp_path):
    path, prompts = tmp_path / "logs" / "calls.jsonl", []
    for replies in (["Tú\n\ud800", "piece 3", "piece 2"], ["1"]):
        agent = ludo_agents.from_text(
            lambda prompt, replies=replies: prompts.append(prompt) or replies.pop(0),
            retries=2,
            transcript=path,
            name="mine",
        )
        agent.choose(POSITION, 5)
    calls = read_transcript(path)
    assert [(call["retry"], call["reply"], call["piece"], call["outcome"]) for call in calls] == [
        (0, "Tú\n\ud800", None, "unreadable"),
        (1, "piece 3", 3, "illegal"),
        (2, "piece 2", 2, "legal"),
        (0, "1", 1, "legal"),
    ]
    assert [call["prompt"] for call in calls] == prompts
    expected = {"version": 1, "agent": "mine", "position": str(POSITION), "die": 5, "error": None}
    assert all(call.items() >= expected.items() for call in calls)
