"""A replay as one HTML file that needs no server: the served page, with a game inside."""

import base64
import hashlib
import json
import re

from ludo_app.web import STATIC, views
from ludo_env import Game

_ASSETS = re.compile(r"<!-- assets -->.*<!-- /assets -->", re.DOTALL)


def replay_page(game: Game) -> str:
    style = "".join(_read(sheet.name) for sheet in sorted(STATIC.glob("*.css")))
    modules = {script.name: _data_url(script.name) for script in sorted(STATIC.glob("*.js"))}
    import_map = json.dumps({"imports": modules})
    # With every "<" escaped, no name can close the element that holds the data.
    data = json.dumps({"art": views.art(), "replay": views.replay(game)}, separators=(",", ":"))
    data = data.replace("<", "\\u003c")
    policy = (
        f"default-src 'none'; img-src data:; style-src {_fingerprint(style)}; "
        f"script-src data: {_fingerprint(import_map)}"
    )
    assets = (
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<style>{style}</style>\n"
        f'<script type="importmap">{import_map}</script>\n'
        f'<script type="application/json" id="embedded">{data}</script>\n'
        f'<script type="module" src="{modules["main.js"]}"></script>'
    )
    return _ASSETS.sub(lambda _: assets, _read("index.html"))


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _data_url(name: str) -> str:
    # A data URL has no folder for "./" to start from, so imports go through the import map.
    source = _read(name).replace('from "./', 'from "')
    return f"data:text/javascript;charset=utf-8;base64,{base64.b64encode(source.encode()).decode()}"


def _fingerprint(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
