"""One run of a sweep: train, then measure on games that played no part in training."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

from ludo_env.errors import LudoError, located
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import write_atomically
from ludo_env.files.validation import check_version
from ludo_training.config import Config
from ludo_training.runs import parts
from ludo_training.runs.curve import Point
from ludo_training.runs.folder import RunFolder
from ludo_training.starting import final_result, run_to_budget

RESULT_FILE = "result.json"

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class TrialResult:
    seed: int
    games: int
    wins: int
    curve: tuple[Point, ...]


@dataclass(frozen=True)
class Trial:
    config: Config
    contents: parts.Contents  # Of its parts, when the sweep started.
    folder: Path

    @property
    def finished(self) -> bool:
        return (self.folder / RESULT_FILE).is_file()

    def require_unchanged(self) -> None:
        """A run that began after an edit would be filed under the contents from before it."""
        for name, digest in parts.contents_of(self.config).items():
            if digest != self.contents.get(name):
                raise LudoError(f"{name} changed during the sweep: start the sweep again")

    def check_and_run(self) -> None:
        self.require_unchanged()
        self.run()

    def run(self) -> None:
        """Start or carry on. The result is written last, and marks the trial as finished."""
        config, run = self.config, RunFolder(self.folder)
        assert config.seed is not None
        trained = run_to_budget(config, run, run.holds_run(), contents=self.contents)
        score = final_result(config, trained.best, purpose="sweep")
        result = TrialResult(config.seed, score.games, score.wins, tuple(trained.curve))
        data = {"version": _FORMAT_VERSION} | dataclasses.asdict(result)
        write_atomically(self.folder / RESULT_FILE, json.dumps(data) + "\n")

    def result(self) -> TrialResult:
        import pydantic

        path = self.folder / RESULT_FILE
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
