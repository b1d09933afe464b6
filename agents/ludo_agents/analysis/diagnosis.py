"""`diagnose`: the win chance that an agent gives away, by kind of mistake, and its report."""

import math
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from typing import Any, Unpack

from ludo_agents.analysis.decisions import (
    KINDS,
    Decision,
    Judge,
    as_agent,
    in_words,
    judge_of,
    with_probabilities,
)
from ludo_agents.analysis.losses import judge_games
from ludo_agents.arena.entrants import AgentLike, JudgeKeywords, MatchOptions
from ludo_agents.arena.evaluation import Evaluation
from ludo_agents.arena.match import MAX_GAMES, Opponents, set_up
from ludo_agents.arena.statistics import Interval
from ludo_agents.loading.names import parse_name, versioned_name
from ludo_agents.reporting import Shown, TextTable, percent_range, progress_bar, rules_text
from ludo_agents.solver.table import has_solved_endgame
from ludo_env.files.storage import PathLike, check_writable, write_atomically
from ludo_env.files.validation import whole_number
from ludo_env.position import Move, Position
from ludo_env.render.commentary import deed, headline, without_folders
from ludo_env.render.marks import BEST, PLAYED
from ludo_env.render.svg import decision_svg
from ludo_env.rules import PRESETS, Rules, RulesLike

FORMAT_VERSION = 1

_MOST_WORST = 200
_WORST_PRINTED = 3

_PAGE_SUFFIXES = (".html", ".htm")
_KINDS_WITH_EXAMPLES = 6
_SMALLEST_BAR = 0.01  # Of the whole loss. Kinds that cost less are only listed.
_MOST_TICKS = 6
_ROLLOUTS = 10_000


@dataclass(frozen=True)
class MistakeKind:
    """What one kind of mistake costs.

    Attributes:
        loss: The win chance that it gives away in a game.
        decisions: How many decisions, in all the games, were this mistake.
        opportunities: In how many some legal move would have been. If it takes nearly all of
            them, the mistake is a habit.
        example: The costliest of its mistakes of this kind.
    """

    name: str
    meaning: str
    loss: float
    ci95: Interval
    decisions: int
    opportunities: int
    example: Decision

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON holds them."""
        return vars(self) | {"ci95": list(self.ci95), "example": self.example.to_dict()}


@dataclass(frozen=True, repr=False)
class Diagnosis(Shown):
    """Why an agent loses.

    Attributes:
        loss: The win chance that its moves give away in a game.
        ci95: The 95% interval of `loss`. It allows for the dice, and not for the judge's errors.
        kinds: Each kind of mistake that it made, costliest first. Their losses add up to `loss`.
        worst: Its costliest decisions, worst first.
        decisions: Its rolls whose legal moves differed in result.
        exact_decisions: How many of those the exact table judged.
        evaluation: The same games as `evaluate` reports them, with the win rate and the seed.
    """

    agent: str
    judge: str
    rules: Rules
    games: int
    evaluation: Evaluation
    decisions: int
    exact_decisions: int
    loss: float
    ci95: Interval
    kinds: Sequence[MistakeKind]
    worst: Sequence[Decision]
    # What tells `ludo analyse` to judge in the same way. None if the judge was given as an object.
    _judge_flags: str | None = field(default=None, compare=False)

    @property
    def mistakes(self) -> int:
        """The decisions that lost anything."""
        return sum(kind.decisions for kind in self.kinds)

    def to_dict(self) -> dict[str, Any]:
        """Return what `ludo diagnose --json` prints."""
        return {
            "version": FORMAT_VERSION,
            **{name: value for name, value in vars(self).items() if not name.startswith("_")},
            "evaluation": self.evaluation.to_dict(),
            "ci95": list(self.ci95),
            "rules": self.rules.to_dict(),
            "kinds": [kind.to_dict() for kind in self.kinds],
            "worst": [decision.to_dict() for decision in self.worst],
        }

    def save_html(self, path: PathLike) -> None:
        """Write one page that needs no network: the split as a chart, and the worst positions."""
        check_writable(path, suffixes=_PAGE_SUFFIXES)
        write_atomically(path, _page(self))

    def _how_judged(self, judge: str) -> list[str]:
        if self.exact_decisions == self.decisions > 0:
            return ["Judged by the exact table, so the only uncertainty is that of the intervals."]
        share = self.exact_decisions / max(self.decisions, 1)
        exact = f", with {share:.0%} of the decisions exact" if self.exact_decisions else ""
        return [
            f"Judged by {judge}{exact}.",
            "The intervals leave out the judge's own errors: check a single move with rollouts.",
        ]

    def _title(self) -> str:
        played = self.evaluation
        return (
            f"{played._title()}\n"
            f"It wins {played.win_rate:.1%} ({percent_range(played.ci95)}), and makes a mistake in "
            f"{self.mistakes:,} of {self.decisions:,} decisions."
        )

    def _tables(self) -> list[TextTable]:
        def row(name: str, part: MistakeKind | Diagnosis, made: int, of: int) -> tuple[str, ...]:
            counts = f"{made / self.games:.2f}", f"{made / max(of, 1):.0%}"
            return name, f"{part.loss:.2%}", percent_range(part.ci95), *counts

        kinds = [row(kind.name, kind, kind.decisions, kind.opportunities) for kind in self.kinds]
        kinds.append(row("all", self, self.mistakes, self.decisions))
        headings = ("Mistake", "Lost a game", "95% interval", "Times a game", "Rate")
        tables = [TextTable(headings, kinds)]
        worst = [line for each in self.worst[:_WORST_PRINTED] for line in _rows(each)]
        if worst:
            tables.append(TextTable(("The worst decisions", "Chance"), worst))
        return tables

    def _notes(self) -> list[str]:
        rate = "Rate is how often it made that mistake when it could have."
        return [rate, *self._how_judged(self.judge)]


def _rows(decision: Decision) -> Iterator[tuple[str, str]]:
    yield f"{str(decision.kind).capitalize()}, with a {decision.die} in", ""
    yield f"  {decision.position}", ""
    for label, piece in (("played:", decision.played), ("best:", decision.best)):
        yield f"  {label:7} {in_words(decision.moves[piece])}", f"{decision.values[piece]:.1%}"


def diagnose(
    agent: AgentLike,
    opponent: Opponents = "hard",
    rules: RulesLike = None,
    games: int = 1000,
    seed: int | None = None,
    *,
    judge: AgentLike = "champion+exact",
    worst: int = 10,
    out: PathLike | None = None,
    partner: AgentLike | None = None,
    players: int | None = None,
    **keywords: Unpack[JudgeKeywords],
) -> Diagnosis:
    """Play many games and judge each of the agent's decisions, as `ludo diagnose` does.

    The arguments that are not listed here are those of `evaluate`, and so are the deals.

    Args:
        judge: An agent with win chances. By default the champion, with the exact table wherever
            it applies. That table is solved and cached on first use.
        worst: How many of the costliest decisions to keep.
        out: Where to write the report, as `Diagnosis.save_html` does.
        **keywords: `workers`, `allow_pickle`, `trust_code` and `progress`.

    Returns:
        A `Diagnosis`, which prints as a table and can be saved as a page.

    Examples:
        >>> report = diagnose("easy", rules={"players": 2}, games=24, seed=0, judge="champion:0")
        >>> abs(sum(kind.loss for kind in report.kinds) - report.loss) < 1e-12
        True
    """
    worst = whole_number("worst", worst, 0, _MOST_WORST)
    if out is not None:
        check_writable(out, suffixes=_PAGE_SUFFIXES)
    options = MatchOptions.of(keywords, JudgeKeywords)
    (match,) = set_up([agent], opponent, rules, seed, options, partner=partner, players=players)
    games = whole_number("games", games, 2 * match.deal_size, MAX_GAMES)  # For an interval.
    judging = judge_of(as_agent(judge, options), match.rules)
    with progress_bar(f"Judging {games:,} games", options.progress) as report:
        evaluation, found = judge_games(match, judging, range(games), worst, report)

    with match.entrants[0].playing(0) as player:
        costliest = [with_probabilities(decision, player) for decision in found.total.worst]
        kinds = [
            MistakeKind(
                name=name,
                meaning=meaning,
                loss=lost.mean,
                ci95=lost.ci95,
                decisions=lost.mistakes,
                opportunities=lost.opportunities,
                example=with_probabilities(example, player),
            )
            for (name, meaning, _), lost in zip(KINDS, found.kinds, strict=True)
            for example in lost.worst
        ]
    diagnosis = Diagnosis(
        agent=evaluation.agent,
        judge=judging.name,
        rules=match.rules,
        games=games,
        evaluation=evaluation,
        decisions=found.decisions,
        exact_decisions=found.exact,
        loss=found.total.mean,
        ci95=found.total.ci95,
        kinds=sorted(kinds, key=lambda kind: -kind.loss),
        worst=costliest,
        _judge_flags=_flags_for(judge, judging, options),
    )
    if out is not None:
        diagnosis.save_html(out)
    return diagnosis


def _flags_for(given: AgentLike, judge: Judge, options: MatchOptions) -> str | None:
    """The flags that give `ludo analyse` the same judge, if it has a name."""
    if not isinstance(given, str | os.PathLike):
        return None
    flags = ["--agent", versioned_name(given)]
    if has_solved_endgame(judge.rules) and not judge.uses_table:
        flags.append("--no-table")
    if parse_name(given).kind == "model" and options.trust_code:
        flags.append("--trust-code")
    return shlex.join(flags)


# The report: one HTML page, with no script and nothing to fetch.


def _page(report: Diagnosis) -> str:
    played = report.evaluation
    partners = [played.partner] if played.partner else []
    # The page is for sharing, so it names agents without the folders that they were kept in.
    names = without_folders([report.agent, report.judge, *partners, *played.opponents])
    agent, judge, *others = map(escape, names)
    beside = f"beside {others.pop(0)} " if partners else ""
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    key = _key_to_cards(report)
    worst = [
        _card(report, decision, f"{rank}. ") for rank, decision in enumerate(report.worst, start=1)
    ]
    examples = [
        _card(report, kind.example, anchor=f"kind-{rank}")
        for rank, kind in enumerate(_charted(report)[:_KINDS_WITH_EXAMPLES])
    ]
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Diagnosis of {agent}</title>
<style>:root {{ --played: {PLAYED}; --best: {BEST}; }}
{style}</style>
</head>
<body>
<h1>Where {agent} loses its games</h1>
<p class="quiet">Played {beside}against {", ".join(others)}: {report.games:,} games,
seed {played.seed}<br>{escape(rules_text(report.rules))}</p>
{_headline_figures(report)}
{_section("What each kind of mistake costs", _costs(report) if report.kinds else [])}
<p class="quiet">A point is 1% of win chance. Losses add up over a game, and the rivals'
mistakes give some of them back. Ranges and lines are 95% intervals. The rate is how often the
agent made that mistake when it could have. {" ".join(report._how_judged(judge))}</p>
<p class="quiet">Fixing one kind of mistake can move its loss to another kind. After a change,
check with <code>ludo compare</code> that the agent wins more.</p>
{_section("The worst positions", worst, "cards", key)}
{_section("An example of each costly kind", examples, "cards", "" if worst else key)}
</body>
</html>
"""


def _section(heading: str, parts: Iterable[str], style: str = "", key: str = "") -> str:
    body = "\n".join(parts)
    return body and f'<h2>{heading}</h2>\n{key}<section class="{style}">\n{body}\n</section>'


def _points(chance: float) -> str:
    return f"{100 * chance:.1f}" if chance >= 0.01 else f"{100 * chance:.2f}"


def _headline_figures(report: Diagnosis) -> str:
    figures = (
        ("Given away in a game", f"{_points(report.loss)} points", _span(report.ci95)),
        (
            "Games won",
            f"{report.evaluation.win_rate:.1%}",
            f"{_span(report.evaluation.ci95)}; an equal player wins {report.rules.par:.0%}",
        ),
        (
            "Mistakes in a game",
            f"{report.mistakes / report.games:.1f}",
            f"of {report.decisions / report.games:.1f} decisions",
        ),
    )
    items = (
        f'<div><dt>{name}</dt><dd>{value}</dd><dd class="quiet">{note}</dd></div>'
        for name, value, note in figures
    )
    return f"<dl>{''.join(items)}</dl>"


def _span(interval: tuple[float, float]) -> str:
    return " to ".join(map(_points, interval))


def _charted(report: Diagnosis) -> list[MistakeKind]:
    return [kind for kind in report.kinds if kind.loss >= _SMALLEST_BAR * report.loss]


def _costs(report: Diagnosis) -> Iterator[str]:
    costly = _charted(report)
    yield _chart(costly, report.games)
    if rest := [f"{kind.name} {_points(kind.loss)}" for kind in report.kinds[len(costly) :]]:
        yield f"<p>And smaller: {', '.join(rest)}.</p>"


def _chart(kinds: Sequence[MistakeKind], games: int) -> str:
    """A table with a bar in each row, so that it reads as well aloud as it does at a glance."""
    highest = max(kind.ci95[1] for kind in kinds)
    unit = 10.0 ** math.floor(math.log10(highest / _MOST_TICKS))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n * _MOST_TICKS >= highest)
    ticks = [step * n for n in range(math.ceil(highest / step) + 1)]

    def x(chance: float) -> str:
        return f"{chance / ticks[-1]:.2%}"

    grid = "".join(f'<line class="grid" x1="{x(at)}" x2="{x(at)}" y2="100%"/>' for at in ticks)
    axis = "".join(f'<text x="{x(at)}" y="70%">{100 * at:g}</text>' for at in ticks)

    def row(rank: int, kind: MistakeKind) -> str:
        name = kind.name.capitalize()
        name = f'<a href="#kind-{rank}">{name}</a>' if rank < _KINDS_WITH_EXAMPLES else name
        low, high = map(x, kind.ci95)
        return (
            f'<tr><th scope="row">{name}<small>{kind.meaning}</small></th>'
            f'<td class="bar"><svg aria-hidden="true">{grid}'
            f'<rect y="50%" height="20" width="{x(kind.loss)}"/>'
            f'<line class="interval" x1="{low}" x2="{high}" y1="50%" y2="50%"/></svg></td>'
            f"<td>{_points(kind.loss)}<small>{_span(kind.ci95)}</small></td>"
            f"<td>{kind.decisions / games:.2f}"
            f"<small>rate {kind.decisions / kind.opportunities:.0%}</small></td></tr>"
        )

    return (
        '<table class="chart"><thead><tr><th>Mistake</th>'
        f'<th class="bar"><svg aria-hidden="true">{axis}</svg></th>'
        "<th>Points a game</th><th>Times a game</th></tr></thead>\n<tbody>"
        + "\n".join(row(rank, kind) for rank, kind in enumerate(kinds))
        + "</tbody></table>"
    )


def _key_to_cards(report: Diagnosis) -> str:
    key = (
        "<em>Win chance</em> is the judge's estimate for the mover after that move. "
        "<em>Danger</em> is the chance that the rivals' next rolls capture the piece, before and "
        "after it moves."
    )
    if any(kind.example.move_chances for kind in report.kinds):
        key += " <em>Policy</em> is the probability that the agent gave to that move."
    return f'<p class="quiet">{key}</p>\n'


def _card(report: Diagnosis, decision: Decision, number: str = "", anchor: str = "") -> str:
    """One decision: its board, and every legal move from the best to the worst."""
    position, die, policy = decision.position, decision.die, decision.move_chances
    roles = {decision.played: "played", decision.best: "best"}
    rows = []
    for piece, move in sorted(decision.moves.items(), key=lambda item: -decision.values[item[0]]):
        mark = f'<b class="{roles[piece]}">{roles[piece]}</b> ' if piece in roles else ""
        probability = f"<td>{policy[piece]:.1%}</td>" if policy else ""
        rows.append(
            f'<tr><th scope="row">{mark}{_move_in_words(position, die, move)}</th>'
            f"<td>{decision.values[piece]:.1%}</td>{probability}</tr>"
        )
    title = f"{number}{str(decision.kind).capitalize()}"
    return (
        f"<article{anchor and f' id={anchor}'}>"
        f"<h3>{title} <span>&minus;{_points(decision.loss)} points</span></h3>"
        f"{decision_svg(position, die, decision.played, decision.best)}"
        f"<table><thead><tr><th>{headline(position, die)}</th><th>Win chance</th>"
        f"{'<th>Policy</th>' if policy else ''}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
        "<details><summary>Check it with rollouts</summary>"
        f"<code>{escape(_command(report, decision))}</code></details></article>"
    )


def _move_in_words(position: Position, die: int, move: Move) -> str:
    """With no numbers of squares, since the board shows none."""
    words = f"Piece {move.piece + 1} {deed(position, die, move, complete=True)}"
    if move.danger_before or move.danger_after:
        words += f"<small>Danger {move.danger_before:.0%} &rarr; {move.danger_after:.0%}</small>"
    return words


def _command(report: Diagnosis, decision: Decision) -> str:
    """What repeats the verdict and adds rollouts. A judge that is an object needs Python."""
    rules, seed = report.rules, report.evaluation.seed
    if report._judge_flags is None:
        return (
            f'ludo_agents.analyse_position("{decision.position}", {decision.die}, judge, '
            f"rules={rules.to_dict()}, use_table=False, rollouts={_ROLLOUTS}, seed={seed})"
        )
    return (
        f'ludo analyse --position "{decision.position}" --die {decision.die} '
        f"--rules {_as_typed(rules)} {report._judge_flags} --rollouts {_ROLLOUTS} --seed {seed}"
    )


def _as_typed(rules: Rules) -> str:
    """For `--rules`: the nearest preset, and the changes to it."""

    def from_preset(name: str) -> list[str]:
        changes = sorted(vars(rules).items() - vars(Rules.preset(name)).items())
        return [name, *(f"{key}={re.sub('[( )]', '', str(to))}".lower() for key, to in changes)]

    shortest = min(map(from_preset, PRESETS), key=len)
    return ",".join(shortest)
