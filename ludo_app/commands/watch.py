"""`ludo watch` shows one game, and `ludo play` serves games to the browser."""

import sys
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ludo_app.commands import options
from ludo_app.console import notice, results_only

if TYPE_CHECKING:
    from ludo_agents import GameAnalysis
    from ludo_env import Game

_SLOWEST = 0.1
_FASTEST = 100
_TERMINAL_SECONDS_PER_ROLL = 0.4


@options.with_flags(*options.TRUST_FLAGS)
def watch(
    agents: Annotated[
        list[str] | None,
        typer.Argument(metavar="[AGENT]...", help="One agent per seat; hard fills the rest."),
    ] = None,
    replay: Annotated[
        Path | None,
        typer.Option(metavar="GAME.json|RUN", help="Show a saved game, or how a run learned."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a .gif, .mp4, .png or .html file.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="GAME.json", help="Save the game's rolls and moves.")
    ] = None,
    window: Annotated[bool, typer.Option("--window", help="Show the game in a window.")] = False,
    annotate: Annotated[
        bool,
        typer.Option(
            "--annotate", help="Add the win chances, each policy's probabilities and the blunders."
        ),
    ] = False,
    speed: Annotated[float, typer.Option(metavar="X", help="Playback speed, 0.1 to 100.")] = 1.0,
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    **keywords: Any,
) -> None:
    """Watch one game: in the terminal, in a window, or as a file."""
    import ludo_agents
    from ludo_app.web.export import SUFFIXES as PAGES
    from ludo_app.web.export import save_html
    from ludo_env import Game, LudoError

    if not _SLOWEST <= speed <= _FASTEST:
        raise LudoError(f"--speed must be from {_SLOWEST} to {_FASTEST}, not {speed}")
    agents = agents or []
    if replay and (players or rules or seed is not None or (agents and not annotate)):
        raise LudoError("a saved game has its own agents, players, rules and dice: give only it")
    out, save, replay = (path and path.expanduser() for path in (out, save, replay))
    is_page = out is not None and out.suffix.lower() in PAGES
    if annotate and (is_page or not (out or window)):
        raise LudoError("--annotate needs --window, or --out with a .gif, .mp4 or .png")
    if replay and replay.is_dir():
        if not (out and is_page) or save or window:
            raise LudoError(f"{replay} is a folder: a run is shown by --out learning.html alone")
        save_html(replay, out, progress=True)
        notice(f"Wrote {out}")
        return
    _check_outputs(out, is_page, save)
    with results_only():
        if replay:
            game = Game.load(replay)
        else:
            game = ludo_agents.play(agents, rules=rules, players=players, seed=seed, **keywords)
    if save:
        game.save(save)
        notice(f"Saved the game to {save}")
    analysis = None
    if annotate:
        with results_only():
            explained = _explained(agents, game, replay)
            analysis = ludo_agents.analyse(game, explained, progress=True, **keywords)
    if out:
        if is_page:
            save_html(game, out)
        elif analysis:
            analysis.save_animation(out, speed, progress=True)
        else:
            _draw(game, out, speed)
        notice(f"Wrote {out}")
    if window:
        _show_in_window(game, analysis, speed)
    if out or window:
        print(_result(game))
    else:
        _show_in_terminal(game, speed)


def _explained(agents: list[str], game: "Game", replay: Path | None) -> Any:
    """The `agent` of `analyse`: those that played, by seat, or the one given for a saved game."""
    if replay and len(agents) == 1:
        return agents[0]
    return agents + ["hard"] * (game.rules.players - len(agents))


def _check_outputs(out: Path | None, is_page: bool, save: Path | None) -> None:
    from ludo_env import LudoError
    from ludo_env.files.saved_game import check_destination
    from ludo_env.files.storage import check_writable
    from ludo_env.render.animation import SUFFIXES, check_output

    if save:
        check_destination(save)
    if out is None:
        return
    if save and save.resolve() == out.resolve():
        raise LudoError(f"--out and --save both name {out}")
    if is_page:
        check_writable(out)
    elif out.suffix.lower() in SUFFIXES:
        check_output(out)
    else:
        hint = "; --save writes a game as JSON" if out.suffix.lower() == ".json" else ""
        raise LudoError(f"--out {out}: the name must end in {', '.join(SUFFIXES)} or .html{hint}")


def _draw(game: "Game", out: Path, speed: float) -> None:
    from ludo_agents.reporting import progress_bar
    from ludo_env.render.animation import save_animation

    with progress_bar("Drawing") as report:
        save_animation(game, out, speed, report)


def _show_in_window(game: "Game", analysis: "GameAnalysis | None", speed: float) -> None:
    from ludo_env import LudoError
    from ludo_env.render.renderer import Window
    from ludo_env.render.scene import game_frames

    frames = list(analysis._frames() if analysis else game_frames(game))
    with closing(Window(speed, frames[0].moment.height)) as window:
        if not window.is_visible:
            raise LudoError("there is no display for a window; --out game.gif writes a file")
        notice("Space pauses, and Escape closes the window.")
        window.play(frames)
        window.wait_until_closed()


def _show_in_terminal(game: "Game", speed: float) -> None:
    """Animate in place. Into a pipe or a file, list the rolls and then draw the last board."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from ludo_env.render.commentary import describe
    from ludo_env.render.scene import Moment
    from ludo_env.render.text import board_text

    console = Console()
    if sys.stdout.isatty() and not console.is_dumb_terminal:
        with Live(console=console, auto_refresh=False, transient=True) as live:
            for turn in game.turns:
                board = board_text(Moment(turn.after, None, [turn], game.players))
                live.update(Text.from_ansi(board), refresh=True)
                time.sleep(_TERMINAL_SECONDS_PER_ROLL / speed)
    else:
        for number, turn in enumerate(game.turns, start=1):
            print(f"{number:>4}. {describe(turn)}")
    console.print(Text.from_ansi(board_text(Moment.last_of(game))), soft_wrap=True)


def _result(game: "Game") -> str:
    from ludo_env.render.commentary import headline

    winners = [game.players[player] for player in game.position.winners]
    rolls = len(game.turns)
    if forfeit := game.forfeit:
        who = f"{forfeit.colour.capitalize()} ({game.players[forfeit.player]})"
        return f"{who} forfeits after {rolls} rolls: {forfeit.reason}"
    if not winners:
        return f"Unfinished after {rolls} rolls"
    return f"{headline(game.position)} ({' and '.join(winners)}) after {rolls} rolls"


@options.with_flags(*options.TRUST_FLAGS)
def play(
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="AGENT", help="Offer this agent for the seats too. May be repeated."),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="P", help="0 takes any free port.")
    ] = 8456,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Listen here; 0.0.0.0 lets other devices in.")
    ] = "127.0.0.1",
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open the page.")] = False,
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    **keywords: Any,
) -> None:
    """Play, watch and review games in the browser."""
    import functools
    import threading
    import time
    import webbrowser
    from contextlib import suppress

    from ludo_agents import load
    from ludo_agents.arena.match import rules_for
    from ludo_agents.loading.names import parse_name
    from ludo_agents.loading.registry import hosted
    from ludo_env.errors import require

    require("starlette", "play")
    require("uvicorn", "play")
    from ludo_app.web.games import SessionStore, guests_of
    from ludo_app.web.server import create_app, is_loopback, listen, serving

    def load_agent(name: str) -> Any:
        # In a process of its own, a user's code can hang or crash without taking the server along.
        loader = hosted if parse_name(name).is_code else load
        return loader(name, seed, **keywords)

    with listen(host, port) as listener:
        guests = guests_of({name: functools.partial(load_agent, name) for name in agent or []})
        first_rules = rules_for(rules, players, [guest.agent for guest in guests.values()])
        store = SessionStore(first_rules, guests, seed)
        with serving(create_app(store, host), listener) as url, suppress(KeyboardInterrupt):
            if not is_loopback(listener):
                notice(f"Anyone who can reach this machine at {host} can play.")
            print(f"The table is at {url} (Ctrl-C stops it)", flush=True)
            if not no_browser:
                # Some browsers do not return until they are closed.
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            while True:
                time.sleep(1)
