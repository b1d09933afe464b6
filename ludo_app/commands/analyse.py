"""`ludo analyse`: a saved game, or one position and a die."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.solver_options import sized_rules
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
    rules: Annotated[
        str | None,
        typer.Option(
            metavar="PRESET|FILE",
            help="The rules of --position: classic (the default), standard or a TOML file.",
        ),
    ] = None,
    players: options.Players = None,
    agent: Annotated[
        str,
        typer.Option(
            "--agent",
            metavar="AGENT",
            help="The judge: a value network, or for one decision any agent.",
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
    from ludo_app.reports.position import RolloutRequest, report_position
    from ludo_env import Game
    from ludo_env.errors import LudoError

    if (game is None) == (position is None):
        raise LudoError("give either a saved game, or --position and --die")
    if game is not None:
        _refuse("--position, as a saved game has its own", die=die, rules=rules, players=players)
    else:
        _refuse("a saved game", roll=roll)
    if rollouts is None:
        _refuse("--rollouts", rollout_agent=rollout_agent)

    trust = {"allow_pickle": allow_pickle, "trust_code": trust_code}
    if game is not None and roll is None:
        _refuse("one decision: pick it with --roll", rollouts=rollouts)
        return _report_game(Game.load(game), agent, trust, plot, json)
    _refuse("a whole game", plot=plot)
    if game is not None and roll is not None:
        before, die, played = _roll_of(Game.load(game), roll)
    elif position is not None and die is not None:
        before, played = _parse_position(position, rules, players), None
    else:
        raise LudoError("--position needs the roll as well: give --die, from 1 to 6")
    request = RolloutRequest(rollouts, rollout_agent, seed, workers)
    report_position(before, die, played, agent, trust, request, json)


def _report_game(
    game: "Game", agent: str, trust: dict[str, bool], plot: Path | None, json: bool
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

    if number > len(game.turns):
        raise LudoError(f"there is no roll {number:,}: the game has {len(game.turns):,}")
    turn = game.turns[number - 1]
    return turn.before, turn.die, turn.piece


def _parse_position(text: str, rules: str | None, players: int | None) -> "Position":
    """Without a rules file, the position itself tells how many players and pieces there are."""
    from ludo_env import Position, Rules
    from ludo_env.core.board import COLOURS
    from ludo_env.errors import LudoError
    from ludo_env.position import MAX_TEXT_LENGTH

    pattern = rf"\b(?:{'|'.join(COLOURS)})\s*:([^a-z]*)"
    colours = re.findall(pattern, text[:MAX_TEXT_LENGTH], re.IGNORECASE)
    counts = (len(colours), colours[0].count(",") + 1 if colours else 4)
    seats, pieces = (min(max(count, 2), 4) for count in counts)
    default = Rules.preset("classic", players=seats, pieces=pieces)
    position = Position.parse(text, sized_rules(rules, players, None, default))
    if position.winner is not None:
        raise LudoError(f"the game is over in '{position}'")
    return position
