"""The win chances through a game as a picture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ludo_agents.analysis.decisions import Decision
from ludo_agents.display.showing import new_figure, shortened
from ludo_env.errors import require
from ludo_env.game import Game
from ludo_env.render.artwork import PAINTS
from ludo_env.render.commentary import colours_of
from ludo_env.rules import teams_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BLUNDER_MARK: dict[str, Any] = {"ls": "", "marker": "v", "ms": 8, "color": "black", "zorder": 3}
_LONGEST_NAME = 24


def plot_chances(
    game: Game, chances: np.ndarray, decisions: Sequence[Decision], exact_from: int | None
) -> "Figure":
    """One line per side, with blunders marked. Rolls after `exact_from` are shaded as exact."""
    figure: Figure = new_figure(figsize=(9, 4.2), layout="constrained")
    axes, ticker = figure.subplots(), require("matplotlib.ticker", "plot")
    rolls = max(len(chances) - 1, 1)
    axes.axhline(game.rules.par, color="0.75", linewidth=0.8)
    teams = teams_of(game.rules)
    for player in sorted(set(teams)):
        side = [each for each, team in enumerate(teams) if team == player]
        colours = [colour for each in side for colour in colours_of(game.start, each)]
        name = " and ".join(shortened(game.players[each], _LONGEST_NAME) for each in side)
        paint = PAINTS[colours[0]].main
        axes.plot(
            chances[:, player],
            color=paint,
            dashes=(4, 1) if colours[0] == "green" else (),  # Not everyone can tell it from red.
            linewidth=1.8,
            label=f"{' and '.join(colours).capitalize()}: {name}",
        )
        after = [d.turn + 1 for d in decisions if d.blunder and d.player in side]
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
