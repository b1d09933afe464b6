"""`sweep`: find which stored runs still hold, train the others, and gather the results."""

import dataclasses
import functools
import itertools
import json
import logging
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from ludo_agents import load
from ludo_agents.loading.names import digest
from ludo_agents.reporting import progress_bar
from ludo_env.errors import LudoError, brief, located, require
from ludo_env.files.reading import import_named, read_toml
from ludo_env.files.storage import PathLike, WriteError, as_path, only_writer
from ludo_env.files.validation import true_or_false
from ludo_training.config import Config
from ludo_training.runs import migrations, parts
from ludo_training.runs.folder import RunFolder
from ludo_training.sweeps.plan import Cell, Plan, Trial, run_here, run_on_ray
from ludo_training.sweeps.results import RESULT_FILES, Sweep
from ludo_training.training import starting_point

# A cell's folder is named by its values and the start of its key, as in `shaped-5f0c1e2a`. If the
# cell is trained again, the next folders end in `_2`, `_3` and so on.
_KEY_LENGTH = 8
_FOLDER_NAME = re.compile(rf"(?:.*-)?(?P<key>[0-9a-f]{{{_KEY_LENGTH}}})(?:_(?P<attempt>[0-9]+))?")

_log = logging.getLogger(__name__)


def sweep(
    config: Mapping[str, Any] | PathLike,
    out: PathLike | None = None,
    *,
    reuse: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Sweep:
    """Train a grid of settings over several seeds, as `ludo sweep` does.

    There may be up to 1,000 combinations and 100 seeds, and all are checked before training starts.
    The grid changes only the settings that it names. A file of rules in the grid wins for the
    options that it sets. A sweep in a folder keeps the defaults that it began with.

    Args:
        config: A dict with `seeds`, `base` and `grid`, or the path of such a file.
        out: The folder for the runs and the results. The same call carries on after a stop, and
            trains only what is new or has changed. Without it, nothing is kept.
        reuse: Keep or carry on the stored runs that involve your own code too, if the files that
            the config names are unchanged. It is your word that nothing else has changed, such as
            a module that they import. Without it those runs are trained again, in new folders.
        workers: Runs at a time, each in a process with one core. By default one for each core.
        ray: The address of a Ray cluster to train on.
        progress: Show progress on standard error.

    Returns:
        A table with a row for each combination of the grid's values.
    """
    if not isinstance(config, Mapping | str | os.PathLike):
        raise LudoError(f"a sweep's config is a dict or the path of a file, not {brief(config)}")
    reuse = true_or_false("reuse", reuse)
    read = functools.partial(_checked_plan, out=None if out is None else as_path(out))
    plan = read(config) if isinstance(config, Mapping) else read_toml(config, read)
    require("matplotlib", "train")
    scratch = tempfile.TemporaryDirectory(prefix="ludo-") if out is None else nullcontext(out)
    with scratch as path, only_writer(as_path(path)):
        folder = as_path(path)
        _refuse_other_files(folder)
        by_cell = _trials_by_cell(plan, folder, reuse)
        # Seed by seed, so that a sweep that is stopped early has something for every cell.
        trials = [trial for by_seed in zip(*by_cell, strict=True) for trial in by_seed]
        left = [trial for trial in trials if not trial.is_finished]
        finished = itertools.count(len(trials) - len(left))
        with progress_bar("Sweep", progress) as report:

            def count_one() -> None:
                done = next(finished)
                report(done / len(trials), f"{done} of {len(trials)} runs")

            count_one()
            if left and ray is None:
                run_here(left, workers, count_one)
            elif left and ray is not None:
                run_on_ray(left, workers, count_one, ray, folder)
        result = Sweep.of(plan, by_cell, None if out is None else folder)
        if out is not None:
            result.save()
        return result


def _checked_plan(data: Mapping[str, Any], out: Path | None) -> Plan:
    """A sweep keeps the defaults that it began with, in new cells too, so that its rows compare."""
    began_in = migrations.FORMAT_VERSION
    for run in _runs_in(out) if out else ():
        with suppress(LudoError):
            began_in = min(began_in, run.read_description().began_in)
    if began_in < migrations.FORMAT_VERSION:
        _log.info("This sweep keeps the defaults that it began with. A new folder has today's.")
    plan = Plan.from_dict(data, functools.partial(migrations.with_defaults_of, began_in))
    # A typo in the last cell must not wait for the others to train.
    for part, trust_code in dict.fromkeys(
        (part, cell.config.trust_code)
        for cell in plan.cells
        for part in parts.parts_in(cell.config.to_dict())
    ):
        with located(part.setting):
            if part.setting == "init_from":
                starting_point(part.value)
            elif part.setting in parts.FUNCTION_SETTINGS:
                import_named(part.value)
            else:
                load(part.value, 0, trust_code=trust_code)
    return plan


def _runs_in(folder: Path) -> list[RunFolder]:
    return [RunFolder(path) for path in sorted(folder.glob("*/seed-*"))]


def _refuse_other_files(folder: Path) -> None:
    """The results replace files of their names, which must therefore be a sweep's own."""
    for name in RESULT_FILES:
        if (folder / name).exists() and not _runs_in(folder):
            raise LudoError(f"{folder} holds no sweep, but has a {name}: pick another folder")


def _trials_by_cell(plan: Plan, folder: Path, reuse: bool) -> list[list[Trial]]:
    """For each cell, a trial for each seed, in the folder of its stored runs or in a new one."""
    stored = _folders_by_key(folder)
    has_runs = bool(_runs_in(folder))
    code_trained_again: list[str] = []
    by_cell = []
    for cell in plan.cells:
        identities = parts.identities_of(cell.config)
        key = _key_of(cell.config, {name: each.key for name, each in identities.items()})
        code = [name for name, each in identities.items() if each.has_user_code]
        is_known = all(each.key for each in identities.values())
        home = folder / _folder_name(cell, key)
        if has_runs and not reuse:
            code_trained_again += code
        if stored[key]:
            latest = max(stored[key], key=lambda path: (_attempt(path), path == home))
            if not code or (reuse and is_known):
                home = latest
            else:
                home = home.with_name(f"{home.name}_{_attempt(latest) + 1}")
        # Made now, so that `reuse` after an interruption never goes back to an earlier attempt.
        try:
            home.mkdir(exist_ok=True)
        except OSError as error:
            raise WriteError(f"cannot write {home}: {error.strerror or error}") from error
        configs = (dataclasses.replace(cell.config, seed=seed) for seed in plan.seeds)
        by_cell.append([Trial(each, identities, home / f"seed-{each.seed}") for each in configs])
    if code_trained_again:
        _log.warning(
            "Runs that use %s are trained again, in new folders, as your code may depend on "
            "files or packages that have changed. If only the named files can have changed, "
            "--reuse (or reuse=True) keeps the runs whose files are the same.",
            ", ".join(dict.fromkeys(code_trained_again)),
        )
    return by_cell


def _key_of(config: Config, part_keys: Mapping[str, str | None]) -> str:
    """A hash of all that decides a cell's results: its settings and its parts' files."""
    settings = parts.replace_parts(
        config.to_dict(), lambda part: [part.value, part_keys.get(part.value)]
    )
    for name in ("seed", "workers", "checkpoint_seconds"):
        settings.pop(name, None)
    return digest(json.dumps(settings, sort_keys=True))[:_KEY_LENGTH]


def _folder_name(cell: Cell, key: str) -> str:
    words = re.findall(r"[a-z0-9]+(?:\.[0-9]+)?", " ".join(cell.values).lower())
    return "-".join([*words, ""])[:60] + key


def _attempt(cell_folder: Path) -> int:
    name = _FOLDER_NAME.fullmatch(cell_folder.name)
    return int(name["attempt"] or 1) if name else 1


def _folders_by_key(folder: Path) -> defaultdict[str, list[Path]]:
    """The cells' folders, by the key in their names and by what their runs really trained."""
    found = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if name := _FOLDER_NAME.fullmatch(path.name):
            found[name["key"]].append(path)
    for run in _runs_in(folder):
        with suppress(LudoError):  # If a cell needs a damaged run, resuming it says what is wrong.
            found[_key_of(run.read_config(), run.read_keys())].append(run.path.parent)
    return found
