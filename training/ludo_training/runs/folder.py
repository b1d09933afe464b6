"""A run on disk. Every file is replaced whole, and the checkpoint alone says how far it got."""

import dataclasses
import itertools
import json
import platform
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from ludo_agents.loading.registry import BEST_MODEL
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
from ludo_env.files.validation import check_version, convert
from ludo_env.game import Game
from ludo_training.config import Config, settings_of
from ludo_training.runs import parts
from ludo_training.runs.curve import Point
from ludo_training.runs.migrations import FORMAT_VERSION, upgraded

_PACKAGES = ("ludo-env", "numpy", "numba", "gymnasium", "torch", "stable-baselines3", "sb3-contrib")


@dataclass
class History:
    """What a run has done so far."""

    steps: int = 0
    seconds: float = 0.0
    curve: list[Point] = field(default_factory=list)


@dataclass(frozen=True)
class Description:
    """What run.json holds."""

    version: int = FORMAT_VERSION  # Of the release that began the run.
    seed: int | None = None
    versions: dict[str, str] = field(default_factory=dict)  # Of Python and the libraries.
    contents: parts.Contents = field(default_factory=dict)
    homes: dict[str, str] = field(default_factory=dict)  # Of the parts, from the run's folder.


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
            try:
                (path := parent / f"{stem}-{number}").mkdir(parents=True)
                break
            except FileExistsError:
                if not parent.is_dir():
                    raise WriteError(f"cannot write {path}: {parent} is not a folder") from None
            except OSError as error:
                raise WriteError(f"cannot write {path}: {error.strerror or error}") from error
        return cls(path)

    @classmethod
    def latest_under(cls, parent: Path) -> "RunFolder":
        if not (runs := [path for path in parent.glob("*") if cls(path).holds_run()]):
            raise LudoError(f"there is no run to resume under {parent}/: name its folder")
        return cls(max(runs, key=lambda path: path.stat().st_mtime))

    def holds_run(self) -> bool:
        return self.config_file.is_file()

    @contextmanager
    def claimed(self, *, resume: bool) -> Iterator[None]:
        """Be the only writer of a new run, or with `resume` of the one that is here."""
        check = self._require_run if resume else self._require_room
        check()
        with only_writer(self.path):
            check()  # Another run may have come and gone meanwhile.
            yield

    def _require_run(self) -> None:
        if not self.holds_run():
            raise LudoError(f"there is no run to resume in {self.path}")

    def _require_room(self) -> None:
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

    def read_description(self) -> Description:
        if not self.description_file.exists():
            return Description()
        text = read_text(self.description_file)
        with located(self.description_file):
            check_version(data := parse_json(text), FORMAT_VERSION, required=True)
            description: Description = convert("description", data, Description)
            return description

    def homes(self) -> dict[str, Path]:
        """The folders from which the run last found its parts, by their names."""
        homes = self.read_description().homes
        return {name: (self.path / home).resolve() for name, home in homes.items()}

    def _names_from_here(self) -> dict[str, str]:
        """For each stored name, what finds the same part from the current folder."""
        return {name: parts.name_from_here(name, home) for name, home in self.homes().items()}

    def read_config(self) -> Config:
        """In today's format, with its files named as the current folder needs. It runs no code."""
        self._require_run()
        version, names = self.read_description().version, self._names_from_here()

        def read(data: Mapping[str, Any]) -> Config:
            settings = upgraded(settings_of(data), version) | {"trust_code": False}
            return Config.from_dict(parts.renamed(settings, names))

        return read_toml(self.config_file, read)

    def names_code(self) -> bool:
        return bool(parts.code_in(self.read_config()))

    def read_contents(self) -> parts.Contents:
        """What the parts held when the run last started, by their names in `read_config`."""
        names, contents = self._names_from_here(), self.read_description().contents
        return {names.get(name, name): digest for name, digest in contents.items()}

    def write_config(self, config: Config, contents: parts.Contents) -> None:
        """Parts keep their first names, which do not depend on where the run is resumed from."""
        earlier, first_names = Description(), {}
        if self.checkpoint_file.exists():
            earlier, first_names = self.read_description(), self._stored_names()
        homes = {
            name: parts.relative(home, self.path)
            for _, name in parts.parts_of(config)
            if first_names.get(name, name) == name and (home := parts.home_of(name))
        }
        contents = {first_names.get(name, name): digest for name, digest in contents.items()}
        text = require("tomli_w", "train").dumps(parts.renamed(config.to_dict(), first_names))
        # With the earlier names too, a kill between the two files leaves a pair that fits.
        self._describe(
            earlier,
            seed=config.seed,
            versions=earlier.versions or _versions(),
            contents=earlier.contents | contents,
            homes=earlier.homes | homes,
        )
        write_atomically(self.config_file, text)

    def _stored_names(self) -> dict[str, str]:
        return {here: stored for stored, here in self._names_from_here().items()}

    def allow_mending(self, names: list[str]) -> None:
        """Let the run resume with these parts changed, as they must be after one has failed."""
        earlier, here = self.read_description(), self._names_from_here()
        contents = {n: d for n, d in earlier.contents.items() if here.get(n, n) not in names}
        with derived_file():
            self._describe(earlier, contents=contents)

    def _describe(self, earlier: Description, **changes: Any) -> None:
        description = dataclasses.asdict(earlier) | changes
        write_atomically(self.description_file, json.dumps(description, indent=2) + "\n")

    def write_checkpoint(
        self, model: Model, learner: Mapping[str, np.ndarray], history: History, is_best: bool
    ) -> None:
        """Save all that a resume needs, and the model as it is now."""
        details = dataclasses.asdict(history)
        checkpoint = Model("checkpoint", model.rules, model.feature_version, learner, details)
        # A model with no checkpoint marks a damaged run, so the first checkpoint goes first. Later
        # ones go last, so that no checkpoint tells of a best model that a kill kept from the disk.
        if is_best and history.steps:
            model.save(self.best_model)
        checkpoint.save(self.checkpoint_file)
        if not self.best_model.exists():
            model.save(self.best_model)
        with derived_file():
            model.save(self.last_model)

    def read_checkpoint(self) -> tuple[Model, History] | None:
        """None if the run has learned nothing yet."""
        if not self.checkpoint_file.exists():
            if self.curve_table.exists() or self._sound_models():
                raise self.unusable(f"{self.checkpoint_file} is missing")
            return None
        try:
            checkpoint = Model.load(self.checkpoint_file)
            if checkpoint.kind != "checkpoint":
                raise LudoError(
                    f"{self.checkpoint_file} holds a {checkpoint.kind}, not a checkpoint"
                )
        except LudoError as error:
            raise self.unusable(str(error)) from None
        details = checkpoint.details
        curve = [Point(**point) for point in details["curve"]]
        history = History(details["steps"], details["seconds"], curve)
        return (checkpoint, history) if history.steps else None

    def unusable(self, cause: str) -> LudoError:
        """The error for a run that cannot go on, with what is left of it."""
        if not (sound := self._sound_models()):
            return LudoError(f"{cause}. The run cannot resume, and has no sound model either")
        return LudoError(
            f"{cause}. The run cannot resume, but {' and '.join(map(str, sound))} can still be "
            f"played, or start a new run with init_from = {json.dumps(sound[0].as_posix())}"
        )

    def _sound_models(self) -> list[Path]:
        sound = []
        for path in (self.best_model, self.last_model):
            with suppress(LudoError):
                Model.load(path)
                sound.append(path)
        return sound

    def replay_file(self, steps: int) -> Path:
        return self.replay_folder / f"{steps:012}.json"

    def replays(self) -> list[tuple[Point, Game]]:
        """Each evaluation that has a replay, with it. The learner is player 0."""
        saved = self.read_checkpoint()
        files = (
            ((point, self.replay_file(point.steps)) for point in saved[1].curve) if saved else ()
        )
        return [(point, Game.load(file)) for point, file in files if file.exists()]

    def clear_results(self) -> None:
        """For a run that has learned nothing. The order is safe to cut short."""
        for folder in (self.tensorboard, self.replay_folder):
            shutil.rmtree(folder, ignore_errors=True)
        derived = self.curve_picture, self.curve_table, self.last_model, self.best_model
        for file in (*derived, self.checkpoint_file):
            file.unlink(missing_ok=True)

    def clear(self) -> None:
        """Take back a run that could not start."""
        self.clear_results()
        self.config_file.unlink(missing_ok=True)
        self.description_file.unlink(missing_ok=True)


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
