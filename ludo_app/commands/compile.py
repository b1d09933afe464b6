"""`ludo compile` fills the kernel cache, by doing a little of each kind of work on every core."""

import importlib.util
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ludo_app.console import notice

_TWO_PLAYERS = {"players": 2}


def compile_kernels() -> None:
    """Compile the engine now, so that no later run waits for it.

    Run it when you build an image, or once for a cluster. The result goes to the cache folder
    (LUDO_CACHE_DIR), and serves machines that have the same kind of processor.
    """
    from ludo_agents.workers.jobs import running
    from ludo_env.files.storage import cache_folder, check_writable

    folder = cache_folder() / "kernels"
    check_writable(folder / "kernel.bin")
    # The second round needs the kernels of the first, and finds them in the cache.
    first_round = [_environments, _rules_and_bots, _positions]
    second_round = [_agents, _analysis]
    if importlib.util.find_spec("torch"):
        second_round = [_ppo_training, _td_training, *second_round]
    for jobs in (first_round, second_round):
        with running(_run, jobs, place="processes", in_order=False) as finished:
            for job, _ in finished:
                notice(f"Compiled: {job.__name__.replace('_', ' ').strip()}")
    print(f"The compiled kernels are in {folder}")


def _run(job: Callable[[], None]) -> None:
    from ludo_env.compiled.jit import use_machine_code

    logging.disable(logging.WARNING)  # The user knows what this wait is.
    use_machine_code()
    job()


def _environments() -> None:
    import ludo_env
    from ludo_env.observations.encoder import OBSERVATIONS

    for observation in OBSERVATIONS:
        envs = ludo_env.self_play_env(2, _TWO_PLAYERS, observation)
        envs.step(envs.reset(seed=0).action_mask.argmax(axis=1))
    for record in (False, True):
        env = ludo_env.env(record=record)
        env.reset(seed=0)
        for _ in env.agent_iter():
            seen, _, terminated, truncated, _ = env.last()
            env.step(None if terminated or truncated else seen["action_mask"].argmax())


def _rules_and_bots() -> None:
    import ludo_agents
    from ludo_env import Position

    # One set of rules for each version of the compiled roll.
    each_roll: list[Any] = ["classic", "danish", "standard", {"star_jumps": True}]
    for rules, bot in zip(each_roll, ("hard", "normal", "easy", "random"), strict=True):
        ludo_agents.evaluate(bot, bot, rules=rules, games=4, seed=0, workers=1)
        ludo_agents.load(bot).choose(Position.start(rules), 6)


def _positions() -> None:
    import copy

    import ludo_env
    import ludo_env.ludopy

    game = copy.deepcopy(ludo_env.Game(seed=0))
    game.roll()
    position = ludo_env.Position.parse(str(game.position.play(6, 0)), None)
    position.describe(1)
    position.why_not(1, 1)
    batch = ludo_env.PositionBatch.start(None, 2, seed=0)
    batch = ludo_env.PositionBatch(None, batch.pieces, batch.to_move).play(6, 0)
    batch.legal_mask(1)
    batch.moves(1)
    batch.afterstates(1)
    batch.observe("onehot", player=0)
    ludopy = ludo_env.ludopy.Game()
    (_, movable, *_), _ = ludopy.get_observation()
    ludopy.answer_observation(movable[0] if len(movable) else -1)


class _PythonAgent:
    def choose(self, position: Any, die: int) -> int:
        return int(position.legal_moves(die)[0])


def _agents() -> None:
    import ludo_agents

    agents: list[Any] = [_PythonAgent(), "ppo-duel", "champion:0", "champion"]
    for agent in agents:
        ludo_agents.evaluate(agent, rules=_TWO_PLAYERS, games=4, seed=0, workers=1)


def _analysis() -> None:
    import ludo_agents

    ludo_agents.analyse(ludo_agents.play(["hard"] * 4, seed=0))


def _train(algorithm: str) -> None:
    from ludo_env.errors import MissingExtraError

    with suppress(MissingExtraError):  # torch may be there for another purpose.
        import ludo_training

        config = {"algo": algorithm, "rules": _TWO_PLAYERS, "steps": 1, "workers": 1}
        ludo_training.train(config | {"evaluation_games": 12, "final_games": 12})


def _ppo_training() -> None:
    _train("ppo")


def _td_training() -> None:
    _train("td")
