"""The batched interfaces beside doing the same one position at a time, with 4,096 games."""

from collections.abc import Iterator

import gymnasium
import numpy as np
import torch

import ludo_agents
import ludo_env
from benchmarks.timing import Row, Work, comparison, median_rates
from ludo_env import Position

HEADINGS = ("Work", "Ours", "Against", "Theirs", "Ratio")
GAMES = 4096
RULES = ludo_env.Rules(players=2)


class OneAtATime:
    def __init__(self, network: torch.nn.Module) -> None:
        self._network = network

    @torch.no_grad()
    def choose(self, position: Position, die: int) -> int:
        scores = self._network(torch.from_numpy(ludo_env.observe(position, die))).tolist()
        return max(position.legal_moves(die), key=scores.__getitem__)


def self_play_steps() -> Work:
    envs = ludo_env.self_play_env(GAMES, RULES)
    envs.reset(seed=0)
    return lambda: len(envs.step(envs.action_masks().argmax(axis=1)).player)


def vector_steps(opponent: ludo_agents.Agent | str) -> Work:
    envs = gymnasium.make_vec("ludo_env:Ludo-v0", GAMES, rules=RULES, opponents=opponent)
    envs.reset(seed=0)
    return lambda: len(envs.step(envs.action_masks().argmax(axis=1))[1])


def decisions(rules: ludo_env.Rules) -> tuple[ludo_env.PositionBatch, np.ndarray]:
    envs, rng = ludo_env.self_play_env(GAMES, rules, illegal="random"), np.random.default_rng(0)
    envs.reset(seed=0)
    for actions in rng.integers(4, size=(200, GAMES)):
        envs.step(actions)
    return envs.positions, envs.dice


def moves(rules: ludo_env.Rules) -> tuple[Work, Work]:
    batch, dice = decisions(rules)
    singly = list(zip(batch, dice.tolist(), strict=True))[:256]
    return (
        lambda: len(batch.moves(dice).features),
        lambda: len([position.moves(die) for position, die in singly]),
    )


def plays() -> tuple[Work, Work]:
    batch, dice = decisions(RULES)
    pieces = batch.legal_mask(dice).argmax(axis=1)
    singly = list(zip(batch, dice.tolist(), pieces.tolist(), strict=True))
    return (
        lambda: len(batch.play(dice, pieces)),
        lambda: len([position.play(die, piece) for position, die, piece in singly]),
    )


def rows() -> Iterator[Row]:
    ours, theirs = median_rates(self_play_steps(), vector_steps("hard"))
    yield comparison("`self_play_env` steps", ours, "Vector steps against Hard", theirs)
    ours, theirs = median_rates(*plays())
    yield comparison("`PositionBatch.play`", ours, "A loop over `Position.play`", theirs)
    for name, rules in {"two players": RULES, "`danish`": ludo_env.Rules.preset("danish")}.items():
        ours, theirs = median_rates(*moves(rules))
        work = f"`PositionBatch.moves` with `features`, {name}"
        yield comparison(work, ours, "A loop over `Position.moves`", theirs)

    torch.manual_seed(0)
    torch.set_num_threads(1)
    inputs = ludo_env.observation_layout("tactical", RULES).shape[0]
    network = torch.nn.Sequential(
        torch.nn.Linear(inputs, 64), torch.nn.ReLU(), torch.nn.Linear(64, 4)
    )

    @torch.no_grad()
    def scores(seen: np.ndarray) -> torch.Tensor:
        return network(torch.from_numpy(seen))

    batched, single = ludo_agents.from_policy(scores), OneAtATime(network)
    ours, theirs = median_rates(vector_steps(batched), vector_steps(single))
    yield comparison("`from_policy` as the opponent, steps", ours, "One at a time", theirs)
    ours, theirs = median_rates(
        lambda: ludo_agents.evaluate(batched, "hard", RULES, GAMES, seed=0).games,
        lambda: ludo_agents.evaluate(single, "hard", RULES, 384, seed=0).games,
        rounds=7,
    )
    yield comparison("`from_policy` in `evaluate`, games", ours, "One at a time", theirs)
