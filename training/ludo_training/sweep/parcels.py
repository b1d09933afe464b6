"""A trial for a machine that shares no disk with ours: files go out and come back as bytes."""

import dataclasses
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ludo_agents.parallel.copies import own_modules
from ludo_agents.registry import BEST_MODEL, NAMES, load
from ludo_env.files.storage import write_atomically
from ludo_env.files.validation import canonical
from ludo_training.config import Config
from ludo_training.ppo.settings import SELF
from ludo_training.runs.folder import RunFolder
from ludo_training.sweep.trial import RESULT_FILE, Trial

Files = dict[str, bytes]
"""Contents by relative path."""

_SEARCH_SUFFIX = re.compile(r"(:\d+)?(\+exact)?$", re.I)


@dataclass(frozen=True)
class Parcel:
    trial: Trial
    run: Files  # What an unfinished run has so far.
    models: dict[str, bytes]  # The opponents that are files, by their names in the config.
    code: Files  # The modules of opponents that the user wrote.

    @classmethod
    def of(cls, trial: Trial) -> "Parcel":
        models, code = {}, {}
        for opponent in trial.config.ppo.opponents if trial.config.algo == "ppo" else ():
            name = _SEARCH_SUFFIX.sub("", opponent.strip())
            path = Path(name).expanduser()
            if canonical(name) in (*NAMES, SELF):
                continue
            if path.exists():
                models[opponent] = (path / BEST_MODEL if path.is_dir() else path).read_bytes()
            else:
                load(opponent)  # Imports its module, and those that it needs.
                code = _own_code()
        return cls(trial, _files_of_run(trial.folder), models, code)

    def run_elsewhere(self) -> Files:
        with tempfile.TemporaryDirectory(prefix="ludo-") as scratch:
            code, folder = Path(scratch, "code"), Path(scratch, "run")
            _write(code, self.code)
            _write(folder, self.run)
            config, run = self._config_for(Path(scratch)), RunFolder(folder)
            if run.holds_run():
                run.write_config(config)
            sys.path.append(str(code))
            try:
                Trial(config, folder).run()
            finally:
                sys.path.remove(str(code))
            run.write_config(self.trial.config)
            return _files_of_run(folder)

    def bring_back(self, files: Files) -> None:
        """In an order that leaves a run that can be resumed, wherever it is cut short."""
        config = RunFolder(self.trial.folder).config_file.name
        order = sorted(files, key=lambda name: (name != config, name == RESULT_FILE))
        _write(self.trial.folder, {name: files[name] for name in order})

    def _config_for(self, scratch: Path) -> Config:
        """Write the opponents' files into `scratch`, and name them by their new paths."""
        config, opponents = self.trial.config, list(self.trial.config.ppo.opponents)
        for index, opponent in enumerate(opponents):
            if opponent in self.models:
                path = scratch / f"opponent-{index}.safetensors"
                write_atomically(path, self.models[opponent])
                name = opponent.strip()
                opponents[index] = f"{path}{name.removeprefix(_SEARCH_SUFFIX.sub('', name))}"
        ppo = dataclasses.replace(config.ppo, opponents=tuple(opponents))
        return dataclasses.replace(config, ppo=ppo)


def _own_code() -> Files:
    """Laid out so that the modules can be imported from one folder."""
    code = {}
    for module in own_modules():
        name = module.__name__.replace(".", "/") + (
            "/__init__" if hasattr(module, "__path__") else ""
        )
        code[f"{name}.py"] = Path(module.__file__ or "").read_bytes()
    return code


def _files_of_run(folder: Path) -> Files:
    files = (file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content)
