"""One run of a sweep: train, then measure on games that played no part in training."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

import ludo_agents
from ludo_agents.arena.entrants import entrant_of
from ludo_agents.arena.match import play_match
from ludo_env.errors import LudoError, located
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import write_atomically
from ludo_env.files.validation import check_version
from ludo_training.config import Config
from ludo_training.loop import run_to_budget
from ludo_training.runs.curve import Point
from ludo_training.runs.folder import RunFolder

FORMAT_VERSION = 1
RESULT_FILE = "result.json"


@dataclass(frozen=True)
class TrialResult:
    seed: int
    games: int
    wins: int
    curve: tuple[Point, ...]

    @property
    def win_rate(self) -> float:
        return self.wins / self.games


@dataclass(frozen=True)
class Trial:
    config: Config
    folder: Path

    @property
    def finished(self) -> bool:
        return (self.folder / RESULT_FILE).is_file()

    def run(self) -> None:
        """Start or carry on. The result is written last, and marks the trial as finished."""
        config, run = self.config, RunFolder(self.folder)
        assert config.seed is not None
        history = run_to_budget(config, self.folder, resume=run.holds_run())
        agent = ludo_agents.load(run.best_model, trust_code=True)
        rival = entrant_of(config.measured_against, trust_code=config.trust_code)
        match = play_match(
            agent, rival, config.rules, config.final_games, config.seed, purpose="sweep"
        )
        result = TrialResult(config.seed, match.games, match.wins, tuple(history.curve))
        data = {"version": FORMAT_VERSION} | dataclasses.asdict(result)
        write_atomically(self.folder / RESULT_FILE, json.dumps(data) + "\n")

    def result(self) -> TrialResult:
        import pydantic

        path = self.folder / RESULT_FILE
        text = read_text(path)
        with located(path):
            try:
                data = parse_json(text)
                check_version(data, FORMAT_VERSION, required=True)
                result = pydantic.TypeAdapter(TrialResult).validate_python(data)
            except pydantic.ValidationError:
                result = None
            if result is None or not result.curve or result.games != self.config.final_games:
                raise LudoError("damaged: delete it, and the run is measured again")
            return result
