"""The win chances through a game as a picture."""

import warnings
from pathlib import Path

import numpy as np

from ludo_agents.analysis.games import Analysis
from ludo_env.errors import LudoError, require
from ludo_env.files.storage import check_writable, replacing
from ludo_env.game import Game
from ludo_env.render.artwork import PAINTS
from ludo_env.render.commentary import colours_of

_SUFFIXES = (".png", ".svg", ".pdf")
_BLUNDER_MARK = {"linestyle": "", "marker": "v", "markersize": 8, "color": "black", "zorder": 3}
_LONGEST_NAME = 24


def check_plot(path: Path) -> None:
    """Fail now, before the analysis, if the plot could not be made afterwards."""
    if path.suffix.lower() not in _SUFFIXES:
        raise LudoError(f"cannot plot to {path}: its name must end in {', '.join(_SUFFIXES)}")
    require("matplotlib", "plot")
    check_writable(path)


def plot_chances(game: Game, analysis: Analysis, path: Path, exact_from: int | None = None) -> None:
    """One line per player, with blunders marked. Rolls after `exact_from` are shaded as exact."""
    figures, ticker = (require(f"matplotlib.{module}", "plot") for module in ("figure", "ticker"))
    figure = figures.Figure(figsize=(9, 4.2), layout="constrained")
    axes, chances = figure.subplots(), np.array(analysis.chances)
    rolls = max(len(game.turns), 1)
    axes.axhline(1 / game.rules.players, color="0.75", linewidth=0.8)
    for player, totals in enumerate(analysis.players):
        colours, name = colours_of(game.start, player), totals.name
        name = name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"
        paint = PAINTS[colours[0]].main
        axes.plot(
            chances[:, player],
            color=paint,
            dashes=(4, 1) if colours[0] == "green" else (),  # Not everyone can tell it from red.
            linewidth=1.8,
            label=f"{' and '.join(colours).capitalize()}: {name}",
        )
        after = [d.turn + 1 for d in analysis.decisions if d.blunder and d.player == player]
        axes.plot(after, chances[after, player], markerfacecolor=paint, **_BLUNDER_MARK)
    if any(totals.blunders for totals in analysis.players):
        axes.plot([], [], markerfacecolor="white", label="Blunder", **_BLUNDER_MARK)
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
    with replacing(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in another script.
        figure.savefig(scratch, dpi=130)
