import gymnasium
import numpy as np
import pytest

import ludo_agents
from ludo_env import LudoError, Position, PositionBatch


class Lowest:
    def choose(self, position, die):
        return position.legal_moves(die)[0]


class Batched:
    def __init__(self, answer=lambda mask: mask.argmax(axis=1)):
        self.answer, self.sizes = answer, []

    def choose_many(self, positions, dice):
        self.sizes.append(len(positions))
        return self.answer(positions.legal_mask(dice))


def play(opponent):
    envs = gymnasium.make_vec("ludo_env:Ludo-v0", num_envs=16, opponents=opponent)
    _, info = envs.reset(seed=0)
    for _ in range(20):
        observations, *_, info = envs.step(info["action_mask"].argmax(axis=1))
    return observations


def test_an_opponent_with_only_choose_many_is_asked_for_many_games_at_once():
    batched = Batched()
    assert (play(batched) == play(Lowest())).all()
    assert max(batched.sizes) > 4


def test_a_wrapper_that_borrows_attributes_keeps_its_own_choose():
    class Wrapper(Lowest):
        def __getattr__(self, name):
            return getattr(Batched(lambda mask: None), name)

    assert (play(Wrapper()) == play(Lowest())).all()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda mask: mask.argmax(axis=1) - 4, "row 0: agent Batched chose piece -[1-4] with die"),
        (lambda mask: mask.argmin(axis=1), r"row \d+: agent Batched chose piece"),
        (lambda mask: mask, "must return whole numbers in the shape"),
        (lambda mask: np.zeros(len(mask)), "not float64"),
        (lambda mask: 1 / 0, "raised ZeroDivisionError.* in position 'red:"),
    ],
)
def test_a_bad_answer_is_reported(answer, message):
    with pytest.raises(LudoError, match=message):
        play(Batched(answer))


def test_a_shipped_agent_answers_many_as_it_answers_one():
    lines = ["red:5,20,9,-1 yellow:3,-1,40,-1", "red:50,2,-1,-1 yellow:30,31,-1,7"]
    positions = [Position.parse(f"{line} to_move:red", {"players": 2}) for line in lines]
    champion = ludo_agents.load("champion")
    pieces = champion.choose_many(PositionBatch.of(positions), [6, 2])
    assert pieces.tolist() == list(map(champion.choose, positions, [6, 2]))
    with pytest.raises(LudoError, match="row 1: there is no legal move with a 2"):
        champion.choose_many(PositionBatch.start("classic", 2), [6, 2])
