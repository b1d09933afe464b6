"""What `ludo analyse` says about a whole game."""

from pathlib import Path

from ludo_agents.analysis.games import BLUNDER, Analysis, Decision, analyse_game
from ludo_agents.analysis.plot import check_plot, plot_chances
from ludo_agents.search.expectimax import SearchAgent
from ludo_agents.solver.endgame import judge_for
from ludo_agents.solver.solution import in_endgame
from ludo_app.console import notice, print_json, print_table, progress_bar
from ludo_env import Game, Position
from ludo_env.core.board import HOME, YARD
from ludo_env.position import to_states
from ludo_env.render.commentary import colours_of, headline


def report_game(game: Game, agent: SearchAgent, plot: Path | None, json: bool) -> None:
    if plot:
        check_plot(plot)
    judge = judge_for(agent.search, game.rules)
    with progress_bar("Analysing") as report:
        analysis = analyse_game(game, judge.search, report)
    solved = in_endgame(game.rules, to_states(turn.before for turn in game.turns))
    endgame = int(solved.argmax()) if solved.any() else None
    exact_from = endgame if judge.exact_endgame else None
    if json:
        setup = {"agent": agent.name, "rules": game.rules.to_dict(), "exact_from": exact_from}
        print_json(analysis.to_dict() | setup | {"exact_endgame": judge.exact_endgame})
    else:
        ending = "unfinished" if game.position.winner is None else headline(game.position).lower()
        print(f"{len(game.turns):,} rolls, {ending}")
        print(judged_by(agent.name, judge.exact_endgame, endgame))
        print()
        _print_tables(game, analysis)
        if not plot:
            notice("To draw the win chances through the game, add --plot chances.png")
    if plot:
        plot_chances(game, analysis, plot, exact_from)
        notice(f"Saved the plot to {plot}")


def judged_by(name: str, exact_endgame: bool, endgame: int | None) -> str:
    """Where the figures come from. `endgame` counts the rolls before the solved endgame begins."""
    if not exact_endgame:
        hint = "" if endgame is None else f" For an exact endgame, use --agent {name}+exact."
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


def _print_tables(game: Game, analysis: Analysis) -> None:
    print_table(
        ("Roll", "Colour", "Die", "Played", "Best", "Chance", "Lost", ""),
        [_decision_row(game, decision) for decision in analysis.decisions],
        text=5,
    )
    print()
    print_table(
        ("Player", "Colour", "Decisions", "Blunders", "Error", "Luck", "Own rolls"),
        [
            (
                totals.name,
                " and ".join(colours_of(game.start, player)),
                str(totals.decisions),
                str(totals.blunders),
                f"{totals.error:.1%}",
                f"{totals.luck:+.1%}",
                f"{totals.own_luck:+.1%}",
            )
            for player, totals in enumerate(analysis.players)
        ],
        text=2,
    )
    print(
        "\nA move is piece: from-to, with * for a capture. "
        f"A blunder loses {BLUNDER:.0%} or more.\n"
        "Luck is what all the dice did to a player's chance; own rolls are a part of it."
    )


def _decision_row(game: Game, decision: Decision) -> tuple[str, ...]:
    before, erred = game.turns[decision.turn].before, decision.best != decision.played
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
