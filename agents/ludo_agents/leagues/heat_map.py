"""A league's head-to-head win rates as a picture."""

import warnings
from pathlib import Path

import numpy as np

from ludo_agents.leagues.standings import Standings
from ludo_env.errors import require
from ludo_env.files.storage import replacing

_LONGEST_LABEL = 28


def draw_heat_map(standings: Standings, path: Path) -> None:
    figures, colours, ticker = (
        require(f"matplotlib.{module}", "plot") for module in ("figure", "colors", "ticker")
    )
    ranking, players = standings.ratings.ranking(), standings.rules.players
    count, par = len(ranking), 1 / players
    side = 2.6 + 0.62 * max(count, 4)
    figure = figures.Figure(figsize=(side + 1.2, side), layout="compressed")
    axes = figure.subplots()
    scale = colours.TwoSlopeNorm(vmin=0, vcenter=par, vmax=1)
    rates = np.full((count, count), np.nan)
    for row, column in np.argwhere(~np.eye(count, dtype=bool)):
        result = standings.head_to_head(ranking[row], ranking[column])
        rates[row, column] = result.win_rate
        mark = "≈" if result.ci95[0] <= par <= result.ci95[1] else ""
        ink = "white" if abs(scale(result.win_rate) - 0.5) > 0.3 else "black"
        text = f"{mark}{result.win_rate:.1%}"
        axes.text(column, row, text, ha="center", va="center", color=ink, size=9)
    image = axes.imshow(rates, cmap="RdBu", norm=scale)
    labels = [_shortened(standings.names[agent]) for agent in ranking]
    slanted = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(count), labels, parse_math=False, **slanted)
    axes.set_yticks(range(count), labels, parse_math=False)
    axes.set(facecolor="0.88", ylabel="Agent", xlabel="Opponent, in every other seat")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title(
        f"Win rate with {players} players, {result.games:,} games a match\n"
        f"≈ marks a 95% interval that holds par, {par:.1%}",
        size=10,
    )
    ticks = [0, par / 2, par, (1 + par) / 2, 1]
    figure.colorbar(image, ticks=ticks, format=ticker.PercentFormatter(1.0)).outline.set_linewidth(
        0
    )
    with replacing(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in another script.
        figure.savefig(scratch, dpi=130, bbox_inches="tight")


def _shortened(name: str) -> str:
    """Paths differ at their ends, so that is what is kept."""
    return name if len(name) <= _LONGEST_LABEL else f"…{name[1 - _LONGEST_LABEL :]}"
