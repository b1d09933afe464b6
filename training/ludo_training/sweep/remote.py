"""A trial for a machine that shares no disk with ours: files go out and come back as bytes."""

import pickle
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ludo_agents.loading.names import parse_name
from ludo_agents.loading.registry import load
from ludo_agents.parallel.copies import pickled_with_code
from ludo_env.files.imports import STAND_INS, import_named, is_import_path
from ludo_env.files.storage import write_atomically
from ludo_env.files.validation import canonical
from ludo_training.config import Config
from ludo_training.loop import starting_point
from ludo_training.ppo.settings import SELF
from ludo_training.runs.folder import RunFolder
from ludo_training.sweep.trial import RESULT_FILE, Trial

Files = dict[str, bytes]
"""Contents by relative path."""


def named_in(config: Config) -> dict[str, Any]:
    """The user's own agents, models and functions that a config names, loaded."""
    ppo, found = config.ppo, dict[str, Any]()
    for name in (*ppo.opponents, ppo.partner, config.measured_against):
        if canonical(name) != SELF:
            agent = load(name, config.seed or 0, trust_code=config.trust_code)
            found |= {} if parse_name(name).kind == "shipped" else {str(parse_name(name)): agent}
    for name in filter(is_import_path, (ppo.observation, ppo.reward, ppo.chosen_network)):
        found[name] = import_named(name)
    if config.init_from:
        found[f"init_from {config.init_from}"] = starting_point(config.init_from)
    return found


@dataclass(frozen=True)
class RemoteTrial:
    trial: Trial
    so_far: Files  # What an unfinished run has.
    stand_ins: bytes

    @classmethod
    def of(cls, trial: Trial) -> "RemoteTrial":
        return cls(trial, _files_of_run(trial.folder), pickled_with_code(named_in(trial.config)))

    def run(self) -> Files:
        with tempfile.TemporaryDirectory(prefix="ludo-") as scratch:
            _write(folder := Path(scratch), self.so_far)
            STAND_INS.update(pickle.loads(self.stand_ins))
            try:
                Trial(self.trial.config, folder).run()
            finally:
                STAND_INS.clear()
            return _files_of_run(folder)

    def bring_back(self, files: Files) -> None:
        """In an order that leaves a run that can be resumed, wherever it is cut short."""
        config = RunFolder(self.trial.folder).config_file.name
        order = sorted(files, key=lambda name: (name != config, name == RESULT_FILE))
        _write(self.trial.folder, {name: files[name] for name in order})


def _files_of_run(folder: Path) -> Files:
    files = (file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content)
