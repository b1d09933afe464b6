"""With an empty cache, one game runs its kernels as Python, and must play as machine code does."""

import copy
import hashlib
import os
import random
import subprocess
import sys
import threading

import gymnasium
import numpy as np
import pytest

import ludo_env
from ludo_env.compiled import jit
from ludo_env.core.arithmetic import inline
from ludo_env.files.storage import cache_folder
from ludo_env.rules import draw_rules

BOTS = ("hard", "normal", "easy", "random")


def pettingzoo_game(seed, **options):
    env, rng = ludo_env.env(**options), random.Random(seed)
    env.reset(seed=seed)
    env = copy.deepcopy(env) if seed % 2 else env
    for agent in env.agent_iter():
        seen, reward, terminated, truncated, info = env.last()
        yield agent, seen["observation"].tolist(), reward, terminated, info
        legal = np.flatnonzero(seen["action_mask"]).tolist()
        env.step(None if terminated or truncated else rng.choice(legal))
    yield env.state().tolist()


def gymnasium_steps(seed, **options):
    env, rng = gymnasium.make("ludo_env:Ludo-v0", **options), random.Random(seed)
    env.reset(seed=seed)
    for _ in range(15):
        seen, reward, terminated, truncated, info = env.step(rng.randrange(4))
        yield seen.tolist(), reward, terminated, truncated, str(info)
        if terminated or truncated:
            env.reset()


def digest_of_games(halfway=lambda: None):
    """Every bot, reward and light observation, under the presets and under random rules."""
    rng, steps = random.Random(0), []
    presets = [ludo_env.Rules.preset(name, players=2) for name in ("classic", "danish")]
    all_rules = [*presets, *(draw_rules(rng, pieces=2) for _ in range(4))]
    for seed, rules in enumerate(all_rules):
        options = {"rules": rules, "reward": ("win", "place", "shaped")[seed % 3]}
        steps += pettingzoo_game(seed, opponents=BOTS[seed % 4] if seed else None, **options)
        illegal = ("random", "lose")[seed % 2]
        steps += gymnasium_steps(seed, opponents=BOTS[-seed % 4], illegal=illegal, **options)
    for number, step in enumerate(pettingzoo_game(9, opponents="hard")):
        steps.append(step)
        if number == 3:
            halfway()
    return hashlib.sha256(repr(steps).encode()).hexdigest()


def in_new_process(cache, *arguments):
    env = os.environ | {"LUDO_CACHE_DIR": str(cache)}
    result = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


def test_python_plays_as_machine_code_does_and_can_hand_over_within_a_game(tmp_path):
    jit.use_machine_code()
    expected = digest_of_games()
    assert in_new_process(tmp_path, __file__, str(cache_folder())).stdout == expected
    assert list(tmp_path.rglob("*.bin")) == []


def test_one_game_compiles_nothing_and_says_nothing(tmp_path):
    code = f"import runpy; [*runpy.run_path({__file__!r})['pettingzoo_game'](0)]"
    assert in_new_process(tmp_path, "-c", code).stderr == ""
    assert list(tmp_path.rglob("*.bin")) == []


@pytest.mark.parametrize(
    "work",
    ["keys_from_seed(0, 2)", f"[derive_key(n, 0) for n in range({jit.PYTHON_CALLS + 1})]"],
)
def test_real_work_is_compiled_and_cached(tmp_path, work):
    in_new_process(tmp_path, "-c", f"from ludo_env.compiled.dice import *; {work}")
    assert len(list(tmp_path.rglob("*.bin"))) == 1


def test_a_long_wait_is_explained_once(tmp_path, monkeypatch, caplog):
    jit.use_machine_code()
    monkeypatch.setenv("LUDO_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "_notice_given", threading.Lock())
    monkeypatch.setattr(jit, "SILENT_SECONDS", 0)
    monkeypatch.setattr(threading.Timer, "start", lambda timer: timer.interval > 0 or timer.run())
    before, double = jit.seconds_compiling(), inline(lambda number: 2 * number)
    assert [jit.kernel(lambda: double(1))(), jit.kernel(lambda: double(2))()] == [2, 4]
    assert caplog.messages == [jit.NOTICE]
    assert jit.seconds_compiling() > before and not jit.is_compiling()


def test_a_second_process_compiles_meanwhile_but_only_if_this_one_has_to(tmp_path, monkeypatch):
    (tmp_path / "later.py").write_text(
        "from ludo_env.compiled.jit import kernel\n"
        "second = kernel(lambda: 2)\n"
        "def warm_up():\n"
        "    second()\n"
    )
    code = (
        "import threading, later; from ludo_env.compiled import dice, jit; "
        "jit.compile_meanwhile(later.warm_up); dice.keys_from_seed(0, 2); "
        "[each.join() for each in threading.enumerate() if each.daemon]"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    in_new_process(tmp_path, "-c", code)
    (compiled,) = tmp_path.rglob("later.*.bin")
    compiled.unlink()
    in_new_process(tmp_path, "-c", code)
    assert not compiled.exists()


if __name__ == "__main__":

    def change_to_machine_code():
        os.environ["LUDO_CACHE_DIR"] = sys.argv[1]
        jit.use_machine_code()

    jit.PYTHON_CALLS = 10**9
    sys.stdout.write(digest_of_games(halfway=change_to_machine_code))
