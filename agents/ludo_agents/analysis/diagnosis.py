"""`diagnose`: the win chance that an agent gives away, by kind of mistake."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ludo_agents.analysis.decisions import Decision, in_words, with_policy
from ludo_agents.analysis.judges import judge_of, loaded
from ludo_agents.analysis.losses import judge_games
from ludo_agents.analysis.mistakes import KINDS
from ludo_agents.analysis.report import report_page
from ludo_agents.arena.entrants import AgentLike
from ludo_agents.arena.evaluation import Evaluation
from ludo_agents.arena.intervals import Interval
from ludo_agents.arena.match import MAX_GAMES
from ludo_agents.arena.setup import Opponents, set_up
from ludo_agents.display.showing import Shown, TextTable, percent_range, progress_bar
from ludo_env.files.storage import PathLike, check_writable, write_atomically
from ludo_env.files.validation import whole_number
from ludo_env.rules import Rules, RulesLike

FORMAT_VERSION = 1

_MOST_WORST = 200
_WORST_PRINTED = 3
_PAGE_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True)
class MistakeKind:
    """What one kind of mistake costs.

    Attributes:
        loss: The win chance that it gives away in a game.
        decisions: How many decisions, in all the games, were this mistake.
        opportunities: In how many some legal move would have been. If it takes nearly all of
            them, the mistake is a habit.
        example: The dearest of its mistakes of this kind.
    """

    name: str
    meaning: str
    loss: float
    ci95: Interval
    decisions: int
    opportunities: int
    example: Decision

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"ci95": list(self.ci95), "example": self.example.to_dict()}


@dataclass(frozen=True, repr=False)
class Diagnosis(Shown):
    """Why an agent loses.

    Attributes:
        loss: The win chance that its moves give away in a game.
        ci95: The 95% interval of `loss`. It allows for the dice, and not for the judge's errors.
        kinds: Each kind of mistake that it made, dearest first. Their losses add up to `loss`.
        worst: Its dearest decisions, worst first.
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

    @property
    def mistakes(self) -> int:
        """The decisions that lost anything."""
        return sum(kind.decisions for kind in self.kinds)

    def to_dict(self) -> dict[str, Any]:
        """What `ludo diagnose --json` prints."""
        return {
            "version": FORMAT_VERSION,
            **vars(self),
            "evaluation": self.evaluation.to_dict(),
            "ci95": list(self.ci95),
            "rules": self.rules.to_dict(),
            "kinds": [kind.to_dict() for kind in self.kinds],
            "worst": [decision.to_dict() for decision in self.worst],
        }

    def save_html(self, path: PathLike) -> None:
        """Write one page that needs no network: the split as a chart, and the worst positions."""
        check_writable(path, suffixes=_PAGE_SUFFIXES)
        write_atomically(path, report_page(self, " ".join(self._trust())))

    def _trust(self) -> list[str]:
        if self.exact_decisions == self.decisions > 0:
            return ["Judged by the exact table, so the only uncertainty is that of the intervals."]
        share = self.exact_decisions / max(self.decisions, 1)
        exact = f", with {share:.0%} of the decisions exact" if self.exact_decisions else ""
        return [
            f"Judged by {self.judge}{exact}.",
            "The intervals leave out the judge's own errors: check a single move with rollouts.",
        ]

    def _title(self) -> str:
        played = self.evaluation
        return (
            f"{played._title()}\n"
            f"It wins {played.win_rate:.1%} ({percent_range(played.ci95)}), and errs in "
            f"{self.mistakes:,} of {self.decisions:,} decisions."
        )

    def _tables(self) -> list[TextTable]:
        def row(name: str, part: "MistakeKind | Diagnosis", made: int, of: int) -> tuple[str, ...]:
            counts = f"{made / self.games:.2f}", f"{made / max(of, 1):.0%}"
            return name, f"{part.loss:.2%}", percent_range(part.ci95), *counts

        kinds = [row(kind.name, kind, kind.decisions, kind.opportunities) for kind in self.kinds]
        kinds.append(row("all", self, self.mistakes, self.decisions))
        worst = [line for each in self.worst[:_WORST_PRINTED] for line in _rows(each)]
        return [
            TextTable(("Mistake", "Lost a game", "95% interval", "Times a game", "Rate"), kinds),
            *([TextTable(("The worst decisions", "Chance"), worst)] if worst else []),
        ]

    def _notes(self) -> list[str]:
        return ["Rate is how often it made a mistake when it could have.", *self._trust()]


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
    workers: int | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> Diagnosis:
    """Play many games and judge each of the agent's decisions, as `ludo diagnose` does.

    The arguments that are not listed here are those of `evaluate`, and so are the deals.

    Args:
        judge: An agent with win chances. By default the champion, with the exact table wherever
            it applies. That table is solved and cached on first use.
        worst: How many of the dearest decisions to keep.
        out: Where to write the report, as `Diagnosis.save_html` does.

    Example:
        >>> report = diagnose("easy", rules={"players": 2}, games=24, seed=0, judge="champion:0")
        >>> abs(sum(kind.loss for kind in report.kinds) - report.loss) < 1e-12
        True
    """
    worst = whole_number("worst", worst, 0, _MOST_WORST)
    if out is not None:
        check_writable(out, suffixes=_PAGE_SUFFIXES)
    trust: dict[str, Any] = {"allow_pickle": allow_pickle, "trust_code": trust_code}
    (match,) = set_up(
        [agent], opponent, rules, seed, partner=partner, players=players, workers=workers, **trust
    )
    games = whole_number("games", games, 2 * match.deal_size, MAX_GAMES)  # For an interval.
    ready = judge_of(loaded(judge, **trust), match.rules)
    with progress_bar(f"Judging {games:,} games", progress) as report:
        evaluation, found = judge_games(match, ready, range(games), worst, report)

    with match.entrants[0].playing(0) as player:
        dearest = [with_policy(decision, player) for decision in found.total.worst]
        kinds = [
            MistakeKind(
                name=name,
                meaning=meaning,
                loss=lost.mean,
                ci95=lost.ci95,
                decisions=lost.mistakes,
                opportunities=lost.opportunities,
                example=with_policy(example, player),
            )
            for (name, meaning, _), lost in zip(KINDS, found.kinds, strict=True)
            for example in lost.worst
        ]
    diagnosis = Diagnosis(
        agent=evaluation.agent,
        judge=ready.name,
        rules=match.rules,
        games=games,
        evaluation=evaluation,
        decisions=found.decisions,
        exact_decisions=found.exact,
        loss=found.total.mean,
        ci95=found.total.ci95,
        kinds=sorted(kinds, key=lambda kind: -kind.loss),
        worst=dearest,
    )
    if out is not None:
        diagnosis.save_html(out)
    return diagnosis
