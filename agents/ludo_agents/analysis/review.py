"""`analyse`: a game's errors and luck, for people to read."""

import os
from dataclasses import dataclass
from typing import Any

from ludo_agents.analysis.games import BLUNDER, Analysis, Decision, analyse_game
from ludo_agents.analysis.plot import plot_chances
from ludo_agents.arena.entrants import AgentLike
from ludo_agents.display.showing import Shown, TextTable, progress_bar, save_figure
from ludo_agents.loading.registry import load
from ludo_agents.search.expectimax import SearchAgent
from ludo_agents.solver.endgame import judge_for
from ludo_agents.solver.solution import in_endgame
from ludo_env.agent import name_of
from ludo_env.core.board import HOME, YARD
from ludo_env.errors import LudoError, brief
from ludo_env.files.storage import PathLike
from ludo_env.game import Game
from ludo_env.position import Position, to_states
from ludo_env.render.commentary import colours_of, headline


@dataclass(frozen=True, repr=False)
class GameAnalysis(Shown, Analysis):
    """What `analyse` found.

    `decisions` has each roll whose moves differed, and `players` each player's totals. `chances`
    holds everyone's chance at the start and after each roll, and `luck` what each roll gave them.
    """

    game: Game
    agent: str
    exact_endgame: bool
    _endgame: int | None  # The rolls before the solved endgame begins.

    __repr__ = Shown.__repr__

    def to_dict(self) -> dict[str, Any]:
        """What `ludo analyse --json` prints."""
        figures = Analysis(self.chances, self.luck, self.decisions, self.players).to_dict()
        setup = {"agent": self.agent, "rules": self.game.rules.to_dict()}
        return (
            figures | setup | {"exact_from": self.exact_from, "exact_endgame": self.exact_endgame}
        )

    @property
    def exact_from(self) -> int | None:
        """How many rolls were played before the exact table became the judge, if it did."""
        return self._endgame if self.exact_endgame else None

    def plot(self, path: PathLike | None = None) -> Any:
        """The chances through the game as a matplotlib figure, saved too if a path is given."""
        return save_figure(plot_chances(self.game, self, self.exact_from), path)

    def _title(self) -> str:
        end = self.game.position
        ending = "unfinished" if end.winner is None else headline(end).lower()
        judge = judged_by(self.agent, self.exact_endgame, self._endgame)
        return f"{len(self.luck):,} rolls, {ending}\n{judge}"

    def _tables(self) -> list[TextTable]:
        totals = [
            (
                each.name,
                " and ".join(colours_of(self.game.start, player)),
                str(each.decisions),
                str(each.blunders),
                f"{each.error:.1%}",
                f"{each.luck:+.1%}",
                f"{each.own_luck:+.1%}",
            )
            for player, each in enumerate(self.players)
        ]
        moves = list(map(self._decision_row, self.decisions))
        return [
            TextTable(("Roll", "Colour", "Die", "Played", "Best", "Chance", "Lost", ""), moves, 5),
            TextTable(
                ("Player", "Colour", "Decisions", "Blunders", "Error", "Luck", "Own rolls"),
                totals,
                2,
            ),
        ]

    def _decision_row(self, decision: Decision) -> tuple[str, ...]:
        before, erred = self.game.turns[decision.turn].before, decision.best != decision.played
        return (
            str(decision.turn + 1),
            decision.colour,
            str(decision.die),
            move_text(before, decision.die, decision.played),
            move_text(before, decision.die, decision.best) if erred else "same",
            f"{decision.values[decision.played]:.1%}",
            f"{decision.loss:.2%}" if erred else "",
            "blunder" if decision.blunder else "",
        )

    def _notes(self) -> list[str]:
        return [
            f"A move is piece: from-to, with * for a capture. A blunder loses "
            f"{BLUNDER:.0%} or more.",
            "Luck is what all the dice did to a player's chance; own rolls are a part of it.",
        ]


def analyse(
    game: Game | PathLike,
    agent: AgentLike = "champion",
    *,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> GameAnalysis:
    """Judge every move and roll of a game, finished or not, as `ludo analyse` does.

    Args:
        game: A `Game`, or the path of a saved one.
        agent: The judge: the champion, another value network, or an agent from `from_value`.
        allow_pickle: As for `load`.
        trust_code: As for `load`.
        progress: Show progress on standard error.

    Example:
        >>> import ludo_agents
        >>> found = analyse(ludo_agents.play(["champion", "random"], seed=1), "champion:0")
        >>> found.players[0].error < found.players[1].error
        True
    """
    if isinstance(game, str | os.PathLike):
        game = Game.load(game)
    if not isinstance(game, Game):
        raise LudoError(f"expected a Game or the path of a saved one, not {brief(game)}")
    if isinstance(agent, str | os.PathLike):
        agent = load(agent, 0, allow_pickle=allow_pickle, trust_code=trust_code)
    if not isinstance(agent, SearchAgent):
        raise LudoError(
            f"{name_of(agent)} picks moves but gives no win chances, so it cannot judge: "
            "use champion, perfect or a run of TD training"
        )
    judge = judge_for(agent.search, game.rules)
    with progress_bar("Analysing", progress) as report:
        found = analyse_game(game, judge.search, report)
    solved = in_endgame(game.rules, to_states(turn.before for turn in game.turns))
    endgame = int(solved.argmax()) if solved.any() else None
    figures = found.chances, found.luck, found.decisions, found.players
    return GameAnalysis(*figures, game, agent.name, judge.exact_endgame, endgame)


def judged_by(name: str, exact_endgame: bool, endgame: int | None) -> str:
    """Where the figures come from. `endgame` counts the rolls before the solved endgame begins."""
    if not exact_endgame:
        hint = "" if endgame is None else f" For an exact endgame, judge by {name}+exact."
        return f"Judged by {name}.{hint}"
    if endgame is None:
        return f"Judged by {name}, with the exact table wherever it looks into the endgame."
    if endgame == 0:
        return "Judged by the exact table."
    return f"Judged by {name}, and by the exact table from roll {endgame + 1}."


def move_text(position: Position, die: int, piece: int) -> str:
    """A piece by its label on the board, 1 to 4, and its progress before and after."""
    after, names = position.play(die, piece), {YARD: "yard", HOME: "home"}
    start, end = (at.pieces[position.to_move][piece] for at in (position, after))
    rivals = (colour for colour in position.pieces if colour != position.to_move)
    captures = any(position.pieces[colour] != after.pieces[colour] for colour in rivals)
    return f"{piece + 1}: {names.get(start, start)}-{names.get(end, end)}{'*' if captures else ''}"
