"""A run on disk. Every file is replaced whole, and the checkpoint alone says how far it got."""

import dataclasses
import itertools
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import numpy as np

from ludo_agents.loading.registry import BEST_MODEL
from ludo_agents.models.model_file import Model
from ludo_env.errors import LudoError, located, require
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import PathLike, WriteError, derived_file, only_writer, write_atomically
from ludo_env.files.validation import check_version
from ludo_training.config import Config
from ludo_training.runs.curve import Point

FORMAT_VERSION = 2  # From 2 on, the config leaves nothing open: see `Config.pinned`.

_PACKAGES = ("ludo-env", "numpy", "numba", "gymnasium", "torch", "stable-baselines3", "sb3-contrib")


@dataclass
class History:
    """What a run has done so far."""

    steps: int = 0
    seconds: float = 0.0
    curve: list[Point] = field(default_factory=list)


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()
        self.config_file = self.path / "config.toml"
        self.description_file = self.path / "run.json"
        self.checkpoint_file = self.path / "checkpoint.safetensors"
        self.best_model = self.path / BEST_MODEL
        self.last_model = self.path / "last.safetensors"
        self.curve_picture = self.path / "curve.png"
        self.curve_table = self.path / "curve.csv"
        self.tensorboard = self.path / "tensorboard"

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
        self._check_contents(resume)
        with only_writer(self.path):
            self._check_contents(resume)  # Another run may have come and gone meanwhile.
            yield

    def _check_contents(self, resume: bool) -> None:
        if resume and not self.holds_run():
            raise LudoError(f"there is no run to resume in {self.path}")
        if not resume and self.holds_run():
            raise LudoError(
                f"{self.path} already holds a run: carry on with resume=True, or pick a new folder"
            )
        if not resume and any(not file.name.startswith(".") for file in self.path.glob("*")):
            raise LudoError(f"{self.path} is not empty: pick another folder")

    @property
    def is_from_first_release(self) -> bool:
        if not self.description_file.exists():
            return False
        text = read_text(self.description_file)
        with located(self.description_file):
            return check_version(parse_json(text), FORMAT_VERSION, required=True) == 1

    def read_config(self) -> Config:
        self._check_contents(resume=True)
        first_release = self.is_from_first_release
        return Config.load(self.config_file).pinned(first_release)

    def write_config(self, config: Config) -> None:
        write_atomically(self.config_file, require("tomli_w", "train").dumps(config.to_dict()))
        if not self.description_file.exists():
            self._describe(config)

    def _describe(self, config: Config) -> None:
        versions = {"python": platform.python_version()}
        for package in _PACKAGES:
            with suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        description = {"version": FORMAT_VERSION, "seed": config.seed, "versions": versions}
        write_atomically(self.description_file, json.dumps(description, indent=2) + "\n")

    def write_checkpoint(
        self, model: Model, learner: Mapping[str, np.ndarray], history: History
    ) -> None:
        """Save all that a resume needs, and the model as it is now."""
        details = dataclasses.asdict(history)
        checkpoint = Model("checkpoint", model.rules, model.feature_version, learner, details)
        checkpoint.save(self.checkpoint_file)
        with derived_file():
            model.save(self.last_model)
        if not self.best_model.exists():
            model.save(self.best_model)

    def read_checkpoint(self) -> tuple[Model, History] | None:
        """None if the run ended before its first save."""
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
        return checkpoint, History(details["steps"], details["seconds"], curve)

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

    def forget(self) -> None:
        """Take back `write_config` for a new run that could not start, so the name is free."""
        self.description_file.unlink()
        self.config_file.unlink()
