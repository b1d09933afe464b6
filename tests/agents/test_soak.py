import re

import numpy as np
from typer.testing import CliRunner

from ludo_agents.analysis import soak
from ludo_app.cli import app
from ludo_env.core.flags import NO_STACKING


def test_a_short_soak_finds_nothing():
    result = CliRunner().invoke(app, ["soak", "--games", "1e3"])
    assert result.exit_code == 0
    assert re.match(r"1,000 games and .* under 1,000 rule sets", result.stdout)


def test_the_soak_notices_a_broken_rule(monkeypatch):
    def deal_with_stacks(tables, starts, keys):
        starts["red_yellow"] = np.int64(0x0707070739393939)
        real_deal(tables, starts, keys)

    real_deal, real_pack = soak.deal_all, soak.pack
    monkeypatch.setattr(soak, "deal_all", deal_with_stacks)
    monkeypatch.setattr(soak, "pack", lambda rules: real_pack(rules) | NO_STACKING)
    result = CliRunner().invoke(app, ["soak", "--games", "200"])
    assert result.exit_code == 1
    assert " at 'red:" in result.stdout
