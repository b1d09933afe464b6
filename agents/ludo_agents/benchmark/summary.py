"""`summarise`: statistics across training seeds, as the table and the plot of a paper.

Two runs of one learner differ by more than their dice, so a learner's interval is over its seeds.
"""

import itertools
import math
import numbers
import re
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ludo_agents.arena.statistics import Z95, Interval, mean_interval, student_interval
from ludo_agents.reporting import (
    LearningCurve,
    Panel,
    Shown,
    TextTable,
    new_figure,
    percent_range,
    plot_curves,
    rules_line,
    rules_text,
    save_figure,
    style_win_rates,
)
from ludo_env.errors import LudoError, brief, located, unknown
from ludo_env.files.storage import PathLike
from ludo_env.rules import Rules

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Curve = Sequence[tuple[float, float]]
"""One run's win rate after each of some amounts of training, in order."""

Result = Mapping[str, Any]
"""One run's result, as plain data."""

LOOKS_AHEAD = "†"

_HEADING = "Win rates across training seeds"
_BUDGET_SLACK = 1.05  # A learner may finish the batch in which it reaches its budget.
_LATEX = {character: rf"\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "·": r"\textperiodcentered{}",
    LOOKS_AHEAD: r"\dag{}",
    "[": "{[}",  # After a row's end, LaTeX would read this or a star as an option.
    "*": "{*}",
}


@dataclass(frozen=True)
class Seeds:
    """One learner's results, with an entry for each training seed.

    Attributes:
        budget: The steps that each run trained for, if that is known.
        minutes: The time that each run trained for, if its budget was a time.
        looks_ahead: Whether the learner asks the engine what moves do.
    """

    name: str
    win_rates: tuple[float, ...]
    curves: tuple[Curve, ...] = ()
    budget: int | None = field(default=None, kw_only=True)
    minutes: float | None = field(default=None, kw_only=True)
    looks_ahead: bool = field(default=False, kw_only=True)

    @property
    def label(self) -> str:
        """The name, with a dagger if the learner looks ahead."""
        return f"{self.name} {LOOKS_AHEAD}" if self.looks_ahead else self.name

    @property
    def win_rate(self) -> float:
        """The mean over the seeds."""
        return float(np.mean(self.win_rates))

    @property
    def ci95(self) -> Interval | None:
        """Student's interval for that mean. It needs at least two different win rates."""
        return mean_interval(np.array(self.win_rates)) if _varies(self.win_rates) else None

    def to_dict(self) -> dict[str, Any]:
        """Return the mean, its interval and each seed's win rate."""
        ci95 = self.ci95 and list(self.ci95)
        return {"win_rate": self.win_rate, "ci95": ci95, "win_rate_by_seed": list(self.win_rates)}

    def mean_curve(self, label: str | None = None) -> LearningCurve:
        """Return the mean learning curve, with its 95% band across seeds.

        Seeds may be evaluated at different moments, so their curves are interpolated to shared
        ones, over the span that all of them cover. With no curves, it is the mean win rate alone.
        """
        label = self.label if label is None else label
        first = max((curve[0][0] for curve in self.curves), default=0)
        last = min((curve[-1][0] for curve in self.curves), default=0)
        moments = sorted({x for curve in self.curves for x, _ in curve if first <= x <= last})
        if not moments:
            return LearningCurve(label, (), [self.win_rate])
        rates = np.array([np.interp(moments, *np.transpose(curve)) for curve in self.curves])
        band = [interval for sample in rates.T if (interval := mean_interval(sample))]
        return LearningCurve(label, moments, rates.mean(axis=0).tolist(), band)


def _varies(win_rates: Sequence[float]) -> bool:
    return len(set(win_rates)) > 1


@dataclass(frozen=True, repr=False)
class Advantage(Shown):
    """How learner `a` stands against learner `b`."""

    a: Seeds
    b: Seeds

    @property
    def chance(self) -> float:
        """The chance that a run of `a` scores above a run of `b`. A tie counts half."""
        signs = np.sign(np.subtract.outer(self.a.win_rates, self.b.win_rates))
        return float(signs.mean() + 1) / 2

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
        if counts.min() < 2 or not any(map(_varies, samples)):
            return None
        variances = np.array([np.var(sample, ddof=1) for sample in samples]) / counts
        degrees = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
        return student_interval(self.difference, math.sqrt(variances.sum()), degrees, (-1.0, 1.0))

    def to_dict(self) -> dict[str, Any]:
        """Return both comparisons with their intervals."""
        return {
            "a": self.a.name,
            "b": self.b.name,
            "difference": self.difference,
            "ci95": self.ci95 and list(self.ci95),
            "chance": self.chance,
            "chance_ci95": list(self.chance_ci95),
        }

    def _title(self) -> str:
        return f"{self.a.name} against {self.b.name}, across training seeds"

    def _tables(self) -> list[TextTable]:
        rows = [
            ("Difference in win rate", f"{self.difference:+.2%}", percent_range(self.ci95)),
            ("Chance of the better run", f"{self.chance:.0%}", percent_range(self.chance_ci95)),
        ]
        return [TextTable(("", "Result", "95% interval"), rows)]


@dataclass(frozen=True, repr=False)
class Summary(Shown):
    """Learners side by side, in the order given. `table["mine"]` is one learner's `Seeds`.

    Attributes:
        task: The task and its version, such as `duel-v1`, if the scores are of its test games.
        rules: The rules that were played. Bare win rates record none, nor any opponents.
        unchecked: The learners that gave bare win rates beside others' recorded conditions.
    """

    rows: tuple[Seeds, ...]
    task: str | None
    rules: Rules | None
    opponents: tuple[str, ...] = field(default=(), kw_only=True)
    partner: str | None = field(default=None, kw_only=True)
    unchecked: tuple[str, ...] = field(default=(), kw_only=True)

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
        """Return the chance that a run of `a` beats one of `b`, and the gap between their means."""
        return Advantage(self[a], self[b])

    def to_dict(self) -> dict[str, Any]:
        """Return the conditions, each learner's figures, and the comparison of every two."""
        learners = {
            row.name: row.to_dict()
            | {"budget": row.budget, "minutes": row.minutes, "looks_ahead": row.looks_ahead}
            for row in self.rows
        }
        pairs = itertools.combinations(self.rows, 2)
        return {
            "task": self.task,
            "rules": self.rules and self.rules.to_dict(),
            "opponents": list(self.opponents),
            "partner": self.partner,
            "learners": learners,
            "comparisons": [Advantage(a, b).to_dict() for a, b in pairs],
        }

    def to_markdown(self) -> str:
        """Return the table of means and intervals, with its conditions under it."""

        def escaped(text: str) -> str:
            return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)

        headings, *rows = (" | ".join(map(escaped, row)) for row in self._cells())
        rule = " | ".join("---" if side == "l" else "---:" for side in self._alignment())
        table = "\n".join(f"| {line} |" for line in (headings, rule, *rows))
        caption = "  \n".join(map(escaped, self._caption()))  # Two spaces keep a line break.
        return f"{table}\n\n{caption}".rstrip()

    def to_latex(self) -> str:
        """Return the same as a `tabular`, which needs no package."""

        def escaped(text: str) -> str:
            return text.translate(str.maketrans(_LATEX))

        alignment = self._alignment()
        headings, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in self._cells())
        caption = [
            rf"\multicolumn{{{len(alignment)}}}{{l}}{{\footnotesize {escaped(line)}}} \\"
            for line in self._caption()
        ]
        lines = [r"\hline", headings, r"\hline", *rows, r"\hline", *caption]
        return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, r"\end{tabular}"])

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Return a matplotlib figure, and save it too if a path is given.

        It has the learning curves with their 95% bands, and a level for any learner without
        curves. If none has any, it has each seed's score, and their mean with its interval.
        """
        heading, *conditions = map(str.strip, self._title().splitlines())
        lines = heading, textwrap.fill(". ".join(conditions), 80), " ".join(self._notes())
        title = "\n".join(filter(None, lines))
        labels = list(map(self._plot_label, self.rows))
        if not any(row.curves for row in self.rows):
            return save_figure(self._plot_scores(title, labels), path)
        curves = list(map(Seeds.mean_curve, self.rows, labels))
        panel = Panel(curves, [self.rules.par] if self.rules else [])
        return save_figure(plot_curves([panel], title), path)

    def _plot_label(self, row: Seeds) -> str:
        if (row.budget or row.minutes) and self._budgets_differ():
            return f"{row.label}, {_budget_text(row.budget, row.minutes)}"
        return row.label

    def _plot_scores(self, title: str, labels: list[str]) -> "Figure":
        figure = new_figure(figsize=(7.5, 4), layout="constrained")
        axes = figure.subplots()
        for place, row in enumerate(self.rows):
            colour = f"C{place}"
            beside = [place + 0.1] * len(row.win_rates)
            axes.plot(beside, row.win_rates, ".", color=colour, alpha=0.5)
            axes.plot([place, place], row.ci95 or [row.win_rate] * 2, color=colour)
            axes.plot(place, row.win_rate, "o", color=colour)
        style_win_rates(axes)
        axes.set_xticks(range(len(labels)), labels, rotation=20, ha="right", parse_math=False)
        axes.set(xlim=(-0.5, len(labels) - 0.5), ylabel="Win rate")
        figure.suptitle(title, size=10, parse_math=False)
        return figure

    def _cells(self) -> list[list[str]]:
        headings, rows, _ = self._tables()[0]
        return [[" ".join(cell.split()) for cell in row] for row in (headings, *rows)]

    def _alignment(self) -> str:
        headings, _, text_columns = self._tables()[0]
        return ("l" * text_columns).ljust(len(headings), "r")

    def _caption(self) -> list[str]:
        """The title and the notes, unless they would say nothing that the headings do not."""
        lines = [line.strip() for line in (*self._title().splitlines(), *self._notes())]
        return [] if lines == [_HEADING] else lines

    def _budgets_differ(self) -> bool:
        return len({(row.budget, row.minutes) for row in self.rows}) > 1

    def _title(self) -> str:
        lines = [_HEADING]
        first = self.rows[0]
        if (first.budget or first.minutes) and not self._budgets_differ():
            lines[0] += f", after {_budget_text(first.budget, first.minutes)}"
        if self.task or self.opponents:
            task = f"task {self.task}" if self.task else ""
            setting = ", ".join(filter(None, [task, _seating_text(self.opponents, self.partner)]))
            lines.append(setting[0].upper() + setting[1:])
        if self.rules:
            lines.append(rules_line(self.rules))
        return "\n".join(lines)

    def _tables(self) -> list[TextTable]:
        columns = {
            "Learner": [row.label for row in self.rows],
            "Budget": [_budget_text(row.budget, row.minutes) for row in self.rows],
            "Seeds": [str(len(row.win_rates)) for row in self.rows],
            "Win rate": [f"{row.win_rate:.2%}" for row in self.rows],
            "95% across seeds": [percent_range(row.ci95) for row in self.rows],
        }
        if not self._budgets_differ():
            del columns["Budget"]
        means = TextTable(list(columns), list(zip(*columns.values(), strict=True)))
        if len(self.rows) == 1:
            return [means]
        chances = [
            (a.name, *("" if a is b else f"{Advantage(a, b).chance:.0%}" for b in self.rows))
            for a in self.rows
        ]
        return [means, TextTable(("Chance to beat", *(row.name for row in self.rows)), chances)]

    def _notes(self) -> list[str]:
        notes = []
        if any(row.looks_ahead for row in self.rows):
            notes.append(f"{LOOKS_AHEAD} looks ahead with the engine.")
        if self.unchecked:
            names = " ".join(", ".join(self.unchecked).split())
            notes.append(f"Conditions not recorded for: {names}.")
        return notes


def _budget_text(steps: int | None, minutes: float | None) -> str:
    if minutes:
        return f"{minutes:g} minutes"
    return f"{steps:,} steps" if steps else "not recorded"


def _seating_text(opponents: Sequence[str], partner: str | None) -> str:
    beside = f"beside {partner} " if partner else ""
    return f"{beside}against {', '.join(opponents)}" if opponents else ""


class _Conditions(NamedTuple):
    """What was played. Results are comparable only if all of this is equal."""

    task: str | None = None  # None unless the games were a task's test games.
    rules: Rules | None = None
    opponents: tuple[str, ...] = ()
    partner: str | None = None

    @classmethod
    def of(cls, result: Result) -> "_Conditions":
        task = f"{result['task']}-v{result.get('task_version')}" if result.get("task") else None
        rules = Rules.from_dict(result["rules"]) if result.get("rules") else None
        opponents = tuple(result.get("opponents", ()))
        if len(set(opponents)) == 1:  # One agent in every rival seat, named once or for each.
            opponents = opponents[:1]
        return cls(task, rules, opponents, result.get("partner"))


def _shared_conditions(recorded: Iterable[_Conditions]) -> _Conditions:
    """The conditions that all the results have. A bare win rate records none, and is left out."""
    distinct = [each for each in dict.fromkeys(recorded) if any(each)]
    if len(distinct) <= 1:
        return distinct[0] if distinct else _Conditions()
    pair = distinct[:2]
    differences = {
        "rules": [rules_text(each.rules) if each.rules else "none recorded" for each in pair],
        "opponents": [", ".join(each.opponents) or "none recorded" for each in pair],
        "partners": [each.partner or "the agent itself" for each in pair],
        "tasks": [each.task or "games that are no task's (use benchmark.score)" for each in pair],
    }
    what, (first, second) = next(item for item in differences.items() if len(set(item[1])) > 1)
    raise LudoError(f"scores from different {what} cannot share a table: {first} and {second}")


def summarise(learners: Mapping[str, Any], *, looks_ahead: Collection[str] = ()) -> Summary:
    """Return each learner's mean win rate with its interval across seeds, and how they compare.

    All the scores must have the same task, rules, opponents and partner. Those of one learner must
    also have the same budget, and come from different runs. Anything else is refused.

    Budgets count as the same to within 5%. The intervals of a mean (Student's) and of a difference
    (Welch's) assume a roughly normal spread, so show each seed's score if some runs fail.

    Args:
        learners: For each learner's name, a list with an entry for each training seed. An entry
            is a score, a `Run` of `train`, the `to_dict()` of either, or a bare win rate. It may
            also be a dict from steps to those, which gives a learning curve and the budget.
        looks_ahead: The names of your own learners that ask the engine what moves do, to mark
            them. A `Run` and the reference results record this themselves.

    Examples:
        >>> table = summarise({"mine": [0.61, 0.63, 0.62], "theirs": [0.58, 0.62, 0.57]})
        >>> round(table["mine"].win_rate, 2), round(table.compare("mine", "theirs").chance, 2)
        (0.62, 0.83)
    """
    if not isinstance(learners, Mapping) or not learners:
        raise LudoError(
            f"give a dict from each learner's name to its scores, not {brief(learners)}"
        )
    marked = [looks_ahead] if isinstance(looks_ahead, str) else list(looks_ahead)
    for name in marked:
        if name not in learners:
            raise unknown("learner", name, map(str, learners))
    rows = []
    recorded: dict[str, list[_Conditions]] = {}
    for name, given in learners.items():
        with located(name):
            runs = list(map(_as_result, _by_seed(given)))
            row = _seeds(str(name), runs)
            recorded[row.name] = list(map(_Conditions.of, runs))
        rows.append(replace(row, looks_ahead=True) if name in marked else row)
    shared = _shared_conditions(itertools.chain.from_iterable(recorded.values()))
    unchecked = tuple(name for name, each in recorded.items() if set(each) != {shared})
    return Summary(
        tuple(rows),
        shared.task,
        shared.rules,
        opponents=shared.opponents,
        partner=shared.partner,
        unchecked=unchecked,
    )


def _by_seed(given: object) -> Iterable[object]:
    if isinstance(given, Mapping) and "win_rate" not in given:  # Its keys may be seeds or steps.
        raise LudoError(f"give a list with an entry for each seed, not {brief(given)}")
    if isinstance(given, Iterable) and not isinstance(given, Mapping | str):
        return given
    return [given]


def _as_result(entry: Any) -> Result:
    result = entry.to_dict() if hasattr(entry, "to_dict") else entry
    if not isinstance(result, Mapping):
        result = {"win_rate": result}
    elif "win_rate_by_seed" in result:
        raise LudoError("this is a mean over seeds: give its win_rates")
    elif result and all(isinstance(key, numbers.Real) for key in result):
        curve = [{**_as_result(result[steps]), "steps": steps} for steps in sorted(result)]
        # Only the last point may be of the test games, but all must be of the same game.
        _shared_conditions(_Conditions.of(point)._replace(task=None) for point in curve)
        result = {**curve[-1], "curve": curve}
    rate = result.get("win_rate")
    if not (isinstance(rate, numbers.Real) and 0 <= float(rate) <= 1):
        raise LudoError(f"expected a score or a win rate from 0 to 1, not {brief(rate or result)}")
    return result


def _seeds(name: str, runs: list[Result]) -> Seeds:
    if not runs:
        raise LudoError("it has no scores")
    curves = [[(p["steps"], p["win_rate"]) for p in run.get("curve", ())] for run in runs]
    if any(curves) and not all(curves):
        raise LudoError("give a learning curve for every seed or for none")
    steps, minutes = _shared_budget(runs)
    _refuse_repeats(runs)
    looks_ahead = {bool(run.get("looks_ahead")) for run in runs}
    if len(looks_ahead) > 1:
        raise LudoError("only some of its runs look ahead: give those a row of their own")
    return Seeds(
        name,
        tuple(float(run["win_rate"]) for run in runs),
        tuple(curves) if all(len(curve) > 1 for curve in curves) else (),
        budget=steps,
        minutes=minutes,
        looks_ahead=looks_ahead.pop(),
    )


def _shared_budget(runs: list[Result]) -> tuple[int | None, float | None]:
    """The steps or the minutes that all the runs were given."""
    budgets = sorted(map(_budget_of, runs))
    steps, minutes = budgets[0]
    for other_steps, other_minutes in budgets:
        if other_minutes != minutes or not steps <= other_steps <= _BUDGET_SLACK * steps:
            both = f"{_budget_text(steps, minutes)} and {_budget_text(other_steps, other_minutes)}"
            raise LudoError(f"runs with different budgets cannot share a row: {both}")
    return steps or None, minutes or None


def _budget_of(run: Result) -> tuple[int, float]:
    """Its steps and its minutes, with 0 for what was not its budget or is not known."""
    if run.get("minutes"):
        return 0, run["minutes"]
    trained = run["curve"][-1]["steps"] if run.get("curve") else 0
    return int(run.get("budget") or trained), 0


def _refuse_repeats(runs: list[Result]) -> None:
    """A run that counted twice would make the interval too narrow."""
    for (first, a), (second, b) in itertools.combinations(enumerate(runs, start=1), 2):
        seed = a.get("training_seed")
        is_same_seed = seed is not None and seed == b.get("training_seed")
        if is_same_seed or ("games" in a and a == b):  # Bare win rates may be equal by chance.
            raise LudoError(
                f"entries {first} and {second} are the same run, or have the same training seed: "
                "give one entry for each seed"
            )
