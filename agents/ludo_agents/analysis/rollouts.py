"""`rollouts`: the moves of one roll, judged by playing each out many times."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ludo_agents.analysis.decisions import in_words
from ludo_agents.arena.entrants import AgentLike, Entrant, entrant_of
from ludo_agents.arena.intervals import DealSums, Interval, deal_interval, win_interval, with_games
from ludo_agents.arena.match import DEFAULT_GAMES, seed_or_fresh
from ludo_agents.arena.options import MatchOptions
from ludo_agents.arena.referee import play_out
from ludo_agents.reporting import Shown, TextTable, percent_range, progress_bar, rules_line
from ludo_agents.workers.jobs import running
from ludo_env.agent import require_move
from ludo_env.batch import PositionBatch, states_of
from ludo_env.compiled.dice import NOISE, derive_key, key_from_seed
from ludo_env.compiled.loop import LIVE_GAME, deal_all
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import whole_number
from ludo_env.position import Position
from ludo_env.render.commentary import headline
from ludo_env.rules import teams_of

_MAX_GAMES = 10**9


@dataclass(frozen=True)
class MoveRollout:
    """How often the mover won after one move.

    Attributes:
        chance: The share of the games that it won.
        behind: How far that is below the move that won most often.
        behind_ci95: The interval of that gap, from the pairs of games with the same dice.
    """

    chance: float
    ci95: Interval
    behind: float
    behind_ci95: Interval

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON holds them."""
        return vars(self) | {"ci95": list(self.ci95), "behind_ci95": list(self.behind_ci95)}


@dataclass(frozen=True, repr=False)
class Rollouts(Shown):
    """What `rollouts` found. `moves` has each legal piece, and each was played `games` times."""

    position: Position
    die: int
    agent: str
    games: int
    seed: int
    moves: Mapping[int, MoveRollout]

    @property
    def best(self) -> int:
        """The piece whose move won most often."""
        return min(self.moves, key=lambda piece: self.moves[piece].behind)

    @property
    def ci95(self) -> Interval:
        """The 95% interval of the mover's chance after that move."""
        return self.moves[self.best].ci95

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON holds them."""
        moves = [{"piece": piece} | found.to_dict() for piece, found in self.moves.items()]
        rules = self.position.rules.to_dict()
        return vars(self) | {"rules": rules, "position": str(self.position), "moves": moves}

    def _title(self) -> str:
        return roll_title(self.position, self.die)

    def _tables(self) -> list[TextTable]:
        rows = []
        for move in self.position.moves(self.die):
            found = self.moves[move.piece]
            gap = f"{found.behind:.2%}", percent_range(found.behind_ci95)
            won = f"{found.chance:.2%}", percent_range(found.ci95)
            is_best = found == self.moves[self.best]
            rows.append((in_words(move), *won, *(("", "") if is_best else gap)))
        return [TextTable(("Move", "Won", "95% interval", "Behind", "95% interval"), rows)]

    def _notes(self) -> list[str]:
        return [f"Rollouts by {self.agent}: {self.games:,} games a move, seed {self.seed}."]


def roll_title(position: Position, die: int) -> str:
    return f"{headline(position, die)} in '{position}'\n{rules_line(position.rules)}"


def rollouts(
    position: Position,
    die: int,
    agent: AgentLike = "champion:0",
    games: int = DEFAULT_GAMES,
    seed: int | None = None,
    *,
    workers: int | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> Rollouts:
    """Play the game out after each legal move, as `ludo analyse --rollouts` does.

    `agent` plays every seat, `games` times for each move. Every move gets the same dice, so much
    of the luck cancels when they are compared. The other arguments are those of `evaluate`.

    Returns:
        The `Rollouts`, with the share of games that the mover won after each move.

    Examples:
        >>> position = Position({"players": 2, "pieces": 2}, {"red": (30, 2), "yellow": (7, 56)})
        >>> rollouts(position, 3, "hard", games=500, seed=0).best  # It captures.
        0
    """
    if not isinstance(position, Position):
        raise LudoError(f"expected a Position, not {brief(position)}")
    options = MatchOptions(
        workers=workers, allow_pickle=allow_pickle, trust_code=trust_code, progress=progress
    )
    return roll_out(position, die, agent, games, seed, options)


def roll_out(
    position: Position,
    die: int,
    agent: AgentLike,
    games: int,
    seed: int | None,
    options: MatchOptions,
) -> Rollouts:
    require_move(position, die)
    games = whole_number("the number of rollouts", games, 1, _MAX_GAMES)
    seed = seed_or_fresh(seed)
    entrant = entrant_of(agent, options)
    after, _, pieces = PositionBatch.of([position]).afterstates(die)
    team = teams_of(position.rules)[position.player]

    wins = [DealSums()] * len(after)
    # For each pair of moves, how many more games the first won. One imaginary game each way stops
    # a few games that all agree from claiming certainty.
    leads = {
        (one, other): with_games(DealSums(), np.array([1, -1] if one != other else [0, 0]))
        for one, other in np.ndindex(len(after), len(after))
    }
    size = max(entrant.chunk // len(after), 1)
    chunks = (range(games)[first : first + size] for first in range(0, games, size))
    work = functools.partial(_winners, entrant, options, after, key_from_seed(seed))
    with (
        progress_bar(f"Rolling out {games:,} games a move", options.progress) as report,
        running(work, chunks, options.workers, place=entrant.place) as results,
    ):
        for _, winners in results:
            won = (winners == team).astype(np.int64)
            wins = list(map(with_games, wins, won))
            leads = {(a, b): with_games(sums, won[a] - won[b]) for (a, b), sums in leads.items()}
            report(wins[0].games / games)

    best = max(range(len(after)), key=lambda move: wins[move].score)
    starts = position.pieces[position.to_move]
    by_start = {  # Pieces that stand together make the same move.
        starts[piece]: MoveRollout(
            chance=wins[move].mean,
            ci95=win_interval(wins[move]),
            behind=wins[best].mean - wins[move].mean,
            behind_ci95=deal_interval(leads[best, move], (-1.0, 1.0)),
        )
        for move, piece in enumerate(pieces)
    }
    moves = {piece: by_start[starts[piece]] for piece in position.legal_moves(die)}
    return Rollouts(position, int(die), entrant.name, games, seed, moves)


def _winners(
    entrant: Entrant, options: MatchOptions, starts: PositionBatch, key: int, games: range
) -> np.ndarray:
    """The winning team of each game, shaped (starts, games)."""
    keys = np.array([derive_key(key, game) for game in games])
    live = np.zeros(len(starts) * len(games), dtype=LIVE_GAME)
    deal_all(live, np.repeat(states_of(starts), len(games)), np.tile(keys, len(starts)))
    with entrant.playing(derive_key(int(keys[0]), NOISE)) as agent:
        play_out(starts.rules, live, [agent], options)
    return live["state"]["winner"].reshape(len(starts), len(games))
