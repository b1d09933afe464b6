"""What programs may rely on. Add to these lists, and never take anything out.

The browser's routes are pinned in tests/app/web/test_server.py.
"""

import dataclasses
import importlib
import inspect
import subprocess
import sys

import pytest
import typer.main

import ludo_agents
import ludo_env
import ludo_training
from ludo_agents.entry_points import LudoEnv, LudoVectorEnv
from ludo_app.cli import app
from ludo_env import Game, Position, PositionBatch, Rules

EXPORTS = {
    "ludo_env": (
        "Agent Game LudoError ObservationLayout Position PositionBatch Rules SelfPlayEnv "
        "SelfPlayStep Transition Turn __version__ env observation_layout observe self_play_env"
    ),
    "ludo_agents": (
        "Agent AgentError Comparison Decision Evaluation GameAnalysis HeadToHead LoadedAgent "
        "LuckAdjusted PlayerTotals Standings __version__ analyse compare evaluate from_policy "
        "from_value league load play"
    ),
    "ludo_training": "CurvePoint LudoPolicy MaskableLudoPolicy Run __version__ make_vec_env train",
}
RULES = (
    "players pieces entry_rolls three_sixes capture_bonus home_bonus unused_six_bonus blocks "
    "safe_square_blocks exact_finish forced_capture two_colours teams"
)
EVERY_SEAT = (
    "rules observation reward auto_move render_mode illegal max_episode_steps max_cycles gamma "
    "record"
)
ONE_SEAT = (
    "rules opponents partner observation reward auto_move seat illegal max_episode_steps gamma "
    "record full_info render_mode"
)
WORK = "workers ray allow_pickle trust_code progress"
ARGUMENTS = {
    Rules: RULES,
    Rules.preset: "name changes",
    Rules.load: "path",
    Position: "rules pieces to_move sixes last_moved",
    Position.start: "rules first",
    Position.parse: "text rules",
    Position.play: "self die piece",
    Position.legal_moves: "self die",
    Game: "rules seed start players",
    Game.load: "path seed",
    Game.from_json: "text seed",
    ludo_env.env: EVERY_SEAT,
    ludo_env.self_play_env: f"num_envs {EVERY_SEAT} workers",
    ludo_env.observe: "position die observation",
    ludo_env.observation_layout: "observation rules",
    PositionBatch: "rules pieces to_move sixes last_moved",
    LudoEnv: ONE_SEAT,
    LudoVectorEnv: f"num_envs {ONE_SEAT} autoreset_mode workers",
    ludo_agents.load: "spec seed allow_pickle trust_code",
    ludo_agents.from_policy: "scores observation name",
    ludo_agents.from_value: "chances depth name",
    ludo_agents.evaluate: (
        f"agent opponent rules games seed partner players precision luck_adjusted {WORK}"
    ),
    ludo_agents.compare: f"a b opponent rules games seed partner players luck_adjusted {WORK}",
    ludo_agents.league: (
        f"agents rules games seed players mixed on_fault move_time out under {WORK}"
    ),
    ludo_agents.play: "agents rules players seed allow_pickle trust_code",
    ludo_agents.analyse: "game agent allow_pickle trust_code progress",
    ludo_training.train: (
        "config out callback resume progress algo minutes steps opponent init_from rules players "
        "seed workers trust_code"
    ),
    ludo_training.make_vec_env: "num_envs rules opponents seed options",
}
MEMBERS = {
    Rules: f"{RULES} preset load from_dict to_dict colours player_of par",
    Position: (
        "start parse rules pieces to_move player sixes last_moved winner winners places "
        "legal_moves play"
    ),
    Game: (
        "rules players start turns position die roll play save load to_json from_json "
        "save_animation"
    ),
    PositionBatch: (
        "start of rules pieces to_move player sixes last_moved winner legal_mask play afterstates "
        "observe"
    ),
    ludo_env.Transition: "before after win captures_made captures_suffered",
}
GAME, TRUST = "--players --rules", "--allow-pickle --trust-code"
MATCH = f"--opponent --partner --games --luck-adjusted {GAME} --seed --workers --ray {TRUST} --json"
FLAGS = {
    "train": (
        f"--algo --minutes --steps --out --resume --opponent --init-from {GAME} --seed --workers "
        "--trust-code"
    ),
    "bench": f"{MATCH} --precision",
    "compare": MATCH,
    "watch": f"--replay --out --save --window --speed {GAME} --seed {TRUST}",
    "play": f"--agent --port --host --no-browser {GAME} --seed {TRUST}",
    "league": (
        f"--games --out --mixed --on-fault --move-time {GAME} --seed --workers --ray {TRUST} --json"
    ),
    "analyse": (
        f"--plot --roll --position --die {GAME} --agent --rollouts --rollout-agent --seed "
        f"--workers {TRUST} --json"
    ),
    "solve": f"{GAME} --pieces --workers --json",
    "score": f"--games {GAME} --pieces --seed --workers {TRUST} --json",
    "sweep": "--out --workers --ray --json",
    "soak": "--games --seed --workers",
}


@pytest.mark.parametrize("package", EXPORTS)
def test_exports(package):
    module = importlib.import_module(package)
    assert sorted(module.__all__) == EXPORTS[package].split()
    assert all(hasattr(module, name) for name in module.__all__)


@pytest.mark.parametrize("function", ARGUMENTS, ids=lambda function: function.__qualname__)
def test_arguments(function):
    assert list(inspect.signature(function).parameters) == ARGUMENTS[function].split()


@pytest.mark.parametrize("kind", MEMBERS, ids=lambda kind: kind.__name__)
def test_members(kind):
    assert {name for name in dir(kind) if name[0] != "_"} == set(MEMBERS[kind].split())


def test_a_turns_members():
    game = Game(seed=0)
    game.play(next(iter(game.position.legal_moves(game.roll())), None))
    turn = game.turns[0]
    assert [field.name for field in dataclasses.fields(turn)] == ["before", "die", "piece", "after"]
    assert all(hasattr(turn, name) for name in ("colour", "captured", "sent_back", "pass_reason"))


def test_commands_and_flags():
    found = {
        name: {flag for parameter in command.params for flag in parameter.opts if flag[0] == "-"}
        for name, command in typer.main.get_command(app).commands.items()
    }
    assert found == {name: set(flags.split()) for name, flags in FLAGS.items()}


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import ludo_app.cli", "numpy"),
        (
            "from ludo_agents import load; from ludo_env import Position, Rules; "
            "load('champion:0').choose(Position.start(Rules()), 6)",
            "torch",
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, unwanted):
    check = f"import sys; {code}; sys.exit({unwanted!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
