"""A league's head-to-head win rates as a picture."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ludo_agents.arena.intervals import Interval
from ludo_agents.display.showing import new_figure, shortened
from ludo_env.errors import require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_LABEL = 28
_MOST_WITH_DECIMALS = 12


def heat_map(
    names: Sequence[str],
    results: Mapping[tuple[str, str], tuple[float, Interval]],
    par: float,
    mixed: bool,
    title: str,
) -> "Figure":
    colours, ticker = (require(f"matplotlib.{module}", "plot") for module in ("colors", "ticker"))
    count, is_small = len(names), len(names) <= _MOST_WITH_DECIMALS
    side = 2.6 + (0.62 if is_small else 0.36) * max(count, 4)
    figure = new_figure(figsize=(side + 1.2, side), layout="compressed")
    axes = figure.subplots()
    scale = colours.TwoSlopeNorm(vmin=0, vcenter=par, vmax=1)
    rates = np.full((count, count), np.nan)
    for (agent, opponent), (rate, (low, high)) in results.items():
        row, column = names.index(agent), names.index(opponent)
        rates[row, column] = rate
        text = "≈" if low <= par <= high else ""
        text += f"{rate:.1%}" if is_small else f"{100 * rate:.0f}"
        ink = "white" if abs(scale(rate) - 0.5) > 0.3 else "black"
        axes.text(
            column,
            row,
            text,
            ha="center",
            va="center",
            color=ink,
            size=9 if is_small else 8,
            in_layout=False,
        )
    image = axes.imshow(rates, cmap="RdBu", norm=scale)
    labels = [shortened(name, _LONGEST_LABEL) for name in names]
    axes.set_xticks(
        range(count), labels, parse_math=False, rotation=35, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(range(count), labels, parse_math=False)
    against = "in the games that one of the two won" if mixed else "in every rival seat"
    axes.set(facecolor="0.88", ylabel="Agent's win rate", xlabel=f"Opponent, {against}")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title(f"{title}\n≈ marks a 95% interval that holds par, {par:.1%}", size=10)
    ticks = [0, par / 2, par, (1 + par) / 2, 1]
    bar = figure.colorbar(image, ticks=ticks, format=ticker.PercentFormatter(1.0))
    bar.ax.spines[:].set_linewidth(0)
    return figure
