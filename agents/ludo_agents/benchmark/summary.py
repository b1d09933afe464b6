"""`summarise`: any learners' seeds, as the table and the plot of a paper."""

import itertools
import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ludo_agents.arena.intervals import Interval
from ludo_agents.benchmark.seeds import Advantage, Seeds, style_curves
from ludo_agents.display.showing import (
    Shown,
    TextTable,
    new_figure,
    percent_range,
    rules_line,
    save_figure,
)
from ludo_env.errors import LudoError, brief, located, unknown
from ludo_env.files.storage import PathLike
from ludo_env.rules import Rules

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LATEX = {c: rf"\{c}" for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a row's end, LaTeX would read this or a star as an option.
    "*": "{*}",
}


@dataclass(frozen=True, repr=False)
class Summary(Shown):
    """Learners side by side, in the order given. `table["mine"]` is one learner's `Seeds`."""

    rows: tuple[Seeds, ...]
    task: str | None
    """The task and its version, such as `duel-v1`, if the scores tell."""
    rules: Rules | None

    def __getitem__(self, name: str) -> Seeds:
        for row in self.rows:
            if row.name == name:
                return row
        raise unknown("learner", name, (row.name for row in self.rows))

    @property
    def ci95(self) -> dict[str, Interval | None]:
        """Each learner's 95% interval across its seeds."""
        return {row.name: row.ci95 for row in self.rows}

    def compare(self, a: str, b: str) -> Advantage:
        """The chance that a run of `a` beats a run of `b`, and the gap between their means."""
        return Advantage(self[a], self[b])

    def to_dict(self) -> dict[str, Any]:
        pairs = itertools.combinations(self.rows, 2)
        return {
            "task": self.task,
            "rules": self.rules and self.rules.to_dict(),
            "learners": {row.name: row.to_dict() for row in self.rows},
            "comparisons": [Advantage(a, b).to_dict() for a, b in pairs],
        }

    def to_markdown(self) -> str:
        """The table of means and intervals."""
        headings, *rows = (
            " | ".join(re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", cell) for cell in row)
            for row in self._cells()
        )
        rule = " | ".join("---" if side == "l" else "---:" for side in self._alignment())
        return "\n".join(f"| {line} |" for line in (headings, rule, *rows))

    def to_latex(self) -> str:
        """The same as a `tabular`, which needs no package."""
        headings, *rows = (
            " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
            for row in self._cells()
        )
        lines = r"\hline", headings, r"\hline", *rows, r"\hline"
        return "\n".join([rf"\begin{{tabular}}{{{self._alignment()}}}", *lines, r"\end{tabular}"])

    def plot(self, path: PathLike | None = None) -> "Figure":
        """A matplotlib figure, saved too if a path is given.

        It has the learning curves with their 95% bands, and a level for any learner without
        curves. If none has any, it has each seed's score, and their mean with its interval.
        """
        figure = new_figure(figsize=(7.5, 4), layout="constrained")
        axes = figure.subplots()
        axes.set_title(self._title(), size=10, parse_math=False)
        if any(row.curves for row in self.rows):
            self._draw_curves(axes)
        else:
            self._draw_scores(axes)
        return save_figure(figure, path)

    def _draw_curves(self, axes: "Axes") -> None:
        for number, row in enumerate(self.rows):
            if row.curves:
                row.draw(axes, color=f"C{number}")
            else:
                axes.axhline(row.win_rate, color=f"C{number}", linestyle=":")
        style_curves(axes, self.rules.par if self.rules else None)
        axes.set(xlabel="Training steps", ylabel="Win rate")
        labels = [*self._labels(), "Par"][: len(axes.lines)]
        axes.legend(axes.lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)

    def _draw_scores(self, axes: "Axes") -> None:
        for place, row in enumerate(self.rows):
            colour, seeds = f"C{place}", len(row.win_rates)
            axes.plot([place + 0.1] * seeds, row.win_rates, ".", color=colour, alpha=0.5)
            axes.plot([place, place], row.ci95 or [row.win_rate] * 2, color=colour)
            axes.plot(place, row.win_rate, "o", color=colour)
        style_curves(axes, None)
        axes.set_xticks(range(len(self.rows)), self._labels(), rotation=20, ha="right")
        axes.set(xlim=(-0.5, len(self.rows) - 0.5), ylabel="Win rate")

    def _labels(self) -> list[str]:
        return [row.name.replace("$", r"\$") for row in self.rows]

    def _cells(self) -> list[list[str]]:
        headings, rows, _ = self._tables()[0]
        return [[" ".join(cell.split()) for cell in row] for row in (headings, *rows)]

    def _alignment(self) -> str:
        headings, _, text_columns = self._tables()[0]
        return ("l" * text_columns).ljust(len(headings), "r")

    def _title(self) -> str:
        title = "Win rates across training seeds" + (f" in {self.task}" if self.task else "")
        return f"{title}\n{rules_line(self.rules)}" if self.rules else title

    def _tables(self) -> list[TextTable]:
        means = [
            (row.name, str(len(row.win_rates)), f"{row.win_rate:.2%}", percent_range(row.ci95))
            for row in self.rows
        ]
        chances = [
            (a.name, *("" if a is b else f"{Advantage(a, b).chance:.0%}" for b in self.rows))
            for a in self.rows
        ]
        return [
            TextTable(("Learner", "Seeds", "Win rate", "95% across seeds"), means),
            TextTable(("Chance to beat", *(row.name for row in self.rows)), chances),
        ][: len(self.rows)]


def summarise(learners: Mapping[str, Any]) -> Summary:
    """Each learner's mean win rate with its interval across seeds, and how they compare.

    Args:
        learners: For each learner's name, a list with an entry for each training seed. An entry
            is a score, a `Run` of `train`, the `to_dict()` of either, or a bare win rate. For a
            learning curve it is a dict from steps to those, of which the last is the result.
            Scores from different tasks, rules or opponents are refused.

    Example:
        >>> table = summarise({"mine": [0.61, 0.63, 0.62], "theirs": [0.58, 0.62, 0.57]})
        >>> round(table["mine"].win_rate, 2), round(table.compare("mine", "theirs").chance, 2)
        (0.62, 0.83)
    """
    if not isinstance(learners, Mapping) or not learners:
        raise LudoError(
            f"give a dict from each learner's name to its scores, not {brief(learners)}"
        )
    rows, scores = [], []
    for name, given in learners.items():
        with located(name):
            runs = list(map(_as_dict, _by_seed(given)))
            rows.append(_seeds(str(name), runs))
        scores += runs
    tasks = (f"{s['task']}-v{s['task_version']}" for s in scores if "task" in s)
    task = _shared("tasks", tasks)
    rules = _shared("rules", (Rules.from_dict(s["rules"]) for s in scores if "rules" in s))
    _shared("opponents", (tuple(s["opponents"]) for s in scores if "opponents" in s))
    if any("rules" in score and "task" not in score for score in scores):
        task = None  # That score is from other games than the task's.
    return Summary(tuple(rows), task, rules)


def _by_seed(given: object) -> Iterable[object]:
    if isinstance(given, Mapping) and "win_rate" not in given:  # Its keys may be seeds or steps.
        raise LudoError(f"give a list with an entry for each seed, not {brief(given)}")
    if isinstance(given, Iterable) and not isinstance(given, Mapping | str):
        return given
    return [given]


def _as_dict(run: Any) -> Mapping[str, Any]:
    run = run.to_dict() if hasattr(run, "to_dict") else run
    if not isinstance(run, Mapping):
        run = {"win_rate": run}
    elif "win_rate_by_seed" in run:
        raise LudoError("this is a mean over seeds: give its win_rates")
    elif run and all(isinstance(key, numbers.Real) for key in run):
        curve = [{**_as_dict(run[steps]), "steps": steps} for steps in sorted(run)]
        run = {**curve[-1], "curve": curve}
    rate = run.get("win_rate")
    if not (isinstance(rate, numbers.Real) and 0 <= float(rate) <= 1):
        raise LudoError(f"expected a score or a win rate from 0 to 1, not {brief(rate or run)}")
    return run


def _seeds(name: str, runs: list[Mapping[str, Any]]) -> Seeds:
    if not runs:
        raise LudoError("it has no scores")
    curves = [[(p["steps"], p["win_rate"]) for p in run.get("curve", ())] for run in runs]
    if any(curves) and not all(curves):
        raise LudoError("give a learning curve for every seed or for none")
    return Seeds(name, tuple(float(run["win_rate"]) for run in runs), tuple(filter(None, curves)))


def _shared(what: str, values: Iterable[Any]) -> Any:
    first, *others = dict.fromkeys(values) or [None]
    if others:
        a, b = (rules_line(v) if isinstance(v, Rules) else v for v in (first, others[0]))
        raise LudoError(f"scores from different {what} cannot share a table: {a} and {b}")
    return first
