"""Judging positions by playing them out many times."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ludo_agents.arena.entrants import Entrant, entrant_of
from ludo_agents.arena.intervals import DealSums, Interval, win_interval
from ludo_agents.arena.samples import mean_score_interval, with_games
from ludo_agents.parallel.jobs import check_stop, running
from ludo_env.agent import Agent, require_move
from ludo_env.compiled.batch_kernels import list_moves
from ludo_env.compiled.dice import NOISE, derive_key, key_from_seed
from ludo_env.compiled.loop import LIVE_GAME, deal_all
from ludo_env.files.validation import whole_number
from ludo_env.playing.driver import play_on
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules, pack, teams_of

MAX_GAMES = 10**9


@dataclass(frozen=True)
class MoveRollout:
    """How the mover fared after one move."""

    chance: float
    ci95: Interval
    behind: float  # The move that won most often.
    behind_ci95: Interval  # From the differences between games with the same dice.


class Rollouts:
    """The evaluator that lets `agent` play every seat, `games` times from each position.

    Game number n has the same dice from every position, so much of the luck cancels when moves
    are compared, and a position's result does not depend on which others are asked with it.
    """

    def __init__(
        self, agent: Agent | Entrant, games: int, seed: int, workers: int | None = 1
    ) -> None:
        self.games = whole_number("the number of rollouts", games, 1, MAX_GAMES)
        self._entrant = entrant_of(agent, apart=workers != 1)
        self._key = key_from_seed(seed)
        self._workers = workers

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        wins = np.zeros((len(states), rules.players), dtype=np.int64)
        for winners in self._winners(rules, states) if len(states) else ():
            wins += (winners[:, :, None] == np.array(teams_of(rules))).sum(axis=1)
        return (wins / self.games).astype(np.float32)

    def compare_moves(
        self, position: Position, die: int, report: Callable[[float], None] | None = None
    ) -> dict[int, MoveRollout]:
        """Roll out each legal piece. `report` gets the fraction done."""
        require_move(position, die)
        moves, after = list_moves(pack(position.rules), to_states([position]), np.array([die]))
        wins = [DealSums()] * len(moves)
        # One imaginary game each way stops a few games that all agree from claiming certainty.
        leads = {
            (one, other): with_games(DealSums(), np.array([1, -1] if one != other else [0, 0]))
            for one, other in np.ndindex(len(moves), len(moves))
        }
        for winners in self._winners(position.rules, after):
            won = (winners == teams_of(position.rules)[position.player]).astype(np.int64)
            wins = list(map(with_games, wins, won))
            leads = {(a, b): with_games(sums, won[a] - won[b]) for (a, b), sums in leads.items()}
            if report:
                report(wins[0].games / self.games)
        top = max(range(len(moves)), key=lambda move: wins[move].score)
        return {
            piece: MoveRollout(
                wins[move].mean,
                win_interval(wins[move]),
                wins[top].mean - wins[move].mean,
                mean_score_interval(leads[top, move], -1.0, 1.0),
            )
            for piece in position.legal_moves(die)
            for move, twins in enumerate(moves["twins"])
            if twins >> piece & 1
        }

    def _winners(self, rules: Rules, states: np.ndarray) -> Iterator[np.ndarray]:
        """The winning team of each game, shaped (states, games), a few games at a time."""
        size = max(self._entrant.chunk // len(states), 1)
        chunks = (range(self.games)[first : first + size] for first in range(0, self.games, size))
        work = functools.partial(self._play_out, rules, states)
        with running(work, chunks, self._workers, place=self._entrant.place) as results:
            for _, winners in results:
                check_stop()
                yield winners

    def _play_out(self, rules: Rules, states: np.ndarray, games: range) -> np.ndarray:
        keys = np.array([derive_key(self._key, game) for game in games])
        live = np.zeros(len(states) * len(games), dtype=LIVE_GAME)
        deal_all(live, np.repeat(states, len(games)), np.tile(keys, len(states)))
        with self._entrant.playing(derive_key(int(keys[0]), NOISE)) as agent:
            play_on(rules, live, [agent])
        return live["state"]["winner"].reshape(len(states), len(games))
