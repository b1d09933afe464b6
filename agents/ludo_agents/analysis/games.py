"""`analyse`: what each move of a game cost, and what each roll gave."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ludo_agents.analysis.decisions import (
    BLUNDER,
    ROLL,
    Decision,
    Judge,
    Verdicts,
    as_agent,
    can_judge,
    in_words,
    is_policy,
    judge_of,
    judged_by,
    refuse_agent_with_memory,
    with_probabilities,
)
from ludo_agents.analysis.pictures import annotated_frames, plot_chances
from ludo_agents.arena.entrants import AgentLike
from ludo_agents.arena.options import MatchOptions
from ludo_agents.reporting import Shown, TextTable, progress_bar, rules_line, save_figure
from ludo_agents.solver.table import in_endgame
from ludo_env.agent import BatchAgent
from ludo_env.core.state import NO_PIECE
from ludo_env.errors import LudoError, brief
from ludo_env.files.storage import PathLike
from ludo_env.game import Game
from ludo_env.position import to_states
from ludo_env.render.commentary import colours_of, headline
from ludo_env.render.scene import SMOOTH, Frame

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
        """There is no interval, since nothing was sampled."""
        return None

    def to_dict(self) -> dict[str, Any]:
        """Return what `ludo analyse --json` prints."""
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
        """Return a matplotlib figure of the win chances, and save it if a path is given."""
        figure = plot_chances(self.game, np.array(self.chances), self.decisions, self.exact_from)
        return save_figure(figure, path)

    def save_animation(self, path: PathLike, speed: float = 1.0, *, progress: bool = False) -> None:
        """Write the game as an annotated `.gif` or `.mp4`, as `ludo watch --annotate` does.

        A chart under the board follows each side's chance to win. At each decision the film shows
        the policy's probability for each piece, if there is a policy. It stops at each blunder,
        and marks the best move. A `.png` shows the end.
        """
        from ludo_env.render.animation import save_animation  # Pillow is slow to import.

        with progress_bar("Drawing", progress) as report:
            save_animation(self.game, path, speed, report, self._frames)

    def _frames(self, between: int = SMOOTH) -> Iterator[Frame]:
        if len(self.game.turns) != len(self.luck):
            raise LudoError("the game has gone on since it was analysed: analyse it again")
        return annotated_frames(self.game, np.array(self.chances), self.decisions, between)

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
            own_luck=sum(
                (luck[player] for turn, luck in rolls if turn.before.player == player), 0.0
            ),
        )

    def _title(self) -> str:
        game = self.game
        ending = "unfinished"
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
        has_policy = any(decision.move_chances for decision in self.decisions)
        moves = [row for decision in self.decisions for row in _rows(decision, has_policy)]
        policy = ["Policy"] if has_policy else []
        move_headings = ("Roll", "Colour", "Die", "Move", "Mistake", *policy, "Chance", "Lost", "")
        total_headings = ("Player", "Colour", "Decisions", "Blunders", "Error", "Luck", "Own rolls")
        return [TextTable(move_headings, moves, 5), TextTable(total_headings, totals, 2)]

    def _notes(self) -> list[str]:
        return [
            f"Under each mistake is the best move. A blunder loses {BLUNDER:.0%} or more.",
            "Luck is what all the dice did to a player's chance; own rolls are a part of it.",
        ]


def _rows(decision: Decision, has_policy: bool) -> Iterator[tuple[str, ...]]:
    def chances(piece: int) -> list[str]:
        probability = f"{decision.move_chances[piece]:.1%}" if decision.move_chances else ""
        value = f"{decision.values[piece]:.1%}"
        return [probability, value] if has_policy else [value]

    played = decision.moves[decision.played]
    roll = str(decision.turn + 1), decision.colour, str(decision.die)
    lost = f"{decision.loss:.2%}" if decision.kind else ""
    blunder = "blunder" if decision.blunder else ""
    yield *roll, in_words(played), decision.kind or "", *chances(played.piece), lost, blunder
    if decision.kind:
        best = decision.moves[decision.best]
        yield "", "", "", f"best: {in_words(best)}", "", *chances(best.piece), "", ""


def analyse(
    game: Game | PathLike,
    agent: AgentLike | list[AgentLike] = "champion",
    *,
    use_table: bool = True,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> GameAnalysis:
    """Judge every move and roll of a game, finished or not, as `ludo analyse` does.

    Args:
        game: A `Game`, or the path of a saved one.
        agent: The judge: the champion, another value network, or an agent from `from_value`. Or a
            trained policy, whose `move_chances` are then set beside the champion's verdicts.
            Or a list of the agents that played, by seat: the champion judges, and each policy's
            probabilities are shown at its own decisions.
        use_table: Judge a two-player endgame by the exact table, if `solve` has cached it.
        allow_pickle: As for `load`.
        trust_code: As for `load`.
        progress: Show progress on standard error.

    Returns:
        A `GameAnalysis`, which prints as a table and can be plotted or saved as a film.

    Examples:
        >>> import ludo_agents
        >>> found = analyse(ludo_agents.play(["champion", "random"], seed=1), "champion:0")
        >>> found.players[0].error < found.players[1].error
        True
    """
    if isinstance(game, str | os.PathLike):
        game = Game.load(game)
    if not isinstance(game, Game):
        raise LudoError(f"expected a Game or the path of a saved one, not {brief(game)}")
    options = MatchOptions(allow_pickle=allow_pickle, trust_code=trust_code, progress=progress)
    judging, seated = _judge_and_policies(agent, game.rules.players, options)
    judge = judge_of(judging, game.rules, table_if_cached=use_table)
    rolls = _rolls_of(game)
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
    decisions = [with_probabilities(each, seated[each.player]) for each in decisions]
    chances = judge.chances(positions).tolist()
    return GameAnalysis(game, judge.name, judge.uses_table, chances, luck, decisions)


def _judge_and_policies(
    given: AgentLike | list[AgentLike], players: int, options: MatchOptions
) -> tuple[BatchAgent, list[BatchAgent]]:
    """The agent that judges, and for each seat the one to ask for its probabilities."""
    if isinstance(given, list | tuple):
        if len(given) != players:
            raise LudoError(f"the game has {players} players, but {len(given)} agents were given")
        return as_agent("champion", options), [as_agent(each, options) for each in given]
    agent = as_agent(given, options)
    if is_policy(agent) and not can_judge(agent):
        refuse_agent_with_memory(agent)
        return as_agent("champion", options), [agent] * players
    return agent, [agent] * players


def _rolls_of(game: Game) -> np.ndarray:
    turns = game.turns
    rolls = np.zeros(len(turns), ROLL)
    rolls["state"] = to_states(turn.before for turn in turns)
    rolls["turn"] = range(len(turns))
    rolls["die"] = [turn.die for turn in turns]
    rolls["piece"] = [NO_PIECE if turn.piece is None else turn.piece for turn in turns]
    return rolls


def _luck(judge: Judge, rolls: np.ndarray) -> np.ndarray:
    """The chances after each roll's best move, minus their mean over the six faces."""
    by_face = judge.chances_by_face(rolls["state"])
    return by_face[np.arange(len(rolls)), rolls["die"] - 1] - by_face.mean(axis=1)
