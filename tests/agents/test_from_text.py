"""Replies as people and language models write them."""

import pytest

import ludo_agents
from ludo_env import LudoError, Position

POSITION = Position.parse("red:3,14,30,-1 yellow:-1,45,-1,-1 to_move:red", {"players": 2})

MEANS_PIECE_2 = [
    *("2", " 2\n", "2.", "**2**", "`2`", '"2"', "[2]", "(2)", "#2", "\uff12", "Two", "P2"),
    *("red 2", 2),
    *("Piece 2", "PIECE #2!", "piece two", "Token no. 2", "pawn_2", "Piece: 2", "piece number 2"),
    *("Answer: piece 2", "**Answer:** 2", "answer = 2", "Answer:\n\n2", "The answer is 2."),
    *('{"piece": 2}', "{'move': 2}", '```json\n{"why": "piece 1 is safe", "piece": "2"}\n```'),
    *(r"Piece 1 is slow. $\boxed{2}$", r"\boxed{\text{piece 2}}", "<answer>2</answer>"),
    *("Move 2", "I choose 2", "I\u2019ll go with 2.", "Red moves piece 2.", "Move red's piece 2"),
    *("2 (from 30 to 35)", "2 - it is furthest on", "2, because piece 1 is safe", "2. It is safe."),
    "piece 2 from 30 to 35, capturing yellow's piece 1",
    "I rolled a 5, so I'll move piece 2 from 30 to 35.",
    "Move piece 2 5 squares, to capture the opponent's piece 1.",
    "Capture yellow piece 1 with piece 2.",
    "To take piece 1 of yellow, use piece 2.",
    "Piece 2, not piece 1.",
    "Not piece 1. Piece 2.",
    "Don't move piece 0; move piece 2.",
    "Instead of piece 1, I'd move piece 2.",
    "I would move piece 2 rather than piece 1.",
    "I could move piece 0, but I will move piece 2.",
    "If I move piece 0, it is exposed. The best move is to move piece 2.",
    "Piece 0 gains little and piece 1 is safe, so piece 2 is the best.",
    "Piece 2. That leaves piece 1 where it is.",
    "Piece 3 can't move, so I pick piece 2. Piece 1 can wait.",
    "2\n\nPiece 1 would be exposed.",
    "1. Piece 0 goes to 8.\n2. Piece 1 captures.\n3. Piece 2 runs.\n\nAnswer: piece 2",
    "- Move piece 0: to 8\n- Move piece 1: to 19\n\n**Piece 2**",
    "### Piece 0\nRisky.\n### Piece 1\nSlow.\n\nI choose piece 2.",
    "<think>Answer: piece 1. Hmm, or 0.</think>\n2",
    "I'd say piece 1, surely.</think>Piece 2",
    "Answer: piece 1\nWait, that is unsafe. Answer: piece 2",
    "I choose piece 1. Actually, no: I choose piece 2.",
    "piece 1, sorry, piece 2",
    "My choice: piece 0 at first sight. Final answer: 2",
    "Sure! I think piece 2 makes the most progress.",
    "Answer: piece 2. No other piece gets as far.",
    *("ok 2", "I think it's 2.", "2 is best", "I choose two.", "The piece to move is 2."),
    *(r"Final answer: \(2\)", "Piece 2 captures piece 1.", "I'll move piece 2, but it is risky."),
    "Between piece 0 and piece 1 and piece 2, I choose piece 2.",
    "I'd move piece 1, but piece 2 is better.",
    "Move piece 2 now, then move piece 1 next turn.",
    *("I prefer piece 2 over piece 1.", "move my 2", "Answer: piece 2 - why not?"),
    *("Answer: piece 2 to avoid capture next turn.", "If safety matters most, then Answer: 2"),
    "I'll move piece 2 so that it is safe next turn.",
    "Candidate move: piece 1\nCandidate move: piece 2\nAnswer: piece 2",
    "Piece 0 merely advances. Therefore, piece 2.",
]

SETTLES_NOTHING = [
    *("", None, "pass", "I don't know.", "the second piece", "the one in front", "from 30 to 35"),
    *("1 or 2", "Piece 1 or piece 2", "Answer: 1 or 2", "1/2", "1, 2", "0 1 2", "pieces 1 and 2"),
    *("-1", "2.5", "piece -2", "I rolled a 2", "Move 2 squares", "Option 2", "Answer: piece N"),
    *("Not piece 2", "Anything but piece 2", "I won't move piece 2.", "Never move piece 1"),
    *("Should I move piece 2?", "Maybe piece 2", "Piece 2 cannot move.", "Leave piece 2 alone."),
    *("Capture yellow's piece 1", "Moving piece 1 would be a mistake.", "Piece 1 is in danger."),
    "Answer: piece 1\nAnswer: piece 2",
    "I choose piece 1. I choose piece 2.",
    "Piece 0: goes to 8. Piece 1: captures.",
    "Piece 0\nPiece 1\nPiece 2",
    "Answer: piece 1. Wait, piece 2 captures",
    "I choose piece 1. Actually, that is bad.",
    "If I move piece 1, it",
    *("Move piece 1. Or piece 2.", "Answer: 1-2", "Piece 1 should not move.", "Die: 2", "2nd"),
    *("Yellow moves piece 1.", "I would move piece 1, but it is blocked.", "3 legal moves"),
    "Piece 1 is safe, so I move the other one.",
    "Let's analyse the moves. Piece 0 goes from 3 to 8, which",
    "1. Look at the board.\n2. Think",
    *("Piece 1 is 42 steps from home.", "Which piece do you move: piece 0 or piece 1 or piece 2?"),
    "<think>I choose piece 2",
    "piece 1 " * 5000 + "or piece 2",
]


def play(reply):
    return ludo_agents.from_text(lambda prompt: reply).choose(POSITION, 5)


@pytest.mark.parametrize("reply", MEANS_PIECE_2)
def test_a_reply_is_read_as_it_was_meant(reply):
    assert play(reply) == 2
    swapped = str(reply).translate(str.maketrans("02", "20"))
    assert "0" not in swapped or play(swapped) == 0


@pytest.mark.parametrize("reply", SETTLES_NOTHING, ids=lambda reply: str(reply)[:50])
def test_nothing_is_guessed(reply):
    with pytest.raises(ludo_agents.AgentError, match="settles on no piece") as caught:
        play(reply)
    assert caught.value.fault.kind == "illegal_move"


@pytest.mark.parametrize("piece", [3, 4, 12])
def test_an_illegal_choice_is_not_replaced_by_a_legal_piece_that_is_mentioned(piece):
    with pytest.raises(ludo_agents.AgentError, match=f"names piece {piece}"):
        play(f"Piece 1 captures. Answer: piece {piece}")


def test_the_prompt_holds_the_rules_and_the_position():
    prompts = []
    ludo_agents.from_text(lambda prompt: prompts.append(prompt) or "1").choose(POSITION, 5)
    [prompt] = prompts
    assert POSITION.rules.describe() in prompt and POSITION.describe(5) in prompt


def test_a_retry_says_what_was_wrong_and_the_last_fault_counts():
    def play_with(retries):
        replies = iter(["Good luck!", "piece 3", "piece 2"])
        agent = ludo_agents.from_text(lambda p: prompts.append(p) or next(replies), retries=retries)
        return agent.choose(POSITION, 5)

    prompts = []
    assert play_with(retries=5) == 2
    assert ["'Good luck!' settles on no piece" in each for each in prompts] == [False, True, True]
    assert ["names piece 3" in each for each in prompts] == [False, False, True]
    with pytest.raises(ludo_agents.AgentError, match="names piece 3"):
        play_with(retries=1)


def test_a_client_s_whole_response_is_not_taken_for_text():
    with pytest.raises(LudoError, match="must return the reply's text"):
        play({"content": "2", "index": 0})


def test_unreadable_replies_can_forfeit_their_games():
    agent = ludo_agents.from_text(lambda prompt: "Good luck!", name="chatty")
    result = ludo_agents.evaluate(agent, players=2, games=4, seed=0, on_fault="forfeit")
    assert result.wins == 0
