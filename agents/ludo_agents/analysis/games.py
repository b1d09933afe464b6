"""`analyse`: what each move of a game cost, and what each roll gave."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ludo_agents.analysis.decisions import BLUNDER, ROLL, Decision, Verdicts, in_words, with_policy
from ludo_agents.analysis.judges import Judge, can_judge, is_policy, judge_of, judged_by, loaded
from ludo_agents.analysis.plot import plot_chances
from ludo_agents.arena.entrants import AgentLike
from ludo_agents.display.showing import Shown, TextTable, progress_bar, rules_line, save_figure
from ludo_agents.search.evaluator import FACES, every_roll
from ludo_agents.solver.solution import in_endgame
from ludo_env.compiled.batch_kernels import list_moves
from ludo_env.core.state import NO_PIECE
from ludo_env.errors import LudoError, brief
from ludo_env.files.storage import PathLike
from ludo_env.game import Game
from ludo_env.position import to_states
from ludo_env.render.commentary import colours_of, headline
from ludo_env.rules import pack

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1

_ROLLS_PER_BATCH = 64


@dataclass(frozen=True)
class PlayerTotals:
    """One player's part in a game.

    Attributes:
        error: The win chance that its moves gave away, and its forfeit if it made one.
        luck: What all the dice did to its chance. The sides' luck adds up to zero.
        own_luck: The part of that which came from its own rolls.
    """

    name: str
    decisions: int
    blunders: int
    error: float
    luck: float
    own_luck: float


@dataclass(frozen=True, repr=False)
class GameAnalysis(Shown):
    """What `analyse` found.

    Attributes:
        agent: The judge's name.
        exact_endgame: Whether the judge used the exact table.
        chances: Each player's chance at the start, and then after each roll.
        luck: What each roll did to each player's chance.
        decisions: Each roll whose moves differed.
    """

    game: Game
    agent: str
    exact_endgame: bool
    chances: Sequence[Sequence[float]]
    luck: Sequence[Sequence[float]]
    decisions: Sequence[Decision]

    @property
    def players(self) -> list[PlayerTotals]:
        """Each player's totals."""
        return [self._totals(player) for player in range(self.game.rules.players)]

    @property
    def exact_from(self) -> int | None:
        """How many rolls were played before the exact table became the judge, if it did."""
        return self._rolls_before_endgame() if self.exact_endgame else None

    @property
    def ci95(self) -> None:
        """There is none, since nothing was sampled."""
        return None

    def to_dict(self) -> dict[str, Any]:
        """What `ludo analyse --json` prints."""
        forfeit = self.game.forfeit
        return {
            "version": FORMAT_VERSION,
            "agent": self.agent,
            "rules": self.game.rules.to_dict(),
            "exact_endgame": self.exact_endgame,
            "exact_from": self.exact_from,
            "forfeit": forfeit and dataclasses.asdict(forfeit),
            "chances": self.chances,
            "luck": self.luck,
            "decisions": [decision.to_dict() for decision in self.decisions],
            "players": [dataclasses.asdict(totals) for totals in self.players],
        }

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The chances through the game as a matplotlib figure, saved too if a path is given."""
        figure = plot_chances(self.game, np.array(self.chances), self.decisions, self.exact_from)
        return save_figure(figure, path)

    def _rolls_before_endgame(self) -> int | None:
        solved = in_endgame(self.game.rules, to_states(turn.before for turn in self.game.turns))
        return int(solved.argmax()) if solved.any() else None

    def _totals(self, player: int) -> PlayerTotals:
        own = [decision for decision in self.decisions if decision.player == player]
        rolls = list(zip(self.game.turns, self.luck, strict=False))  # The game may have gone on.
        forfeit = self.game.forfeit
        forfeited = self.chances[-1][player] if forfeit and forfeit.player == player else 0.0
        return PlayerTotals(
            name=self.game.players[player],
            decisions=len(own),
            blunders=sum(decision.blunder for decision in own),
            error=sum((decision.loss for decision in own), forfeited),
            luck=sum((luck[player] for _, luck in rolls), 0.0),
            own_luck=sum((luck[player] for at, luck in rolls if at.before.player == player), 0.0),
        )

    def _title(self) -> str:
        game, ending = self.game, "unfinished"
        if forfeit := game.forfeit:
            chance = self.chances[-1][forfeit.player]
            ending = f"{forfeit.colour} forfeits a {chance:.1%} chance: {forfeit.reason}"
        elif game.is_over:
            ending = headline(game.position).lower()
        judge = judged_by(self.agent, self.exact_endgame, self._rolls_before_endgame())
        return f"{len(self.luck):,} rolls, {ending}\n{rules_line(game.rules)}\n{judge}"

    def _tables(self) -> list[TextTable]:
        totals = [
            (
                each.name,
                " and ".join(colours_of(self.game.start, player)),
                str(each.decisions),
                str(each.blunders),
                f"{each.error:.1%}",
                f"{each.luck:+.1%}",
                f"{each.own_luck:+.1%}",
            )
            for player, each in enumerate(self.players)
        ]
        moves = [row for decision in self.decisions for row in _rows(decision)]
        policy = ["Policy"] if any(decision.move_chances for decision in self.decisions) else []
        return [
            TextTable(
                ("Roll", "Colour", "Die", "Move", "Mistake", *policy, "Chance", "Lost", ""),
                moves,
                5,
            ),
            TextTable(
                ("Player", "Colour", "Decisions", "Blunders", "Error", "Luck", "Own rolls"),
                totals,
                2,
            ),
        ]

    def _notes(self) -> list[str]:
        return [
            f"Under each mistake is the best move. A blunder loses {BLUNDER:.0%} or more.",
            "Luck is what all the dice did to a player's chance; own rolls are a part of it.",
        ]


def _rows(decision: Decision) -> Iterator[tuple[str, ...]]:
    def figures(piece: int) -> list[str]:
        policy = [f"{decision.move_chances[piece]:.1%}"] if decision.move_chances else []
        return [*policy, f"{decision.values[piece]:.1%}"]

    moves, played, best = decision.moves, decision.played, decision.best
    roll = str(decision.turn + 1), decision.colour, str(decision.die)
    cost = f"{decision.loss:.2%}" if decision.kind else "", "blunder" if decision.blunder else ""
    yield *roll, in_words(moves[played]), decision.kind or "", *figures(played), *cost
    if decision.kind:
        yield "", "", "", f"best: {in_words(moves[best])}", "", *figures(best), "", ""


def analyse(
    game: Game | PathLike,
    agent: AgentLike = "champion",
    *,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> GameAnalysis:
    """Judge every move and roll of a game, finished or not, as `ludo analyse` does.

    Args:
        game: A `Game`, or the path of a saved one.
        agent: The judge: the champion, another value network, or an agent from `from_value`. Or a
            trained policy, whose `move_chances` are then set beside the champion's verdicts.
        allow_pickle: As for `load`.
        trust_code: As for `load`.
        progress: Show progress on standard error.

    Example:
        >>> import ludo_agents
        >>> found = analyse(ludo_agents.play(["champion", "random"], seed=1), "champion:0")
        >>> found.players[0].error < found.players[1].error
        True
    """
    if isinstance(game, str | os.PathLike):
        game = Game.load(game)
    if not isinstance(game, Game):
        raise LudoError(f"expected a Game or the path of a saved one, not {brief(game)}")
    given = loaded(agent, allow_pickle=allow_pickle, trust_code=trust_code)
    judging = loaded("champion") if is_policy(given) and not can_judge(given) else given
    judge, rolls = judge_of(judging, game.rules, table_if_cached=True), _rolls_of(game)
    positions = to_states([game.start, *(turn.after for turn in game.turns)])
    luck: list[list[float]] = []
    decisions: list[Decision] = []
    with progress_bar("Analysing", progress) as report:
        for first in range(0, len(rolls), _ROLLS_PER_BATCH):
            batch = rolls[first : first + _ROLLS_PER_BATCH]
            luck += _luck(judge, batch).tolist()
            verdicts = Verdicts(judge, batch)
            decisions += map(verdicts.decision, range(len(verdicts)))
            report(len(luck) / len(rolls))
    decisions = [with_policy(each, given) for each in decisions]
    chances = judge.chances(positions).tolist()
    return GameAnalysis(game, judge.name, judge.uses_table, chances, luck, decisions)


def _rolls_of(game: Game) -> np.ndarray:
    turns = game.turns
    rolls = np.zeros(len(turns), ROLL)
    rolls["state"], rolls["turn"] = to_states(turn.before for turn in turns), range(len(turns))
    rolls["die"] = [turn.die for turn in turns]
    rolls["piece"] = [NO_PIECE if turn.piece is None else turn.piece for turn in turns]
    return rolls


def _luck(judge: Judge, rolls: np.ndarray) -> np.ndarray:
    """The chances after each roll's best move, less the mean of that over the six faces."""
    moves, after = list_moves(pack(judge.rules), *every_roll(rolls["state"]))
    chances = judge.chances(after)
    best_first = np.lexsort((-chances[np.arange(len(moves)), moves["player"]], moves["roll"]))
    best = best_first[np.unique(moves["roll"], return_index=True)[1]]
    by_face = chances[best].reshape(len(rolls), FACES, -1)
    return by_face[np.arange(len(rolls)), rolls["die"] - 1] - by_face.mean(axis=1)
