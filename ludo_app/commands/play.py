"""`ludo play`."""

from typing import Annotated, Any

import typer

from ludo_app.commands import options
from ludo_app.console import notice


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
    allow_pickle: options.AllowPickle = False,
    trust_code: options.TrustCode = False,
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
        return loader(name, seed, allow_pickle=allow_pickle, trust_code=trust_code)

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
