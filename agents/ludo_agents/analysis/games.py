"""`analyse`: what each move of a game cost and each roll gave, as a table, a plot or a film."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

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
from ludo_agents.arena.entrants import AgentLike, LoadKeywords, MatchOptions
from ludo_agents.reporting import (
    Shown,
    TextTable,
    new_figure,
    progress_bar,
    rules_line,
    save_figure,
    shortened,
)
from ludo_agents.solver.table import in_endgame
from ludo_env.agent import BatchAgent
from ludo_env.core.board import SIDE, Point
from ludo_env.core.state import NO_PIECE
from ludo_env.errors import LudoError, brief, require
from ludo_env.files.storage import PathLike
from ludo_env.game import Game
from ludo_env.position import to_states
from ludo_env.render import artwork, marks
from ludo_env.render.artwork import (
    DUSK,
    MIST,
    NIGHT,
    PAINTS,
    WHITE,
    Drawing,
    Label,
    Shape,
    Stamp,
    disc,
    line,
)
from ludo_env.render.commentary import colours_of, headline
from ludo_env.render.scene import (
    SMOOTH,
    Annotation,
    Frame,
    Moment,
    closing_frame,
    opening_frame,
    turn_frames,
)
from ludo_env.rules import teams_of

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
    **keywords: Unpack[LoadKeywords],
) -> GameAnalysis:
    """Judge every move and roll of a game, finished or not, as `ludo analyse` does.

    Args:
        game: A `Game`, or the path of a saved one.
        agent: The judge: the champion, another value network, or an agent from `from_value`. Or a
            trained policy, whose `move_chances` are then set beside the champion's verdicts.
            Or a list of the agents that played, by seat: the champion judges, and each policy's
            probabilities are shown at its own decisions.
        use_table: Judge a two-player endgame by the exact table, if `solve` has cached it.
        **keywords: `allow_pickle`, `trust_code` and `progress`, as for `evaluate`.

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
    options = MatchOptions.of(keywords, LoadKeywords)
    judging, seated = _judge_and_policies(agent, game.rules.players, options)
    judge = judge_of(judging, game.rules, table_if_cached=use_table)
    rolls = _rolls_of(game)
    positions = to_states([game.start, *(turn.after for turn in game.turns)])
    luck: list[list[float]] = []
    decisions: list[Decision] = []
    with progress_bar("Analysing", options.progress) as report:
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


# The plot and the film.

_BLUNDER_MARK: dict[str, Any] = {"ls": "", "marker": "v", "ms": 8, "color": "black", "zorder": 3}
_LONGEST_NAME = 24

# The film's chart, in squares of the board.
_PANEL_HEIGHT = 3.4
_LEGEND_Y = 17.3
_CHART_LEFT = 1.2
_CHART_RIGHT = SIDE - 0.2
_CHART_TOP = 17.95
_CHART_BOTTOM = 20.15

_CURTAIN = (
    artwork.Figure(
        (
            (0, _CHART_TOP - 0.2),
            (SIDE, _CHART_TOP - 0.2),
            (SIDE, _CHART_BOTTOM + 0.2),
            (0, _CHART_BOTTOM + 0.2),
        ),
        0,
        NIGHT,
    ),
)
_AXES: Drawing = (
    Label("Chance to win", (0.2, _LEGEND_Y), 0.46, MIST, "start", bold=False),
    Label("100%", (0.6, _CHART_TOP), 0.32, MIST, bold=False),
    Label("0%", (0.6, _CHART_BOTTOM), 0.32, MIST, bold=False),
    *(
        line([(_CHART_LEFT, y), (_CHART_RIGHT, y)], 0.04, DUSK)
        for y in (_CHART_TOP - 0.06, _CHART_BOTTOM + 0.06)
    ),
)

_POLICY_SECONDS = 1.2
_BLUNDER_SECONDS = 3.0


class _Side(NamedTuple):
    """A player or a team, which has one chance to win."""

    players: list[int]
    colours: list[str]


def _sides(game: Game) -> list[_Side]:
    teams = teams_of(game.rules)
    sides = []
    for team in sorted(set(teams)):
        players = [player for player, own in enumerate(teams) if own == team]
        colours = [colour for player in players for colour in colours_of(game.start, player)]
        sides.append(_Side(players, colours))
    return sides


def _rolls_after_blunders(side: _Side, decisions: Sequence[Decision]) -> list[int]:
    return [each.turn + 1 for each in decisions if each.blunder and each.player in side.players]


def plot_chances(
    game: Game, chances: np.ndarray, decisions: Sequence[Decision], exact_from: int | None
) -> "Figure":
    """One line per side, with blunders marked. Rolls after `exact_from` are shaded as exact."""
    figure: Figure = new_figure(figsize=(9, 4.2), layout="constrained")
    axes = figure.subplots()
    ticker = require("matplotlib.ticker", "plot")
    rolls = max(len(chances) - 1, 1)
    axes.axhline(game.rules.par, color="0.75", linewidth=0.8)
    for side in _sides(game):
        player, colours = side.players[0], side.colours
        name = " and ".join(shortened(game.players[each], _LONGEST_NAME) for each in side.players)
        paint = PAINTS[colours[0]].main
        axes.plot(
            chances[:, player],
            color=paint,
            dashes=(4, 1) if colours[0] == "green" else (),  # Not everyone can tell it from red.
            linewidth=1.8,
            label=f"{' and '.join(colours).capitalize()}: {name}",
        )
        after = _rolls_after_blunders(side, decisions)
        axes.plot(after, chances[after, player], markerfacecolor=paint, **_BLUNDER_MARK)
    if any(decision.blunder for decision in decisions):
        axes.plot([], [], markerfacecolor="white", label="Blunder", **_BLUNDER_MARK)
    if forfeit := game.forfeit:
        end = len(chances) - 1, chances[-1, forfeit.player]
        axes.plot(*end, "X", color="black", markersize=10, clip_on=False, label="Forfeit")
    if exact_from is not None:
        axes.axvspan(exact_from, rolls, color="0.95", zorder=0, label="Exact")
    axes.set(xlim=(0, rolls), ylim=(-0.01, 1.01), xlabel="Rolls played", ylabel="Chance to win")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1.0))
    axes.spines[["top", "right"]].set_visible(False)
    entries = len(axes.get_legend_handles_labels()[1])
    columns = entries if entries <= 4 else 3
    legend = figure.legend(loc="outside upper center", ncols=columns, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def annotated_frames(
    game: Game, chances: np.ndarray, decisions: Sequence[Decision], between: int
) -> Iterator[Frame]:
    """The frames of `game_frames` with a chart below, and a pause before some decisions."""
    chart = _Chart(game, chances, decisions)
    decision_at = {decision.turn: decision for decision in decisions}
    yield chart.below(opening_frame(game), 0)
    for rolls, turn in enumerate(game.turns):
        if rolls in decision_at:
            for pause in _pauses(decision_at[rolls], game.players):
                yield chart.below(pause, rolls)
        *moving, outcome = turn_frames(turn, game.players, between)
        for frame in moving:
            yield chart.below(frame, rolls)
        yield chart.below(outcome, rolls + 1)
    yield chart.below(closing_frame(game), len(game.turns))


def _pauses(decision: Decision, names: Sequence[str]) -> Iterator[Frame]:
    """A frame with the policy's probabilities, if it has them, and one for a blunder."""
    position, played, best = decision.position, decision.played, decision.best

    def pause(annotation: Annotation, seconds: float) -> Frame:
        return Frame(Moment(position, decision.die, names=names, annotation=annotation), seconds)

    if decision.move_chances:
        spots = marks.spots_in(position)
        texts = {piece: f"{piece + 1}: {p:.0%}" for piece, p in decision.move_chances.items()}
        targets = {piece: spots[decision.colour, piece][:2] for piece in texts}
        tags = marks.tags_beside(position, targets, texts, {played: marks.PLAYED})
        sentence = f"The policy's probability for each piece. Piece {played + 1} moves"
        stamps = tuple(Stamp(tag.drawing) for tag in tags)
        yield pause(Annotation(over=stamps, sentence=sentence), _POLICY_SECONDS)
    if decision.blunder:
        notes = {piece: f"wins {decision.values[piece]:.1%}" for piece in (played, best)}
        under, over = marks.decision(position, decision.die, played, best, notes)
        points = f"{100 * decision.loss:.1f} points"
        sentence = f"Blunder: {decision.kind}. Piece {best + 1} is better by {points}"
        yield pause(Annotation(under, (Stamp(over),), sentence), _BLUNDER_SECONDS)


class _Chart:
    """Each side's chance to win, as a line that grows with the game.

    The whole lines are drawn once. In each frame, a curtain hides the rolls still to come.
    """

    def __init__(self, game: Game, chances: np.ndarray, decisions: Sequence[Decision]) -> None:
        self._chances = chances
        self._sides = _sides(game)
        par = self._y(game.rules.par)
        lines: list[Shape] = [line([(_CHART_LEFT, par), (_CHART_RIGHT, par)], 0.04, DUSK)]
        for side in self._sides:
            points = [self._point(side, rolls) for rolls in range(len(chances))]
            lines.append(line(points, 0.07, PAINTS[side.colours[0]].main))
            for rolls in _rolls_after_blunders(side, decisions):
                lines.append(disc(points[rolls], 0.09, WHITE))
        self._lines: Drawing = tuple(lines)

    def _x(self, rolls: int) -> float:
        return _CHART_LEFT + (_CHART_RIGHT - _CHART_LEFT) * rolls / max(len(self._chances) - 1, 1)

    def _y(self, chance: float) -> float:
        return _CHART_BOTTOM + (_CHART_TOP - _CHART_BOTTOM) * float(chance)

    def _point(self, side: _Side, rolls: int) -> Point:
        return self._x(rolls), self._y(self._chances[rolls, side.players[0]])

    def below(self, frame: Frame, rolls: int) -> Frame:
        """The frame with the chart as it stands after this many rolls."""
        stamps = [Stamp(self._lines), Stamp(_CURTAIN, self._x(rolls)), Stamp(_AXES)]
        for index, side in enumerate(self._sides):
            emblem = artwork.piece(side.colours[0])
            stamps.append(Stamp(emblem, *self._point(side, rolls), 0.4))
            percent = f"{self._chances[rolls, side.players[0]]:.0%}"
            x = 5 + 2.6 * index
            stamps.append(Stamp(emblem, x, _LEGEND_Y, 0.7))
            stamps.append(
                Stamp((Label(percent, (0, 0), 0.52, WHITE, "start"),), x + 0.5, _LEGEND_Y)
            )
        own = frame.moment.annotation
        annotation = own._replace(over=(*stamps, *own.over), panel_height=_PANEL_HEIGHT)
        return Frame(replace(frame.moment, annotation=annotation), frame.seconds)
