"""Replays as one HTML file that needs no server: the served page, with games inside."""

import base64
import hashlib
import html
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ludo_agents.reporting import progress_bar
from ludo_app.web import views
from ludo_env import Game, LudoError
from ludo_env.errors import brief
from ludo_env.files.storage import PathLike, as_path, check_writable, write_atomically
from ludo_env.game import replayed
from ludo_env.render.commentary import without_folders
from ludo_env.rules import teams_of

if TYPE_CHECKING:
    from ludo_training import CurvePoint, Run

STATIC = Path(__file__).parent / "static"
SUFFIXES = (".html", ".htm")
MOST_EVALUATIONS = 16

_ASSETS = re.compile(r"<!-- assets -->.*<!-- /assets -->", re.DOTALL)


def save_html(shown: "Game | Run | PathLike", path: PathLike, *, progress: bool = False) -> None:
    """Write a replay page that needs no server or network, as `ludo watch --out` does.

    Args:
        shown: A `Game`, or a saved one's path. Or a training run, or its folder, whose page has
            a game on the same dice from each of the run's evaluations.
        path: Its name ends in `.html`.
        progress: Show progress on standard error.

    Examples:
        >>> import ludo_agents
        >>> save_html(ludo_agents.play(["hard", "random"]), "game.html")  # doctest: +SKIP
    """
    check_writable(path, SUFFIXES)
    if isinstance(shown, str | os.PathLike) and not as_path(shown).is_dir():
        shown = Game.load(shown)
    if isinstance(shown, Game):
        game = _without_folders(shown)
        title = " vs ".join(views.labels(game.players))
        content: views.Json = {"replays": [views.replay(views.judged(game))]}
    else:
        name, evaluations = _evaluations_of(shown)
        title = f"{name}, as training goes on"
        content = _learning(name, evaluations, progress)
    write_atomically(path, _page(title, content))


def _evaluations_of(run: "Run | PathLike") -> tuple[str, list[tuple["CurvePoint", Game]]]:
    from ludo_training import Run  # Slow to import, and a game's page does not need it.
    from ludo_training.runs.folder import RunFolder

    if isinstance(run, Run):
        folder = run.folder
        # The first evaluations of a resumed run may have no games.
        points = run.curve[len(run.curve) - len(run.replays) :]
        games = list(zip(points, run.replays, strict=True))
    elif isinstance(run, str | os.PathLike):
        folder = as_path(run)
        games = RunFolder(run).replays()
    else:
        raise LudoError(f"expected a game, a training run or the path of either, not {brief(run)}")
    if not games:
        raise LudoError(f"{folder} holds no games of a training run's evaluations")
    name = folder.resolve().name if folder else "The learner"
    return name, games


def _learning(name: str, games: Sequence[tuple["CurvePoint", Game]], progress: bool) -> views.Json:
    """A run's page. Of many evaluations it has the first, the last, and some evenly between."""
    chosen = np.unique(np.linspace(0, len(games) - 1, MOST_EVALUATIONS).round().astype(int))
    rows = []
    replays = []
    with progress_bar("Analysing", progress) as report:
        for point, game in (games[index] for index in chosen):
            analysis = views.judged(_without_folders(game))
            replays.append(views.replay(analysis))
            rows.append(
                {
                    "steps": point.steps,
                    "games": point.games,
                    "winRate": point.win_rate,
                    "ci95": (point.low, point.high),
                    "loss": sum(analysis.players[seat].error for seat in _learners_seats(game)),
                    "won": 0 in game.winners,
                }
            )
            report(len(rows) / len(chosen))
    return {"run": {"name": name, "evaluations": rows, "total": len(games)}, "replays": replays}


def _learners_seats(game: Game) -> list[int]:
    """The learner is player 0, and under teams it is its own partner too."""
    teams = teams_of(game.rules)
    return [player for player, team in enumerate(teams) if team == teams[0]]


def _without_folders(game: Game) -> Game:
    """The same game, without the folders that its agents were kept in."""
    names = without_folders(game.players)
    shared = replayed(game.start, game.turns, names)
    if game.forfeit:
        reason = game.forfeit.reason
        for path, name in zip(game.players, names, strict=True):
            reason = reason.replace(path, name)
        shared.record_forfeit(reason, game.forfeit.die)
    return shared


def _page(title: str, content: views.Json) -> str:
    style = _read("style.css")
    modules = {script.name: _data_url(script.name) for script in sorted(STATIC.glob("*.js"))}
    import_map = json.dumps({"imports": modules})
    # With every "<" escaped, no name can close the element that holds the data.
    data = json.dumps(content | {"art": views.art()}, separators=(",", ":")).replace("<", "\\u003c")
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash_source(style)}; "
        f"script-src data: {_hash_source(import_map)}"
    )
    assets = (
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<style>{style}</style>\n"
        f'<script type="importmap">{import_map}</script>\n'
        f'<script type="application/json" id="embedded">{data}</script>\n'
        f'<script type="module" src="{modules["main.js"]}"></script>'
    )
    page = _ASSETS.sub(lambda _: assets, _read("index.html"))
    return page.replace("<title>Ludo</title>", f"<title>{html.escape(title)} · Ludo</title>", 1)


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _data_url(name: str) -> str:
    # A data URL has no folder for "./" to start from, so imports go through the import map.
    source = _read(name).replace('from "./', 'from "')
    return f"data:text/javascript;charset=utf-8;base64,{base64.b64encode(source.encode()).decode()}"


def _hash_source(text: str) -> str:
    """How a Content-Security-Policy allows one inline script or style sheet."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
