"""A sweep's file of base settings, a grid and seeds, and the training runs that it asks for.

A *cell* is one combination of the grid's values, and a *trial* is one cell with one seed.
"""

import dataclasses
import itertools
import json
import math
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Interval

from ludo_agents.loading.names import AgentName, Identity, modules_named, parse_name
from ludo_agents.workers.jobs import local_copy, running
from ludo_env.errors import LudoError, brief, located
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import write_atomically
from ludo_env.files.validation import canonical, check_version, convert, named_fields
from ludo_training.config import BUDGETS, Config, Settings, as_in_a_file, merged
from ludo_training.runs import parts
from ludo_training.runs.folder import CurvePoint, RunFolder
from ludo_training.training import run_config

_FORMAT_VERSION = 1
_MAX_CELLS = 1000
_MAX_SEEDS = 100
_DEFAULT_SEEDS = 3

_SET_BY_THE_SWEEP = {"seed": "use seeds at the top level", "workers": "each run gets one core"}


@dataclass(frozen=True)
class Cell:
    """One combination of the grid's values."""

    values: tuple[str, ...]  # One for each axis, as text.
    config: Config  # It has no seed yet.


@dataclass(frozen=True)
class Plan:
    axes: tuple[str, ...]
    cells: tuple[Cell, ...]
    seeds: tuple[int, ...]

    @classmethod
    def from_dict(
        cls, data: Mapping[str, Any], with_defaults: Callable[[Settings], Settings] = dict
    ) -> "Plan":
        """Check every cell. `with_defaults` may fill in what a cell's settings leave open."""
        check_version(data, _FORMAT_VERSION)
        fields = named_fields(as_in_a_file(data), ("version", "seeds", "base", "grid"))
        with located("base"):
            base = merged(_table(fields.get("base", {})))
        with located("grid"):
            grid = _axes(_table(fields.get("grid", {})))

        cells: dict[str, Cell] = {}
        for values in itertools.product(*grid.values()):
            settings = _settings(base, dict(zip(grid, values, strict=True)))
            cell = Cell(tuple(map(_text, values)), Config.from_dict(with_defaults(settings)))
            parts.require_names(cell.config)
            twin = cells.setdefault(json.dumps(cell.config.to_dict()), cell)
            if twin is not cell:
                first, second = (", ".join(each.values) for each in (twin, cell))
                raise LudoError(f"grid: ({first}) and ({second}) would train the same thing")
        return cls(tuple(grid), tuple(cells.values()), _seeds(fields.get("seeds", _DEFAULT_SEEDS)))


def _table(section: object) -> Mapping[str, Any]:
    if not isinstance(section, Mapping):
        raise LudoError(f"expected a section of training settings, not {brief(section)}")
    return section


def _axes(grid: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The values of each setting that varies, by its dotted name, such as `ppo.reward`."""
    axes = {}
    for name, given in _leaves(grid):
        values = given if isinstance(given, list) else [given]
        if not values:
            raise LudoError(f"{name} has no values")
        if name == "rules" and all(isinstance(value, str) for value in values):
            name = "rules.preset"
        if name in axes:
            raise LudoError(f"{name} is given twice")
        axes[name] = values
    size = math.prod(map(len, axes.values()))
    if size > _MAX_CELLS:
        raise LudoError(f"{size:,} settings are more than the limit of {_MAX_CELLS:,}")
    return axes


def _leaves(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{canonical(str(key))}.")
        else:
            yield prefix + canonical(str(key)), value


def _settings(base: Settings, changes: Settings) -> Settings:
    """The base with one value of each axis laid over it."""
    with located("grid"):
        settings = merged(base, changes)
    for name, value in changes.items():
        if value is None and _look_up(name, base) is not None:
            raise LudoError(f"grid: None cannot undo the base's {name}: set it in the grid alone")
    for name, advice in _SET_BY_THE_SWEEP.items():
        if name in settings:
            raise LudoError(f"{name} cannot be set in a sweep's base or grid: {advice}")
    if not settings.keys() & {*BUDGETS, "task"}:
        raise LudoError("base: give each run a budget, as minutes or steps")
    return settings | {"workers": 1}


def _look_up(dotted_name: str, settings: Settings) -> object:
    found: object = settings
    for key in dotted_name.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    return found


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _seeds(given: object) -> tuple[int, ...]:
    """From a list of seeds, or from how many there are."""
    if not isinstance(given, list):
        count = convert("seeds", given, Annotated[int, Interval(ge=1, le=_MAX_SEEDS)])
        return tuple(range(1, count + 1))
    seeds = convert("seeds", given, tuple[Annotated[int, Interval(ge=0, lt=2**63)], ...])
    if not 1 <= len(seeds) <= _MAX_SEEDS or len(set(seeds)) < len(seeds):
        raise LudoError(f"seeds: give from 1 to {_MAX_SEEDS} different seeds, not {brief(given)}")
    return tuple(seeds)


# Running the trials, here or on Ray.

_RESULT_FILE = "result.json"
_RESULT_VERSION = 1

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
        data = {"version": _RESULT_VERSION} | dataclasses.asdict(result)
        write_atomically(self.folder / _RESULT_FILE, json.dumps(data) + "\n")

    def result(self) -> TrialResult:
        import pydantic

        path = self.folder / _RESULT_FILE
        text = read_text(path)
        with located(path):
            try:
                data = parse_json(text)
                check_version(data, _RESULT_VERSION, required=True)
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
