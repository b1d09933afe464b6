"""The learners of the reference table, and how each is trained."""

import functools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import ludo_training
from benchmarks.reference import stock, tabular
from ludo_agents import Agent, evaluate
from ludo_agents.benchmark import Task, TaskScore, score
from ludo_agents.benchmark.tasks import BUDGETS
from ludo_training.config import Config

CURVE_POINTS, CURVE_GAMES = 5, 1200


class Trained(NamedTuple):
    score: TaskScore
    steps: int
    curve: list[tuple[int, float]]
    model: bytes | None = None


@dataclass(frozen=True)
class Learner:
    name: str
    train: Callable[[Task, int, int], Trained]  # From the task, the budget and the seed.
    settings: Callable[[Task], dict[str, Any]]  # A stored result stands only while these hold.
    looks_ahead: bool = False  # It asks the engine what moves do.
    observes: bool = True  # It reads the task's observation.
    budgets: tuple[int, ...] = BUDGETS[:1]


def _watched(learn: Callable[..., tuple[int, Agent]], task: Task, steps: int, seed: int) -> Trained:
    """Train a learner that has no evaluations of its own."""
    curve: list[tuple[int, float]] = []

    def watch(done: int, agent: Agent) -> None:
        if len(curve) <= CURVE_POINTS and done >= steps * len(curve) / CURVE_POINTS:
            result = evaluate(agent, task.opponent, task.rules, CURVE_GAMES, seed, workers=1)
            curve.append((done, result.win_rate))

    done, agent = learn(task, steps, seed, watch)
    return Trained(score(agent, task, workers=1), done, curve)


def _ours(algo: str, task: Task, steps: int, seed: int) -> Trained:
    config = {"task": task.name, "algo": algo, "steps": steps, "seed": seed, "workers": 1}
    config |= {"evaluations": CURVE_POINTS, "evaluation_games": CURVE_GAMES}
    is_kept = algo == "ppo" and steps == task.budgets[-1]  # The models that ship are of these.
    with tempfile.TemporaryDirectory() as folder:
        run = ludo_training.train(config, folder if is_kept else None)
        model = Path(folder, "best.safetensors").read_bytes() if is_kept else None
    assert isinstance(run.result, TaskScore)
    return Trained(run.result, run.steps, [(p.steps, p.win_rate) for p in run.curve], model)


def _our_settings(algo: str, task: Task) -> dict[str, Any]:
    return Config.from_dict({"task": task.name, "algo": algo}).to_dict()[algo]


LEARNERS = {
    learner.name: learner
    for learner in (
        Learner("DQN", functools.partial(_watched, stock.dqn), lambda _: stock.DQN_SETTINGS),
        Learner(
            "MaskablePPO",
            functools.partial(_watched, stock.maskable_ppo),
            lambda _: stock.MASKABLE_PPO,
        ),
        Learner(
            "Q-learning",
            functools.partial(_watched, tabular.q_learning),
            lambda _: tabular.SETTINGS,
            looks_ahead=True,
            observes=False,
        ),
        *(
            Learner(
                algo.upper(),
                functools.partial(_ours, algo),
                functools.partial(_our_settings, algo),
                looks_ahead=True,
                observes=algo == "ppo",
                budgets=BUDGETS,
            )
            for algo in ("ppo", "td")
        ),
    )
}
