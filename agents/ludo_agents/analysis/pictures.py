"""An analysed game in pictures: a plot of the win chances, and an annotated film."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ludo_agents.analysis.decisions import Decision
from ludo_agents.reporting import new_figure, shortened
from ludo_env.core.board import SIDE, Point
from ludo_env.errors import require
from ludo_env.game import Game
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
from ludo_env.render.commentary import colours_of
from ludo_env.render.scene import (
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
