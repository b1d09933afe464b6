"""Any agent's moves, held against the exact solution of the two-piece game."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ludo_agents.arena.deals import deal_games, match_key
from ludo_agents.arena.entrants import Entrant, entrant_of
from ludo_agents.arena.intervals import DealSums, Interval, win_interval
from ludo_agents.arena.match import MAX_GAMES
from ludo_agents.arena.samples import mean_score_interval, with_games
from ludo_agents.parallel.jobs import running
from ludo_agents.solver.cache import solution_for
from ludo_agents.solver.perfect import Exact, perfect
from ludo_env.agent import Agent
from ludo_env.compiled.batch_kernels import list_moves
from ludo_env.compiled.dice import NOISE, derive_key
from ludo_env.files.validation import whole_number
from ludo_env.playing.driver import play_on
from ludo_env.rules import Rules, pack

# Losses are counted in millionths, and a move that loses less than one is optimal: that is above
# the table's own error, and whole numbers add up the same in any order.
_UNITS = 10**6

# Every third game of a match: no two share dice, and each four in a row hold every pair of seat
# and first mover.
_STRIDE = 3


@dataclass(frozen=True)
class Score:
    """How an agent played against `perfect`. A decision is a roll whose moves differ in result."""

    games: int
    decisions: int
    optimal: float | None  # The share of decisions. None if there were none.
    optimal_ci95: Interval | None
    given_away: float  # Win probability per game: its true win rate is 50% less this.
    given_away_ci95: Interval


def score_agent(
    agent: Agent | Entrant,
    rules: Rules,
    games: int,
    seed: int,
    workers: int | None = 1,
    report: Callable[[float], None] | None = None,
) -> Score:
    """Play `games` games against `perfect`. The result is the same on any number of `workers`."""
    games = whole_number("games", games, 2, MAX_GAMES)
    entrant = entrant_of(agent, apart=workers != 1)
    solution_for(rules)  # Solve here, once, and not in every worker.
    work = functools.partial(_judge_games, entrant, rules, match_key(seed, "bench"))
    numbers = range(0, _STRIDE * games, _STRIDE)
    chunks = (numbers[first : first + entrant.chunk] for first in range(0, games, entrant.chunk))
    optimal = lost = DealSums()
    with running(work, chunks, workers, place=entrant.place) as results:
        for _, (decisions, optimal_moves, losses) in results:
            optimal, lost = with_games(optimal, optimal_moves, decisions), with_games(lost, losses)
            if report:
                report(lost.games / games)
    low, high = mean_score_interval(lost, 0.0, math.inf)
    return Score(
        games=games,
        decisions=optimal.games,
        optimal=optimal.mean if optimal.games else None,
        optimal_ci95=win_interval(optimal) if optimal.games else None,
        given_away=lost.mean / _UNITS,
        given_away_ci95=(low / _UNITS, high / _UNITS),
    )


def _judge_games(entrant: Entrant, rules: Rules, key: int, games: range) -> np.ndarray:
    """Three rows, with each game's decisions, optimal moves and units of chance lost."""
    live, seats = deal_games(rules, key, games)
    totals = np.zeros((3, len(games)))

    def judge_roll(before: Any, after: Any) -> None:
        rolled = np.flatnonzero(after["rolls"] != before["rolls"])
        moves, results = list_moves(pack(rules), before["state"][rolled], before["die"][rolled])
        game = rolled[moves["roll"]]
        choice = (np.bincount(game)[game] > 1) & (moves["player"] == seats[game])
        # A decision between two pieces is two moves in a row: the one played and the other.
        game, twins = game[choice], moves["twins"][choice]
        chances = Exact().chances(rules, results[choice])[np.arange(len(game)), seats[game]]
        played = twins >> after["last_piece"][game] & 1 == 1
        loss = _UNITS * np.maximum(chances[~played] - chances[played], 0.0)
        totals[:, game[played]] += [np.ones_like(loss), loss < 1, loss]

    with entrant.playing(derive_key(derive_key(key, NOISE), games.start)) as agent:
        play_on(rules, live, [agent, perfect()], observer=judge_roll)
    return totals.round()
