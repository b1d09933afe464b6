import dataclasses
import json
import pickle
import sys

import numpy as np
import pytest
import safetensors.numpy

import ludo_agents
from ludo_agents.models.model_file import Model
from ludo_env import LudoError, Position, Rules
from support import FIXTURES

MODEL = FIXTURES / "run-td-v1" / "best.safetensors"
POSITION = Position(Rules(players=2), {"red": (1, 20, -1, 53), "yellow": (30, 9, 9, -1)})


@pytest.mark.parametrize("name", ["Hard", " hard ", "CHAMPION:1", str(MODEL), f"{MODEL.parent}:2"])
def test_names_files_and_folders_load_and_survive_pickling(name):
    agent = ludo_agents.load(name)
    assert pickle.loads(pickle.dumps(agent)).choose(POSITION, 3) == agent.choose(POSITION, 3)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("hrad", "Did you mean 'hard'"),
        ("champoin:2", "Did you mean 'champion'"),
        ("", "unknown agent"),
        ("champion:7", "depth must be a whole number from 0 to 6"),
        ("champion:-1", "depth must be"),
        ("hard:2", "only the champion"),
        ("runs/nowhere", "no run folder or model file"),
        (str(MODEL.parents[1]), "not a run folder"),
        ("no_such_module:agent", "No module named 'no_such_module'"),
        ("math:pi", "is no agent"),
    ],
)
def test_bad_names(name, cause):
    with pytest.raises(LudoError, match=cause):
        ludo_agents.load(name)


def test_a_users_object_class_or_factory(tmp_path, monkeypatch):
    (tmp_path / "my_bots.py").write_text(
        "class Last:\n"
        "    def __init__(self, seed=None): self.seed = seed\n"
        "    def choose(self, position, die): return position.legal_moves(die)[-1]\n"
        "ready = Last()\n"
        "def make(): return Last()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    agents = [ludo_agents.load(f"my_bots:{name}", seed=4) for name in ("Last", "ready", "make")]
    assert [(agent.choose(POSITION, 3), agent.seed) for agent in agents] == [
        (3, 4),
        (3, None),
        (3, None),
    ]
    del sys.modules["my_bots"]


def test_a_zip_is_not_unpickled_without_the_flag(tmp_path):
    (tmp_path / "model.zip").touch()
    with pytest.raises(LudoError, match="allow_pickle=True"):
        ludo_agents.load(tmp_path / "model.zip")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda raw: raw[:-9], "damaged"),
        (lambda raw: raw[:-9] + bytes([raw[-9] ^ 1]) + raw[-8:], "checksum"),
        (lambda raw: raw.replace(b'\\"players\\": 2', b'\\"players\\": 3'), "checksum"),
        (lambda raw: b"", "damaged"),
        (lambda raw: pickle.dumps(print), "not a safetensors model"),
        (lambda raw: safetensors.numpy.save({"a": np.zeros(1)}), "not a Ludo model"),
        (lambda raw: safetensors.numpy.save({}, {"ludo": json.dumps({"version": 9})}), "newer"),
    ],
)
def test_damaged_files(tmp_path, damage, cause):
    (tmp_path / "model.safetensors").write_bytes(damage(MODEL.read_bytes()))
    with pytest.raises(LudoError, match=rf"model\.safetensors: .*{cause}"):
        ludo_agents.load(tmp_path / "model.safetensors")


@pytest.mark.parametrize(
    ("fields", "tensors", "cause"),
    [
        ({"feature_version": 99}, {}, "feature version 99"),
        ({"kind": "checkpoint"}, {}, "needs a value or policy model"),
        ({}, {"first": np.zeros((5, 64))}, "first has the shape"),
        ({}, {"output_bias": np.full(4, np.nan)}, "not finite"),
        ({}, {"first": np.zeros((len(Model.load(MODEL).tensors["first"]), 0))}, "first is empty"),
    ],
)
def test_mismatched_files(tmp_path, fields, tensors, cause):
    model = Model.load(MODEL)
    changed = dataclasses.replace(model, tensors={**model.tensors, **tensors}, **fields)
    changed.save(tmp_path / "model.safetensors")
    with pytest.raises(LudoError, match=cause):
        ludo_agents.load(tmp_path / "model.safetensors")


def test_a_network_refuses_another_number_of_players():
    with pytest.raises(LudoError, match="trained for 2 players, but the game has 4"):
        ludo_agents.load(MODEL).choose(Position.start(Rules()), 6)
