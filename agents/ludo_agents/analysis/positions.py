"""The moves of one roll: `rollouts` plays each one out, and `analyse_position` ranks them."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from ludo_agents.analysis.decisions import (
    KINDS,
    SMALLEST_LOSS,
    Judge,
    as_agent,
    can_judge,
    classify,
    in_words,
    is_policy,
    judge_of,
    judged_by,
    move_chances_of,
    refuse_agent_with_memory,
)
from ludo_agents.analysis.games import FORMAT_VERSION
from ludo_agents.arena.entrants import AgentLike, Entrant, JudgeKeywords, MatchOptions, entrant_of
from ludo_agents.arena.match import DEFAULT_GAMES, seed_or_fresh
from ludo_agents.arena.referee import play_out
from ludo_agents.arena.statistics import DealSums, Interval, deal_interval, win_interval, with_games
from ludo_agents.reporting import Shown, TextTable, percent_range, progress_bar, rules_line
from ludo_agents.solver.perfect import sized_rules
from ludo_agents.solver.table import in_endgame
from ludo_agents.workers.jobs import running
from ludo_env.agent import BatchAgent, require_move
from ludo_env.batch import PositionBatch, states_of
from ludo_env.compiled.dice import NOISE, derive_key, key_from_seed
from ludo_env.compiled.loop import LIVE_GAME, deal_all
from ludo_env.core.board import COLOURS
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import whole_number
from ludo_env.position import MAX_TEXT_LENGTH, Move, Position, Turn, to_states
from ludo_env.render.commentary import describe, headline
from ludo_env.rules import Rules, RulesLike, teams_of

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
    **keywords: Unpack[JudgeKeywords],
) -> Rollouts:
    """Play the game out after each legal move, as `ludo analyse --rollouts` does.

    `agent` plays every seat, `games` times for each move. Every move gets the same dice, so much
    of the luck cancels when they are compared. The keywords are `evaluate`'s `workers`,
    `allow_pickle`, `trust_code` and `progress`.

    Returns:
        The `Rollouts`, with the share of games that the mover won after each move.

    Examples:
        >>> position = Position({"players": 2, "pieces": 2}, {"red": (30, 2), "yellow": (7, 56)})
        >>> rollouts(position, 3, "hard", games=500, seed=0).best  # It captures.
        0
    """
    if not isinstance(position, Position):
        raise LudoError(f"expected a Position, not {brief(position)}")
    options = MatchOptions.of(keywords, JudgeKeywords)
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


# Ranking the moves.


@dataclass(frozen=True)
class MoveAnalysis:
    """One legal move. What the agent does not tell is None.

    Attributes:
        chance: The mover's chance to win after it.
        loss: The chance after the best move, minus `chance`.
        kind: The kind of mistake that it would be, such as "missed capture".
        move_chance: A policy's probability for it.
    """

    move: Move
    chance: float | None = None
    loss: float | None = None
    kind: str | None = None
    move_chance: float | None = None


@dataclass(frozen=True, repr=False)
class PositionAnalysis(Shown):
    """What `analyse_position` found.

    Attributes:
        judge: Whose win chances these are: the agent's own, or for a policy the champion's.
        best: The agent's piece, or None if none can move.
        moves: Each legal move, the agent's favourite first.
        chances: Each player's chance before the roll, if there is a judge.
        exact_endgame: Whether the judge used the exact table.
    """

    position: Position
    die: int
    played: int | None
    agent: str
    judge: str | None
    best: int | None
    moves: Sequence[MoveAnalysis]
    chances: tuple[float, ...] | None
    exact_endgame: bool
    rollouts: Rollouts | None

    @property
    def exact(self) -> bool:
        """Whether the figures are the exact table's own."""
        return self.exact_endgame and self._in_endgame()

    @property
    def ci95(self) -> Interval | None:
        """The interval from the rollouts. Without them nothing was sampled, and it is None."""
        return self.rollouts.ci95 if self.rollouts else None

    def to_dict(self) -> dict[str, Any]:
        """Return what `ludo analyse --position --json` prints."""
        found = {
            "version": FORMAT_VERSION,
            "agent": self.agent,
            "judge": self.judge,
            "rules": self.position.rules.to_dict(),
            "position": str(self.position),
            "die": self.die,
            "played": self.played,
            "best": self.best,
            "exact_endgame": self.exact_endgame,
            "exact": self.exact,
            "moves": list(map(self._move_dict, self.moves)),
        }
        if self.chances:
            found["chances"] = list(self.chances)
        if self.rollouts:
            found["rollouts"] = {
                name: getattr(self.rollouts, name) for name in ("agent", "games", "seed")
            }
        return found

    def _move_dict(self, each: MoveAnalysis) -> dict[str, Any]:
        known = {name: value for name, value in vars(each).items() if value is not None}
        found = {"piece": each.move.piece, **known, "move": str(each.move)}
        if self.rollouts:
            found["rollout"] = self.rollouts.moves[each.move.piece].to_dict()
        return found

    def _in_endgame(self) -> bool:
        return bool(in_endgame(self.position.rules, to_states([self.position]))[0])

    def _title(self) -> str:
        lines = [roll_title(self.position, self.die)]
        if self.judge and self.chances:
            lines += [
                judged_by(self.judge, self.exact_endgame, 0 if self._in_endgame() else None),
                f"The mover's chance before the roll: {self.chances[self.position.player]:.2%}",
            ]
        if self.best is None:
            passed = Turn(self.position, self.die, None, self.position.play(self.die, None))
            lines.append(f"{describe(passed)}.")
        elif self.judge != self.agent:
            lines.append(f"{self.agent} moves {in_words(self.moves[0].move)}.")
        return "\n".join(lines)

    def _tables(self) -> list[TextTable]:
        moves = self.moves
        columns = {
            "Move": [in_words(each.move) for each in moves],
            "Mistake": [each.kind or "" for each in moves],
            "Policy": [_percent(each.move_chance) for each in moves],
            "Chance": [_percent(each.chance) for each in moves],
            "Lost": [_percent(each.loss or None) for each in moves],
            "": ["played" if each.move.piece == self.played else "" for each in moves],
        }
        filled = {heading: cells for heading, cells in columns.items() if any(cells)}
        rows = list(zip(*filled.values(), strict=True))
        text_columns = 2 if "Mistake" in filled else 1
        ranked = [TextTable(list(filled), rows, text_columns)] if moves else []
        return ranked + (self.rollouts._tables() if self.rollouts else [])

    def _notes(self) -> list[str]:
        return self.rollouts._notes() if self.rollouts else []


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.2%}"


def analyse_position(
    position: Position | str,
    die: int,
    agent: AgentLike = "champion",
    *,
    played: int | None = None,
    rules: RulesLike = None,
    players: int | None = None,
    use_table: bool = True,
    rollouts: int | None = None,
    rollout_agent: AgentLike | None = None,
    seed: int | None = None,
    **keywords: Unpack[JudgeKeywords],
) -> PositionAnalysis:
    """Rank the legal moves of one roll, as `ludo analyse --position` does.

    The arguments that are not listed here are those of `evaluate`.

    Args:
        position: A `Position`, or its text.
        agent: A judge gives each move's win chance. A trained policy gives its `move_chances`,
            which are set beside the champion's verdicts. Any other agent just gives its move.
        played: A piece to mark as the one that was moved.
        rules: For a position in text. Unless they give a size, the text tells it.
        players: For a position in text.
        use_table: As for `analyse`.
        rollouts: Also play each move out this many times.
        rollout_agent: Who plays those games. By default `agent`, without search if it is a judge.
        **keywords: `workers`, `allow_pickle`, `trust_code` and `progress`.

    Returns:
        A `PositionAnalysis`, with the agent's favourite move first.

    Examples:
        >>> found = analyse_position("red:30,2,-1 yellow:7,56,-1 to_move:red", 3, "champion:0")
        >>> found.best, found.moves[1].kind
        (0, 'missed capture')
    """
    position = _checked_position(position, rules, players)
    if played is not None:
        position.play(die, played)  # Refuses a piece that cannot move.
    if rollout_agent is not None and rollouts is None:
        raise LudoError("a rollout agent needs a number of rollouts to play")
    options = MatchOptions.of(keywords, JudgeKeywords)
    asked = as_agent(agent, options, seed)
    refuse_agent_with_memory(asked)

    judge = None
    moves = [MoveAnalysis(move) for move in position.moves(die)]
    if can_judge(asked) or is_policy(asked):
        judging = asked if can_judge(asked) else as_agent("champion", options)
        judge = judge_of(judging, position.rules, table_if_cached=use_table)
        moves = _judged(judge, position, die)
    if moves and not can_judge(asked):
        moves = _ranked_by(asked, position, die, moves)

    played_out = None
    if rollouts is not None and moves:
        if rollout_agent is None:
            rollout_agent = (
                _without_search(judge, position) if judge and can_judge(asked) else agent
            )
        played_out = roll_out(position, die, rollout_agent, rollouts, seed, options)
    return PositionAnalysis(
        position=position,
        die=int(die),
        played=None if played is None else int(played),
        agent=asked.name,
        judge=judge.name if judge else None,
        best=moves[0].move.piece if moves else None,
        moves=moves,
        chances=judge.as_agent().win_chances(position) if judge else None,
        exact_endgame=judge is not None and judge.uses_table,
        rollouts=played_out,
    )


def _judged(judge: Judge, position: Position, die: int) -> list[MoveAnalysis]:
    values = judge.as_agent().move_values(position, die)
    moves = sorted(position.moves(die), key=lambda move: -values[move.piece])
    if not moves:
        return []
    best = moves[0].piece
    (kinds,) = classify(PositionBatch.of([position]), np.array([die]), np.array([best]))

    def judged(move: Move) -> MoveAnalysis:
        loss = values[best] - values[move.piece]
        kind = KINDS[kinds[move.piece]].name if loss >= SMALLEST_LOSS else None
        return MoveAnalysis(move, values[move.piece], loss, kind)

    return list(map(judged, moves))


def _ranked_by(
    agent: BatchAgent, position: Position, die: int, moves: list[MoveAnalysis]
) -> list[MoveAnalysis]:
    """The agent's own move first, and then the others by its probabilities, if it has them."""
    chosen = agent.choose(position, die)
    probabilities = move_chances_of(agent, position, die) or {}
    moves = [replace(each, move_chance=probabilities.get(each.move.piece)) for each in moves]
    return sorted(moves, key=lambda each: (each.move.piece != chosen, -(each.move_chance or 0)))


def _without_search(judge: Judge, position: Position) -> BatchAgent:
    agent = judge.as_agent().with_depth(0)
    is_exact = judge.is_exact(to_states([position]))[0]
    agent.name = "perfect" if is_exact else f"{judge.name} without search"
    return agent


def _rules_by_size(text: str) -> Rules:
    """`classic`, with as many players and pieces as a position's text shows."""
    pattern = rf"\b(?:{'|'.join(COLOURS)})\s*:([^a-z]*)"
    piece_lists = re.findall(pattern, text[:MAX_TEXT_LENGTH], re.IGNORECASE)
    pieces = piece_lists[0].count(",") + 1 if piece_lists else 4
    # With counts that no rules allow, `Position.parse` says what is wrong with the text.
    players = min(max(len(piece_lists), 2), 4)
    return Rules.preset("classic", players=players, pieces=min(max(pieces, 2), 4))


def _checked_position(given: object, rules: RulesLike, players: int | None) -> Position:
    if isinstance(given, str):
        given = Position.parse(given, sized_rules(rules, _rules_by_size(given), players=players))
    elif not isinstance(given, Position):
        raise LudoError(f"expected a Position or its text, not {brief(given)}")
    elif rules is not None or players is not None:
        raise LudoError("rules and players are for a position in text: a Position has its own")
    if given.winner is not None:
        raise LudoError(f"the game is over in '{given}'")
    return given
