"""`ludo analyse`, `ludo diagnose`, `ludo score` and `ludo solve`: what moves cost."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ludo_app.commands import options
from ludo_app.commands.options import (
    AGENT_HELP,
    DEFAULT_GAMES,
    Opponents,
    Partner,
)
from ludo_app.console import notice, print_result, results_only

if TYPE_CHECKING:
    from ludo_env import Game, Position

Pieces = Annotated[
    int | None, typer.Option(min=2, max=4, metavar="N", help="Number of pieces per colour.")
]


@options.with_flags(*options.JUDGE_FLAGS)
def analyse(
    game: Annotated[
        Path | None, typer.Argument(metavar="GAME.json", help="A saved game.", show_default=False)
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the game's win chances: .png, .svg or .pdf."),
    ] = None,
    roll: Annotated[
        int | None, options.count_option("Look at this roll of the game alone, counting from 1.")
    ] = None,
    position: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="In place of a game: 'red:-1,0,8,56 yellow:3,3,-1,-1 to_move:red'."
        ),
    ] = None,
    die: Annotated[
        int | None, typer.Option(min=1, max=6, metavar="N", help="The roll in --position.")
    ] = None,
    rules: options.RulesChoice = None,
    players: options.Players = None,
    agent: Annotated[
        str,
        typer.Option(
            "--agent",
            metavar="AGENT",
            help="The judge, or a trained policy to explain. For one decision, any agent.",
        ),
    ] = "champion",
    table: Annotated[
        bool, typer.Option(help="Judge a two-player endgame by the exact table, if it is cached.")
    ] = True,
    rollouts: Annotated[
        int | None, options.count_option("Play each move of --position or --roll out N times.")
    ] = None,
    rollout_agent: Annotated[
        str | None,
        typer.Option(metavar="AGENT", help="Plays the rollouts. Default: the judge at depth 0."),
    ] = None,
    seed: options.Seed = None,
    json: options.Json = False,
    **keywords: Any,
) -> None:
    """Find the best moves, the errors and the luck in a game or a position."""
    import ludo_agents
    from ludo_env import Game, LudoError

    if (game is None) == (position is None):
        raise LudoError("give either a saved game, or --position and --die")
    if game is not None:
        _refuse("--position, as a saved game has its own", die=die, rules=rules, players=players)
    else:
        _refuse("a saved game", roll=roll)
    judging = {"use_table": table, **keywords}
    if game is not None and roll is None:
        meant_for = "one decision: pick it with --roll"
        _refuse(meant_for, rollouts=rollouts, rollout_agent=rollout_agent)
        del judging["workers"]  # They are for rollouts.
        return _report_game(game, agent, judging, plot, json)

    _refuse("a whole game", plot=plot)
    before: Position | str
    if game is not None and roll is not None:
        before, die, played = _roll_of(Game.load(game), roll)
    elif position is not None and die is not None:
        before = position
        played = None
    else:
        raise LudoError("--position needs the roll as well: give --die, from 1 to 6")
    with results_only():
        analysis = ludo_agents.analyse_position(
            before,
            die,
            agent,
            played=played,
            rules=rules,
            players=players,
            rollouts=rollouts,
            rollout_agent=rollout_agent,
            seed=seed,
            progress=True,
            **judging,
        )
    print_result(analysis, json)


def _report_game(
    game: Path, agent: str, judging: dict[str, Any], plot: Path | None, json: bool
) -> None:
    import ludo_agents
    from ludo_agents.reporting import check_plot

    if plot:
        check_plot(plot)
    with results_only():
        analysis = ludo_agents.analyse(game, agent, progress=True, **judging)
    print_result(analysis, json)
    if plot:
        analysis.plot(plot)
        notice(f"Saved the plot to {plot}")
    elif not json:
        notice("To draw the win chances through the game, add --plot chances.png")


def _refuse(meant_for: str, **flags: object) -> None:
    """Raise if any of these flags was given."""
    from ludo_env.errors import LudoError

    for name, value in flags.items():
        if value is not None:
            raise LudoError(f"--{name.replace('_', '-')} is only for {meant_for}")


def _roll_of(game: "Game", number: int) -> tuple["Position", int, int | None]:
    from ludo_env.errors import LudoError

    if number == len(game.turns) + 1 and game.forfeit and game.forfeit.die:
        return game.position, game.forfeit.die, None
    if number > len(game.turns):
        raise LudoError(f"there is no roll {number:,}: the game has {len(game.turns):,}")
    turn = game.turns[number - 1]
    return turn.before, turn.die, turn.piece


@options.with_flags(*options.JUDGE_FLAGS)
def diagnose(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help=AGENT_HELP)],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write the report, with its chart and boards."),
    ] = None,
    opponent: Opponents = None,
    partner: Partner = None,
    games: Annotated[int, options.count_option("Games to play and judge.")] = 1000,
    judge: Annotated[
        str, typer.Option(metavar="AGENT", help="Who judges: an agent with win chances.")
    ] = "champion+exact",
    worst: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many of the worst positions to keep.")
    ] = 10,
    rules: options.RulesChoice = None,
    players: options.Players = None,
    seed: options.Seed = None,
    json: options.Json = False,
    **keywords: Any,
) -> None:
    """Find out why an agent loses: what each kind of mistake costs it."""
    import ludo_agents

    with results_only():
        report = ludo_agents.diagnose(
            agent,
            opponent or "hard",
            rules,
            games,
            seed,
            judge=judge,
            worst=worst,
            out=out,
            partner=partner,
            players=players,
            progress=True,
            **keywords,
        )
    print_result(report, json)
    if out:
        notice(f"Saved the report to {out}")
    elif not json:
        notice("For the chart and the boards, add --out report.html")


@options.with_flags("on_fault", "move_time", *options.JUDGE_FLAGS)
def score(
    agents: Annotated[
        list[str],
        typer.Argument(
            metavar="AGENT...", help="Names, run folders, model files or module:attribute."
        ),
    ],
    games: Annotated[
        int | None, options.count_option(f"Games for each agent. Default: {DEFAULT_GAMES:,}.")
    ] = None,
    rules: options.RulesChoice = None,
    players: options.Players = None,
    pieces: Pieces = None,
    seed: options.Seed = None,
    json: options.Json = False,
    **keywords: Any,
) -> None:
    """Score agents' moves against perfect play, in the two-piece game."""
    import ludo_agents

    with results_only():
        scores = ludo_agents.score(
            [*agents],
            rules,
            games or DEFAULT_GAMES,
            seed,
            players=players,
            pieces=pieces,
            progress=True,
            **keywords,
        )
    print_result(scores, json)


def solve(
    rules: options.RulesChoice = None,
    players: options.Players = None,
    pieces: Pieces = None,
    workers: options.Workers = None,
    json: options.Json = False,
) -> None:
    """Solve the game for two players with two pieces each, and cache the table."""
    import ludo_agents

    solved = ludo_agents.solve(
        rules, players=players, pieces=pieces, workers=workers, progress=True
    )
    print_result(solved, json)
