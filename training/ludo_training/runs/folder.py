"""A run on disk. Every file is replaced whole, and the checkpoint alone says how far it got."""

import dataclasses
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import numpy as np

from ludo_agents.models.model_file import Model
from ludo_agents.registry import BEST_MODEL
from ludo_env.errors import LudoError, located, require
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import PathLike, write_atomically
from ludo_env.files.validation import check_version
from ludo_training.config import Config
from ludo_training.runs.curve import Point
from ludo_training.runs.locking import only_writer

FORMAT_VERSION = 1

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
                f"{self.path} already holds a run: carry on with --resume, or pick another --out"
            )
        if not resume and any(not file.name.startswith(".") for file in self.path.glob("*")):
            raise LudoError(f"{self.path} is not empty: pick another --out")

    def read_config(self) -> Config:
        self._check_contents(resume=True)
        if self.description_file.exists():
            text = read_text(self.description_file)
            with located(self.description_file):
                check_version(parse_json(text), FORMAT_VERSION, required=True)
        return Config.load(self.config_file)

    def write_config(self, config: Config) -> None:
        write_atomically(self.config_file, require("tomli_w", "train").dumps(config.to_dict()))
        if self.description_file.exists():
            return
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
        model.save(self.last_model)
        if not self.best_model.exists():
            model.save(self.best_model)

    def read_checkpoint(self) -> tuple[Model, History] | None:
        """None if the run ended before its first save."""
        if not self.checkpoint_file.exists():
            return None
        checkpoint = Model.load(self.checkpoint_file)
        if checkpoint.kind != "checkpoint":
            raise LudoError(f"{self.checkpoint_file} holds a {checkpoint.kind}, not a checkpoint")
        details = checkpoint.details
        curve = [Point(**point) for point in details["curve"]]
        return checkpoint, History(details["steps"], details["seconds"], curve)

    def forget(self) -> None:
        """Take back `write_config` for a new run that could not start, so the name is free."""
        self.description_file.unlink()
        self.config_file.unlink()
