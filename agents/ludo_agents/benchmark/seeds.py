"""Statistics across training seeds: two runs of one learner differ by more than their dice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ludo_agents.arena.intervals import Z95, Interval, mean_interval, student_t
from ludo_agents.reporting import LearningCurve, Shown, TextTable, percent_range
from ludo_env.errors import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Curve = Sequence[tuple[float, float]]
"""One run's win rate after each of some amounts of training, in order."""


@dataclass(frozen=True)
class Seeds:
    """One learner's results, with an entry for each training seed."""

    name: str
    win_rates: tuple[float, ...]
    curves: tuple[Curve, ...] = ()

    @property
    def win_rate(self) -> float:
        """The mean over the seeds."""
        return float(np.mean(self.win_rates))

    @property
    def ci95(self) -> Interval | None:
        """Student's interval for that mean. One seed has none."""
        return mean_interval(np.array(self.win_rates))

    def to_dict(self) -> dict[str, Any]:
        ci95 = self.ci95 and list(self.ci95)
        return {"win_rate": self.win_rate, "ci95": ci95, "win_rate_by_seed": list(self.win_rates)}

    def mean_curve(self, label: str | None = None) -> LearningCurve:
        """Return the mean learning curve, with its 95% band across seeds.

        Seeds may be evaluated at different moments, so their curves are interpolated to shared
        ones, over the span that all of them cover. With no curves, it is the mean win rate alone.
        """
        label = self.name if label is None else label
        if not self.curves:
            return LearningCurve(label, (), [self.win_rate])
        first = max(curve[0][0] for curve in self.curves)
        last = min(curve[-1][0] for curve in self.curves)
        moments = sorted({x for curve in self.curves for x, _ in curve if first <= x <= last})
        if not moments:
            return LearningCurve(label, (), [self.win_rate])
        rates = np.array([np.interp(moments, *np.transpose(curve)) for curve in self.curves])
        band = [interval for sample in rates.T if (interval := mean_interval(sample))]
        return LearningCurve(label, moments, rates.mean(axis=0).tolist(), band)

    def draw(self, axes: "Axes", **style: Any) -> Any:
        """Draw the mean learning curve with its 95% band, and return the line.

        Seeds may be evaluated at different moments, so their curves are interpolated to shared
        ones, over the span that all of them cover.
        """
        first = max(curve[0][0] for curve in self.curves)
        last = min(curve[-1][0] for curve in self.curves)
        moments = np.unique([x for curve in self.curves for x, _ in curve if first <= x <= last])
        rates = np.array([np.interp(moments, *np.transpose(curve)) for curve in self.curves])
        (line,) = axes.plot(moments, rates.mean(axis=0), **style)
        if len(rates) > 1 and len(moments):
            low, high = np.array([mean_interval(sample) for sample in rates.T]).T
            axes.fill_between(moments, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        return line


def style_curves(axes: "Axes", par: float | None) -> None:
    """The look that all our learning curves share. The dashed line is par."""
    ticker = require("matplotlib.ticker", "plot")
    if par is not None:
        axes.axhline(par, color="grey", linestyle="--", linewidth=1, label="Par")
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1.0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


@dataclass(frozen=True, repr=False)
class Advantage(Shown):
    """How learner `a` stands against learner `b`."""

    a: Seeds
    b: Seeds

    @property
    def chance(self) -> float:
        """That a run of `a` scores above a run of `b`: the share of such pairs, with ties half."""
        return float(np.sign(np.subtract.outer(self.a.win_rates, self.b.win_rates)).mean() + 1) / 2

    @property
    def chance_ci95(self) -> Interval:
        """Newcombe's score interval, which stays wide when a few seeds happen to all agree."""
        m, n = len(self.a.win_rates), len(self.b.win_rates)
        p = np.linspace(0, 1, 10_001)
        pooled = ((m + n) / 2 - 1) * ((1 - p) / (2 - p) + p / (1 + p))
        variance = p * (1 - p) * (1 + pooled) / (m * n)
        plausible = p[(p - self.chance) ** 2 <= Z95**2 * variance]
        return float(plausible[0]), float(plausible[-1])

    @property
    def difference(self) -> float:
        """The mean win rate of `a` less that of `b`."""
        return self.a.win_rate - self.b.win_rate

    @property
    def ci95(self) -> Interval | None:
        """Welch's interval for the difference. It needs two seeds of each learner."""
        samples = self.a.win_rates, self.b.win_rates
        counts = np.array([len(sample) for sample in samples])
        if counts.min() < 2:
            return None
        variances = np.array([np.var(sample, ddof=1) for sample in samples]) / counts
        half_width = math.sqrt(variances.sum())
        if half_width:
            half_width *= student_t(variances.sum() ** 2 / (variances**2 / (counts - 1)).sum())
        return max(self.difference - half_width, -1.0), min(self.difference + half_width, 1.0)

    def to_dict(self) -> dict[str, Any]:
        return {
            **{"a": self.a.name, "b": self.b.name},
            **{"difference": self.difference, "ci95": self.ci95 and list(self.ci95)},
            **{"chance": self.chance, "chance_ci95": list(self.chance_ci95)},
        }

    def _title(self) -> str:
        return f"{self.a.name} against {self.b.name}, across training seeds"

    def _tables(self) -> list[TextTable]:
        rows = [
            ("Difference in win rate", f"{self.difference:+.2%}", percent_range(self.ci95)),
            ("Chance of the better run", f"{self.chance:.0%}", percent_range(self.chance_ci95)),
        ]
        return [TextTable(("", "Result", "95% interval"), rows)]
