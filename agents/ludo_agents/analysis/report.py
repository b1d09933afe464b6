"""A diagnosis as one HTML page, with no script and nothing to fetch."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING

from ludo_agents.analysis.decisions import Decision, in_words
from ludo_env.render.commentary import headline
from ludo_env.render.marks import BEST, PLAYED
from ludo_env.render.svg import decision_svg
from ludo_env.rules import PRESETS, Rules

if TYPE_CHECKING:
    from ludo_agents.analysis.diagnosis import Diagnosis, MistakeKind

_DEAREST_KINDS = 6  # Those that get a board of their own.
_SMALLEST_BAR = 0.01  # Of the whole loss. Cheaper kinds are only listed.
_MOST_TICKS = 6


def report_page(report: "Diagnosis", trust: str) -> str:
    """`trust` says who judged the agent."""
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    agent, examples = escape(report.agent), _charted(report)[:_DEAREST_KINDS]
    setting = escape(report.evaluation._setting()).replace("\n", "<br>", 1)
    worst = (_card(each, f"{rank}. ") for rank, each in enumerate(report.worst, start=1))
    cards = (_card(kind.example, anchor=f"kind-{rank}") for rank, kind in enumerate(examples))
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
<p class="quiet">Played {setting}</p>
{_figures(report)}
{_section("What each kind of mistake costs", _costs(report) if report.kinds else [])}
<p class="quiet">A point is 1% of win chance. Losses add up over a game, and the rivals'
mistakes give some of them back. Ranges and lines are 95% intervals. The rate is how often it made
a mistake when it could have. {escape(trust)}</p>
{_section("The worst positions", worst, "cards")}
{_section("An example of each costly kind", cards, "cards")}
</body>
</html>
"""


def _section(heading: str, parts: Iterable[str], style: str = "") -> str:
    body = "\n".join(parts)
    return body and f'<h2>{heading}</h2>\n<section class="{style}">\n{body}\n</section>'


def _points(chance: float) -> str:
    return f"{100 * chance:.1f}" if chance >= 0.01 else f"{100 * chance:.2f}"


def _figures(report: "Diagnosis") -> str:
    figures = (
        ("Given away in a game", f"{_points(report.loss)} points", _span(report.ci95)),
        (
            "Games won",
            f"{report.evaluation.win_rate:.1%}",
            f"{_span(report.evaluation.ci95)}; par is {report.rules.par:.0%}",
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


def _charted(report: "Diagnosis") -> list["MistakeKind"]:
    return [kind for kind in report.kinds if kind.loss >= _SMALLEST_BAR * report.loss]


def _costs(report: "Diagnosis") -> Iterator[str]:
    dear = _charted(report)
    yield _chart(dear, report.games)
    if rest := [f"{kind.name} {_points(kind.loss)}" for kind in report.kinds[len(dear) :]]:
        yield f"<p>And smaller: {', '.join(rest)}.</p>"


def _chart(kinds: Sequence["MistakeKind"], games: int) -> str:
    """A table with a bar in each row, so that it reads as well aloud as it does at a glance."""
    highest = max(kind.ci95[1] for kind in kinds)
    unit = 10.0 ** math.floor(math.log10(highest / _MOST_TICKS))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n * _MOST_TICKS >= highest)
    ticks = [step * n for n in range(math.ceil(highest / step) + 1)]

    def x(chance: float) -> str:
        return f"{chance / ticks[-1]:.2%}"

    grid = "".join(f'<line class="grid" x1="{x(at)}" x2="{x(at)}" y2="100%"/>' for at in ticks)
    axis = "".join(f'<text x="{x(at)}" y="70%">{100 * at:g}</text>' for at in ticks)

    def row(rank: int, kind: "MistakeKind") -> str:
        name = kind.name.capitalize()
        name = f'<a href="#kind-{rank}">{name}</a>' if rank < _DEAREST_KINDS else name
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


def _card(decision: Decision, number: str = "", anchor: str = "") -> str:
    """One decision: its board, and every legal move from the best to the worst."""
    position, die, policy = decision.position, decision.die, decision.move_chances
    roles = {decision.played: "played", decision.best: "best"}
    rows = []
    for piece, move in sorted(decision.moves.items(), key=lambda item: -decision.values[item[0]]):
        mark = f'<b class="{roles[piece]}">{roles[piece]}</b> ' if piece in roles else ""
        share = f"<td>{policy.get(piece, 0):.1%}</td>" if policy else ""
        rows.append(
            f'<tr><th scope="row">{mark}{in_words(move)}</th>'
            f"<td>{decision.values[piece]:.1%}</td>{share}</tr>"
        )
    title = f"{number}{str(decision.kind).capitalize()}"
    return (
        f"<article{anchor and f' id={anchor}'}>"
        f"<h3>{title} <span>&minus;{_points(decision.loss)} points</span></h3>"
        f"{decision_svg(position, die, decision.played, decision.best)}"
        f"<table><thead><tr><th>{headline(position, die)}</th><th>Wins</th>"
        f"{'<th>Policy</th>' if policy else ''}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
        "<details><summary>Check it with rollouts</summary>"
        f'<code>ludo analyse --position "{position}" --die {die} '
        f"--rules {_as_typed(position.rules)} --rollouts 10000</code></details></article>"
    )


def _as_typed(rules: Rules) -> str:
    """For `--rules`: the nearest preset, and the changes to it."""

    def from_preset(name: str) -> list[str]:
        changes = sorted(vars(rules).items() - vars(Rules.preset(name)).items())
        return [name, *(f"{key}={re.sub('[( )]', '', str(to))}".lower() for key, to in changes)]

    shortest = min(map(from_preset, PRESETS), key=len)
    return ",".join(shortest)
