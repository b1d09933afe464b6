"""A *trial* is one cell of a sweep with one seed. This file runs them, here or on Ray."""

import dataclasses
import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ludo_agents.loading.identity import Identity, modules_named
from ludo_agents.loading.names import AgentName, parse_name
from ludo_agents.workers.jobs import local_copy, running
from ludo_env.errors import LudoError, located
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import write_atomically
from ludo_env.files.validation import check_version
from ludo_training.config import Config
from ludo_training.runs import parts
from ludo_training.runs.folder import CurvePoint, RunFolder
from ludo_training.training import run_config

_RESULT_FILE = "result.json"
_FORMAT_VERSION = 1

Files = dict[str, bytes]
"""The contents of files, by their paths within a run's folder."""


@dataclass(frozen=True)
class TrialResult:
    """What result.json holds."""

    seed: int
    games: int
    wins: int
    curve: tuple[CurvePoint, ...]


@dataclass(frozen=True)
class Trial:
    config: Config
    identities: dict[str, Identity]  # Of its parts, when the sweep started.
    folder: Path

    @property
    def is_finished(self) -> bool:
        return (self.folder / _RESULT_FILE).is_file()

    def require_unchanged(self) -> None:
        """A run that began after an edit would be filed under the contents from before it."""
        for name, identity in parts.identities_of(self.config).items():
            if identity != self.identities[name]:
                raise LudoError(f"{name} changed during the sweep: start the sweep again")

    def run(self) -> None:
        """Start or carry on. The result is written last, and marks the trial as finished."""
        self.require_unchanged()
        folder = RunFolder(self.folder)
        run = run_config(self.config, folder, resume=folder.holds_run(), purpose="sweep")
        assert self.config.seed is not None
        result = TrialResult(self.config.seed, run.result.games, run.result.wins, tuple(run.curve))
        data = {"version": _FORMAT_VERSION} | dataclasses.asdict(result)
        write_atomically(self.folder / _RESULT_FILE, json.dumps(data) + "\n")

    def result(self) -> TrialResult:
        import pydantic

        path = self.folder / _RESULT_FILE
        text = read_text(path)
        with located(path):
            try:
                data = parse_json(text)
                check_version(data, _FORMAT_VERSION, required=True)
                result = pydantic.TypeAdapter(TrialResult).validate_python(data)
            except pydantic.ValidationError:
                result = None
            if result is None or not result.curve or result.games != self.config.final_games:
                raise LudoError("damaged: delete it, and the run is measured again")
            return result


def run_here(trials: Sequence[Trial], workers: int | None, on_finished: Callable[[], None]) -> None:
    """Each trial has a new process, which imports the user's modules as they are now."""
    with running(Trial.run, trials, workers, place="processes", in_order=False) as finished:
        for _ in finished:
            on_finished()


def run_on_ray(
    trials: Sequence[Trial],
    workers: int | None,
    on_finished: Callable[[], None],
    address: str,
    out: Path,
) -> None:
    """The user's files go by Ray's `runtime_env`, and each run's files travel with its job."""
    needed = list(dict.fromkeys(path for trial in trials for path in _paths_needed_by(trial)))
    has_code = any(each.has_user_code for trial in trials for each in trial.identities.values())
    is_out_needed = any(path.is_relative_to(out.resolve()) for path in needed)
    with tempfile.TemporaryDirectory(prefix="ludo-") as empty:
        # Jobs start in this folder. Only code can read files in it that the config does not name.
        start = Path.cwd() if has_code else Path(empty)
        with running(
            _RemoteTrial.run,
            map(_RemoteTrial.of, trials),
            workers,
            address,
            place="processes",
            in_order=False,
            send=[start, *(path for path in needed if not path.is_relative_to(start))],
            leave_out=[] if is_out_needed else [out],
        ) as finished:
            for job, files in finished:
                job.bring_back(files)
                on_finished()


def _files_named_by(trial: Trial) -> dict[str, AgentName]:
    """The models, run folders and Python files among its parts, each with its absolute path."""
    parsed = {name: parse_name(name) for name in trial.identities}
    return {
        name: dataclasses.replace(file, source=str(file.path.resolve()))
        for name, file in parsed.items()
        if file.kind in ("model", "file")
    }


def _module_folders_of(trial: Trial) -> list[Path]:
    """Where its modules are imported from, unless they are installed."""
    modules = (module for name in trial.identities for module in modules_named(parse_name(name)))
    homes = (parts.home_of(str(module)) for module in modules)
    return [home.resolve() for home in homes if home]


def _paths_needed_by(trial: Trial) -> list[Path]:
    """A Python file takes its whole folder along."""
    files = _files_named_by(trial).values()
    paths = [file.path.parent if file.kind == "file" else file.path for file in files]
    return paths + _module_folders_of(trial)


@dataclass(frozen=True)
class _RemoteTrial:
    """A trial for a machine that shares no disk with this one. All its paths are this machine's."""

    trial: Trial
    run_so_far: Files
    named_files: dict[str, AgentName]
    module_folders: list[Path]

    @classmethod
    def of(cls, trial: Trial) -> "_RemoteTrial":
        trial.require_unchanged()
        folder = RunFolder(trial.folder)
        with folder.opened_for(trial.config, resume=folder.holds_run()):
            files = _read_files(trial.folder)
        return cls(trial, files, _files_named_by(trial), _module_folders_of(trial))

    def run(self) -> Files:
        """On the node: train in a scratch folder, and return its files."""
        names = {name: _name_of_copy(name, file) for name, file in self.named_files.items()}
        settings = parts.renamed(self.trial.config.to_dict(), names)
        config = Config.from_dict(settings | {"trust_code": self.trial.config.trust_code})
        identities = {names.get(name, name): each for name, each in self.trial.identities.items()}
        with (
            tempfile.TemporaryDirectory(prefix="ludo-") as scratch,
            parts.importing_from(map(local_copy, self.module_folders)),
        ):
            _write_files(Path(scratch), self.run_so_far)
            Trial(config, identities, Path(scratch)).run()
            return _read_files(Path(scratch))

    def bring_back(self, files: Files) -> None:
        """In an order that leaves a run that can be resumed, wherever it is cut short."""
        run = RunFolder(self.trial.folder)
        kept = run.config_file.name, run.description_file.name  # The node's have its own paths.
        first, last = run.checkpoint_file.name, _RESULT_FILE
        order = [first, *sorted(files.keys() - {first, last, *kept}), last]
        _write_files(run.path, {name: files[name] for name in order})


def _name_of_copy(name: str, file: AgentName) -> str:
    """What finds the file's copy on a node: its own name, if that still does."""
    copy = local_copy(file.path)
    if parse_name(name).path.resolve() == copy.resolve():
        return name
    return str(dataclasses.replace(file, source=str(copy)))


def _read_files(folder: Path) -> Files:
    files = (file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content)
