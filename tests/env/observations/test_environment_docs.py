import re

import ludo_env
from ludo_env import Rules
from support import ROOT

PAGE = (ROOT / "docs" / "observations.md").read_text(encoding="utf-8")


def test_the_page_gives_each_observations_type_and_shape():
    for name in ("tactical", "onehot", "board"):
        spaces = [
            ludo_env.env(Rules(players), name).observation_space("player_0")["observation"]
            for players in (2, 4)
        ]
        shapes = r" \| ".join(" . ".join(map(str, space.shape)) for space in spaces)
        assert re.search(rf"\| `{name}` \| {spaces[0].dtype}.*\| {shapes} \|", PAGE)
