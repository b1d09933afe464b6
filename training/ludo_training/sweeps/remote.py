"""A trial for a machine that shares no disk with ours: files go out and come back as bytes."""

import dataclasses
import pickle
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ludo_agents.loading.registry import load
from ludo_agents.parallel.own_code import pickled_with_code
from ludo_env.errors import located
from ludo_env.files.imports import STAND_INS, import_named
from ludo_env.files.storage import write_atomically
from ludo_training.config import Config
from ludo_training.runs import parts
from ludo_training.runs.folder import RunFolder
from ludo_training.starting import starting_point
from ludo_training.sweeps.trial import RESULT_FILE, Trial

Files = dict[str, bytes]
"""Contents by relative path."""


def loaded_parts(config: Config) -> dict[str, Any]:
    """The user's own agents, models and functions that a config names, as `STAND_INS` has them."""
    found: dict[str, Any] = {}
    for key, name in parts.parts_of(config):
        with located(key):
            if key == "init_from":
                found[f"init_from {name}"] = starting_point(name)
            elif parts.is_function(key):
                found[name] = import_named(name)
            else:
                found[name] = load(name, config.seed or 0, trust_code=config.trust_code)
    return found


@dataclass(frozen=True)
class RemoteTrial:
    trial: Trial
    so_far: Files  # What an unfinished run has.
    stand_ins: bytes

    @classmethod
    def of(cls, trial: Trial) -> "RemoteTrial":
        trial.require_unchanged()
        stand_ins = pickled_with_code(loaded_parts(trial.config))
        return cls(trial, _files_of_run(trial.folder), stand_ins)

    def run(self) -> Files:
        with tempfile.TemporaryDirectory(prefix="ludo-") as scratch:
            _write(folder := Path(scratch), self.so_far)
            STAND_INS.update(pickle.loads(self.stand_ins))
            try:
                dataclasses.replace(self.trial, folder=folder).run()
            finally:
                STAND_INS.clear()
            return _files_of_run(folder)

    def bring_back(self, files: Files) -> None:
        """In an order that leaves a run that can be resumed, wherever it is cut short."""
        run = RunFolder(self.trial.folder)
        first = run.description_file.name, run.config_file.name, run.checkpoint_file.name
        order = [*first, *sorted(files.keys() - {*first, RESULT_FILE}), RESULT_FILE]
        _write(self.trial.folder, {name: files[name] for name in order})


def _files_of_run(folder: Path) -> Files:
    files = (file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content)
