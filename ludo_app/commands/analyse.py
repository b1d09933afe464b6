"""`ludo analyse`: a saved game, or one position and a die."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ludo_app.commands import options
from ludo_app.console import notice, print_result, results_only

if TYPE_CHECKING:
    from ludo_env import Game, Position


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
    rollouts: Annotated[
        int | None, options.count_option("Play each move of --position or --roll out N times.")
    ] = None,
    rollout_agent: Annotated[
        str | None,
        typer.Option(metavar="AGENT", help="Plays the rollouts. Default: the judge, unsearched."),
    ] = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    allow_pickle: options.AllowPickle = False,
    trust_code: options.TrustCode = False,
    json: options.Json = False,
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
    trust = {"allow_pickle": allow_pickle, "trust_code": trust_code}
    if game is not None and roll is None:
        meant_for = "one decision: pick it with --roll"
        _refuse(meant_for, rollouts=rollouts, rollout_agent=rollout_agent)
        return _report_game(game, agent, trust, plot, json)

    _refuse("a whole game", plot=plot)
    before: Position | str
    if game is not None and roll is not None:
        before, die, played = _roll_of(Game.load(game), roll)
    elif position is not None and die is not None:
        before, played = position, None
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
            workers=workers,
            progress=True,
            **trust,
        )
    print_result(analysis, json)


def _report_game(
    game: Path, agent: str, trust: dict[str, bool], plot: Path | None, json: bool
) -> None:
    import ludo_agents
    from ludo_agents.display.showing import check_plot

    if plot:
        check_plot(plot)
    with results_only():
        analysis = ludo_agents.analyse(game, agent, progress=True, **trust)
    print_result(analysis, json)
    if plot:
        analysis.plot(plot)
        notice(f"Saved the plot to {plot}")
    elif not json:
        notice("To draw the win chances through the game, add --plot chances.png")


def _refuse(meant_for: str, **flags: object) -> None:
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
