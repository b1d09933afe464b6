"""Starting or resuming a run: its folder, its first weights, and what may not have changed."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import NamedTuple

from ludo_agents import Agent, Evaluation, benchmark, evaluate
from ludo_agents.arena.deals import Purpose
from ludo_agents.builtin import policies
from ludo_agents.builtin.shipped import shipped_path
from ludo_agents.loading.registry import from_model
from ludo_agents.models.model_file import Model
from ludo_env.errors import LudoError, located, require
from ludo_env.files.imports import STAND_INS, is_import_path
from ludo_env.files.storage import WriteError, as_path
from ludo_env.game import Game
from ludo_training.algorithms import learner_for
from ludo_training.config import Config
from ludo_training.learner import Learner
from ludo_training.loop import Callback, Loop, Report, prepared
from ludo_training.runs import parts
from ludo_training.runs.curve import Point
from ludo_training.runs.folder import History, RunFolder


class Trained(NamedTuple):
    best: Agent
    curve: list[Point]
    replays: list[Game]


def run_to_budget(
    config: Config,
    folder: RunFolder | None,
    resume: bool = False,
    report: Report | None = None,
    callback: Callback | None = None,
    contents: parts.Contents | None = None,
) -> Trained:
    """Train a config that has a seed. Ctrl-C saves the run and then raises KeyboardInterrupt.

    `contents` are those of the config's parts, for a machine that cannot look at their files.
    """
    with _out_of_memory_explained(), ExitStack() as stack:
        saved = stack.enter_context(_kept_in(folder, config, resume, contents)) if folder else None
        try:
            learner = stack.enter_context(learner_for(config))
            if folder and saved:
                _restore(learner, saved[0], folder)
            elif config.init_from:
                _start_from(learner, config.init_from)
            loop = Loop(config, learner, saved[1] if saved else History(), folder, report, callback)
        except LudoError as error:
            if folder and not resume and not isinstance(error, WriteError):
                folder.clear()
            raise
        loop.finish()
        best = loop.best or _stored_best(config, folder)
        return Trained(best, loop.history.curve, loop.replays)


def final_result(
    config: Config, agent: Agent, purpose: Purpose = "bench", progress: bool = False
) -> Evaluation:
    """The win rate on games that played no part in training or in picking the model."""
    entrant, workers = prepared(agent), config.workers
    if config.task:
        return benchmark.score(entrant, config.task, workers=workers, progress=progress)
    opponent = prepared(config.opponent, config.trust_code)
    games = config.rules, config.final_games, config.seed
    return evaluate(entrant, opponent, *games, workers=workers, purpose=purpose, progress=progress)


@contextmanager
def _kept_in(
    folder: RunFolder, config: Config, resume: bool, contents: parts.Contents | None
) -> Iterator[tuple[Model, History] | None]:
    """Hold the folder with the config stored in it, and yield the checkpoint to go on from."""
    parts.require_names(config)
    for module in ("tomli_w", "tensorboard", "matplotlib"):
        if find_spec(module) is None:
            require(module, "train")
    contents = parts.contents_of(config) if contents is None else contents
    with folder.claimed(resume=resume):
        if saved := folder.read_checkpoint():
            _require_same_run(folder, config, contents)
            contents = contents | folder.read_contents()
        else:
            folder.clear_results()
        folder.write_config(config, contents)  # Before the slow imports, so a kill now resumes.
        yield saved


def _require_same_run(folder: RunFolder, config: Config, contents: parts.Contents) -> None:
    """Parts are compared by their contents where those are known, and else by their names."""
    earlier, known = folder.read_config(), folder.read_contents()
    new, old = (
        parts.replacing_parts(each.to_dict(), lambda *_: "own") for each in (config, earlier)
    )
    changed = [key for key in ("algo", "rules", "seed", "opponent") if new[key] != old[key]]
    if not changed:
        new, old = new[config.algo], old[config.algo]
        keys = (key for key in new | old if key not in ("device", "torch_threads"))
        changed = [f"{config.algo}.{key}" for key in keys if new.get(key) != old.get(key)]
    if changed:
        raise LudoError(f"a run cannot resume with a change to its {changed[0]} setting")
    in_use = (
        [part for part in parts.parts_of(c) if part[0] != "init_from"] for c in (config, earlier)
    )
    for (key, name), (_, old_name) in zip(*in_use, strict=True):
        if known[old_name] != contents.get(name) if old_name in known else old_name != name:
            raise LudoError(
                f"{key}: {name} is not what this run was trained with. Put that back, or start a "
                f"new run with init_from = {json.dumps(folder.path.as_posix())}"
            )


def _restore(learner: Learner, checkpoint: Model, folder: RunFolder) -> None:
    try:
        learner.restore(checkpoint)
    except (LookupError, RuntimeError, ValueError) as error:
        cause = error if isinstance(error, LudoError) else "it does not fit the config"
        raise folder.unusable(f"{folder.checkpoint_file}: {cause}") from error


def _start_from(learner: Learner, name: str) -> None:
    with located("init_from"):
        model, checkpoint = starting_point(name)
        if model.kind != (needed := learner.export().kind):
            raise LudoError(f"it holds a {model.kind}, and this algo needs a {needed}")
        learner.start_from(model, checkpoint)


def starting_point(name: str) -> tuple[Model, Model | None]:
    """The model that `init_from` names, with its run's checkpoint if that is there and sound."""
    if stand_in := STAND_INS.get(f"init_from {name}"):
        return stand_in
    if name in policies.NEWEST.values():
        return Model.load(shipped_path(name)), None
    if not (path := as_path(name)).is_dir():
        return Model.load(path), None
    try:
        checkpoint = Model.load(RunFolder(path).checkpoint_file)
    except LudoError:
        checkpoint = None
    return Model.load(RunFolder(path).best_model), checkpoint


def _stored_best(config: Config, folder: RunFolder | None) -> Agent:
    """A model may import only what the config names: whoever sent the folder wrote it too."""
    assert folder is not None
    model = Model.load(folder.best_model)
    imported = set(filter(is_import_path, model.details.values()))
    with located(folder.best_model):
        return from_model(model, "learner", imported <= set(parts.code_in(config)))


@contextmanager
def _out_of_memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:  # torch raises the second.
        signs = ("allocate memory", "out of memory", "bad_alloc", "can't start new thread")
        if not (isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)):
            raise
        raise LudoError(
            "out of memory: lower batch_size, the number of games or the layers' widths"
        ) from error
