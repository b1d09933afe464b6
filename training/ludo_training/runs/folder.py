"""A run on disk. Every file is replaced whole, and the checkpoint alone says how far it got."""

import dataclasses
import io
import itertools
import json
import logging
import platform
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ludo_agents.loading.names import BEST_MODEL, Identity
from ludo_agents.models.model_file import Model
from ludo_env.errors import LudoError, located, require
from ludo_env.files.reading import parse_json, read_text, read_toml
from ludo_env.files.storage import (
    PathLike,
    WriteError,
    as_path,
    derived_file,
    only_writer,
    write_atomically,
)
from ludo_env.files.validation import convert
from ludo_env.game import Game
from ludo_training.config import Config, merged
from ludo_training.runs import migrations, parts

_PACKAGES = ("ludo-env", "numpy", "numba", "gymnasium", "torch", "stable-baselines3", "sb3-contrib")
_FIXED_ON_RESUMING = ("algo", "rules", "seed", "opponent")  # And the algorithm's section, but for:
_FREE_ON_RESUMING = ("device", "torch_threads")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CurvePoint:
    """One evaluation during a run, on games that are used to pick its best model."""

    steps: int
    seconds: float
    games: int
    win_rate: float
    low: float
    """The lower end of the 95% interval."""
    high: float
    """Its upper end."""


@dataclass
class History:
    """What a run has done so far."""

    steps: int = 0
    seconds: float = 0.0
    curve: list[CurvePoint] = field(default_factory=list)


class Checkpoint(NamedTuple):
    learner: Model  # What `Learner.restore` takes.
    history: History


@dataclass(frozen=True)
class Description:
    """What run.json holds. `keys` and `homes` go by the names that config.toml gives the parts."""

    version: int = migrations.FORMAT_VERSION
    began_in: int = migrations.FORMAT_VERSION  # The run keeps that version's defaults.
    seed: int | None = None
    versions: dict[str, str] = field(default_factory=dict)  # Of Python and the libraries.
    keys: dict[str, str] = field(default_factory=dict)  # A hash of each part's file.
    keys_cover_imports: bool = False  # If so, code with another key may still be unchanged.
    homes: dict[str, str] = field(default_factory=dict)  # Relative to the run's folder.
    lookahead_before_resume: bool = False  # Resuming an older run may turn it off in config.toml.


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path)
        self.config_file = self.path / "config.toml"
        self.description_file = self.path / "run.json"
        self.checkpoint_file = self.path / "checkpoint.safetensors"
        self.best_model = self.path / BEST_MODEL
        self.last_model = self.path / "last.safetensors"
        self.curve_picture = self.path / "curve.png"
        self.curve_table = self.path / "curve.csv"
        self.tensorboard = self.path / "tensorboard"
        self.replay_folder = self.path / "replays"

    @classmethod
    def new_under(cls, parent: Path, stem: str) -> "RunFolder":
        """Making the folder claims its name, so runs that start together get one each."""
        for number in itertools.count(1):
            path = parent / f"{stem}-{number}"
            try:
                path.mkdir(parents=True)
                break
            except FileExistsError:
                if not parent.is_dir():
                    raise WriteError(f"cannot write {path}: {parent} is not a folder") from None
            except OSError as error:
                raise WriteError(f"cannot write {path}: {error.strerror or error}") from error
        return cls(path)

    @classmethod
    def latest_under(cls, parent: Path) -> "RunFolder":
        runs = [path for path in parent.glob("*") if cls(path).holds_run()]
        if not runs:
            raise LudoError(f"there is no run to resume under {parent}/: name it with --out")
        return cls(max(runs, key=lambda path: path.stat().st_mtime))

    def holds_run(self) -> bool:
        return self.config_file.is_file() and self.description_file.is_file()

    # Starting and resuming.

    @contextmanager
    def opened_for(self, config: Config, *, resume: bool) -> Iterator[Checkpoint | None]:
        """Lock the folder and store the config. Yield the checkpoint to go on from, if any."""
        parts.require_names(config)
        for module in ("tomli_w", "tensorboard", "matplotlib"):
            if find_spec(module) is None:
                require(module, "train")
        identities = parts.identities_of(config)
        check = self._require_run if resume else self._require_free
        check()
        with only_writer(self.path):
            check()  # Another run may have come and gone meanwhile.
            checkpoint = self.read_checkpoint()
            if checkpoint:
                stored = self.read_config()
                _require_same_settings(config, stored)
                self._require_same_parts(config, stored, identities)
            else:
                self._clear_results()
            self._write_config(config, identities, is_new=checkpoint is None)
            yield checkpoint

    def _require_run(self) -> None:
        if not self.holds_run():
            raise LudoError(f"there is no run to resume in {self.path}")

    def _require_free(self) -> None:
        """A run that ended before it learned anything gives way to a new one."""
        with suppress(LudoError):
            if self.read_description().versions and not self.read_checkpoint():
                return
        if self.holds_run():
            raise LudoError(
                f"{self.path} already holds a run: carry on with resume=True, or pick a new folder"
            )
        if any(not file.name.startswith(".") for file in self.path.glob("*")):
            raise LudoError(f"{self.path} is not empty: pick another folder")

    def _require_same_parts(
        self, config: Config, stored: Config, identities: Mapping[str, Identity]
    ) -> None:
        """Parts are compared by their files' bytes, or by their names if no key was stored."""
        keys = self.read_keys()
        in_use = (
            [part for part in parts.parts_in(each.to_dict()) if part.setting != "init_from"]
            for each in (config, stored)
        )
        for (setting, name), (_, stored_name) in dict.fromkeys(zip(*in_use, strict=True)):
            now = identities[name]
            if now.key == keys[stored_name] if stored_name in keys else name == stored_name:
                continue
            can_tell = not (now.has_user_code and self.read_description().keys_cover_imports)
            if can_tell or name != stored_name:
                raise LudoError(
                    f"{setting}: {name} is not what this run was trained with. Put that back, or "
                    f"start a new run with init_from = {json.dumps(self.path.as_posix())}"
                )
            _log.warning(
                "This run is from an earlier release, so nothing tells whether %s has changed "
                "since. It carries on with that file as it is now.",
                name,
            )

    def allow_changes_to(self, names: Sequence[str]) -> None:
        """Let the run resume with these parts changed, as they must be after one has failed."""
        description = self.read_description()
        here = self._names_from_here()
        keys = {n: key for n, key in description.keys.items() if here.get(n, n) not in names}
        with derived_file():  # The failure itself matters more.
            self._write_description(dataclasses.replace(description, keys=keys))

    def _clear_results(self) -> None:
        """For a run that has learned nothing. The order is safe to cut short."""
        for folder in (self.tensorboard, self.replay_folder):
            shutil.rmtree(folder, ignore_errors=True)
        derived = self.curve_picture, self.curve_table, self.last_model, self.best_model
        for file in (*derived, self.checkpoint_file):
            file.unlink(missing_ok=True)

    def clear(self) -> None:
        """Take back a run that could not start."""
        self._clear_results()
        self.config_file.unlink(missing_ok=True)
        self.description_file.unlink(missing_ok=True)

    # config.toml and run.json.

    def read_description(self) -> Description:
        if not self.description_file.exists():
            return Description()
        text = read_text(self.description_file)
        with located(self.description_file):
            data = migrations.migrated_description(parse_json(text))
            description: Description = convert("description", data, Description)
            return description

    def read_config(self) -> Config:
        """In today's format, with its files named as the current folder needs. It runs no code."""
        self._require_run()
        version = self.read_description().began_in
        names = self._names_from_here()

        def read(data: Mapping[str, Any]) -> Config:
            settings = migrations.migrated_config(version, merged(data))
            return Config.from_dict(parts.renamed(settings, names) | {"trust_code": False})

        return read_toml(self.config_file, read)

    def used_lookahead(self) -> bool:
        """Whether PPO ever trained with it here, though `read_config` may have to turn it off."""
        stored = read_toml(self.config_file, merged).get("ppo", {}).get("lookahead", False)
        return self.read_description().lookahead_before_resume or convert("lookahead", stored, bool)

    def read_keys(self) -> dict[str, str]:
        """What the parts held when the run last started, by their names in `read_config`."""
        names = self._names_from_here()
        return {names.get(name, name): key for name, key in self.read_description().keys.items()}

    def homes(self) -> dict[str, Path]:
        """The folders from which the run last found its parts, by their stored names."""
        homes = self.read_description().homes
        return {name: (self.path / home).resolve() for name, home in homes.items()}

    def _names_from_here(self) -> dict[str, str]:
        """For each stored name, what finds the same part from the current folder."""
        return {name: parts.name_from_here(name, home) for name, home in self.homes().items()}

    def _write_config(
        self, config: Config, identities: Mapping[str, Identity], is_new: bool
    ) -> None:
        """Parts keep their first names, which do not depend on where the run is resumed from."""
        earlier = Description(versions=_library_versions()) if is_new else self.read_description()
        moved = {} if is_new else self._names_from_here()
        first_names = {here: first for first, here in moved.items()}
        # The earlier entries stay, so that a kill between the two files leaves a pair that fits.
        keys = dict(earlier.keys)
        homes = dict(earlier.homes)
        for name, identity in identities.items():
            first_name = first_names.get(name, name)
            # The weights that a run began with stay what they were, whatever that file holds now.
            if identity.key and (is_new or name != config.init_from):
                keys[first_name] = identity.key
            if first_name == name and (home := parts.home_of(name)):
                homes[name] = parts.relative(home, self.path)
        text = require("tomli_w", "train").dumps(parts.renamed(config.to_dict(), first_names))
        description = dataclasses.replace(
            earlier,
            seed=config.seed,
            keys=keys,
            keys_cover_imports=False,
            homes=homes,
            lookahead_before_resume=not is_new and self.used_lookahead(),
        )
        self._write_description(description)
        write_atomically(self.config_file, text)

    def _write_description(self, description: Description) -> None:
        text = json.dumps(dataclasses.asdict(description), indent=2)
        write_atomically(self.description_file, text + "\n")

    # Checkpoints and models.

    def write_checkpoint(
        self, model: Model, learner: Mapping[str, np.ndarray], history: History, is_best: bool
    ) -> None:
        """Save all that a resume needs, and the model if it is the best so far."""
        details = dataclasses.asdict(history)
        checkpoint = Model("checkpoint", model.rules, model.feature_version, learner, details)
        # A model with no checkpoint marks a damaged run, so the first checkpoint goes first. Later
        # ones go last, so that no checkpoint tells of a best model that a kill kept from the disk.
        if is_best and history.steps:
            model.save(self.best_model)
        checkpoint.save(self.checkpoint_file)
        if not self.best_model.exists():
            model.save(self.best_model)

    def read_checkpoint(self) -> Checkpoint | None:
        """None if the run has learned nothing yet."""
        if not self.checkpoint_file.exists():
            if self.curve_table.exists() or self._undamaged_models():
                raise self.cannot_resume(f"{self.checkpoint_file} is missing")
            return None
        try:
            saved = Model.load(self.checkpoint_file)
        except LudoError as error:
            raise self.cannot_resume(str(error)) from None
        if saved.kind != "checkpoint":
            cause = f"{self.checkpoint_file} holds a {saved.kind}, not a checkpoint"
            raise self.cannot_resume(cause)
        curve = [CurvePoint(**point) for point in saved.details["curve"]]
        history = History(saved.details["steps"], saved.details["seconds"], curve)
        return Checkpoint(saved, history) if history.steps else None

    def cannot_resume(self, cause: str) -> LudoError:
        """The error for a run that cannot go on, with what is left of it."""
        models = self._undamaged_models()
        if not models:
            return LudoError(f"{cause}. The run cannot resume, and has no usable model either")
        return LudoError(
            f"{cause}. The run cannot resume, but {' and '.join(map(str, models))} can still be "
            f"played, or start a new run with init_from = {json.dumps(models[0].as_posix())}"
        )

    def _undamaged_models(self) -> list[Path]:
        found = []
        for path in (self.best_model, self.last_model):
            with suppress(LudoError):
                Model.load(path)
                found.append(path)
        return found

    # The learning curve and its games.

    def write_curve_table(self, curve: Sequence[CurvePoint]) -> None:
        rows = [[field.name for field in dataclasses.fields(CurvePoint)]]
        rows += [[str(round(value, 5)) for value in dataclasses.astuple(point)] for point in curve]
        write_atomically(self.curve_table, "".join(",".join(row) + "\n" for row in rows))

    def replay_file(self, steps: int) -> Path:
        return self.replay_folder / f"{steps:012}.json"

    def replays(self) -> list[tuple[CurvePoint, Game]]:
        """Each evaluation that has a replay, with it. The learner has player 0's side."""
        checkpoint = self.read_checkpoint()
        curve = checkpoint.history.curve if checkpoint else []
        files = [(point, self.replay_file(point.steps)) for point in curve]
        return [(point, Game.load(file)) for point, file in files if file.exists()]


def _require_same_settings(config: Config, stored: Config) -> None:
    """Parts may go by other names, so they are left out here."""
    new, old = (parts.replace_parts(each.to_dict(), lambda _: "part") for each in (config, stored))
    changed = [name for name in _FIXED_ON_RESUMING if new[name] != old[name]]
    if not changed:
        new, old = new[config.algo], old[config.algo]
        names = (name for name in new | old if name not in _FREE_ON_RESUMING)
        changed = [f"{config.algo}.{name}" for name in names if new.get(name) != old.get(name)]
    if changed:
        raise LudoError(f"a run cannot resume with a change to its {changed[0]} setting")


def _library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


class TensorBoardLog:
    """Unlike TensorBoard's own writer it has no thread, so a full disk is a plain error."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self._events = require("tensorboard.compat.proto.event_pb2", "train")
        self._records = require("tensorboard.summary.writer.record_writer", "train")
        self._path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._append(file_version="brain.Event:2")
        # This makes TensorBoard drop what a killed run logged after its last checkpoint.
        restart = self._events.SessionLog(status=self._events.SessionLog.START)
        self._append(step=first_step + 1, session_log=restart)

    def write(self, step: int, metrics: Mapping[str, float]) -> None:
        values = [{"tag": tag, "simple_value": float(value)} for tag, value in metrics.items()]
        self._append(step=step, summary={"value": values})

    def _append(self, **fields: Any) -> None:
        record = io.BytesIO()
        event = self._events.Event(wall_time=time.time(), **fields)
        self._records.RecordWriter(record).write(event.SerializeToString())
        try:
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                file.write(record.getvalue())
        except OSError as error:
            raise WriteError(f"cannot write {self._path}: {error.strerror or error}") from error
