"""`sweep`: run the trials that a folder lacks, and gather the results."""

import itertools
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from ludo_agents.display.showing import progress_bar
from ludo_agents.parallel.jobs import running
from ludo_env.errors import LudoError, brief, require
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import PathLike, as_path, only_writer
from ludo_training.sweeps.placing import trials_by_cell
from ludo_training.sweeps.plan import Plan
from ludo_training.sweeps.remote import RemoteTrial, loaded_parts
from ludo_training.sweeps.results import Sweep
from ludo_training.sweeps.trial import Trial


def sweep(
    config: Mapping[str, Any] | PathLike,
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> Sweep:
    """Train a grid of settings over several seeds, as `ludo sweep` does.

    Args:
        config: A dict with `seeds`, `base` and `grid`, or the path of such a file.
        out: The folder for the runs and the results. The same call carries on after a stop, and
            trains only what is new or has changed. Without it, nothing is kept.
        workers: Runs at a time, each in a process with one core. By default one for each core.
        ray: The address of a Ray cluster to train on.
        progress: Show progress on standard error.
    """
    if not isinstance(config, Mapping | str | os.PathLike):
        raise LudoError(f"a sweep's config is a dict or the path of a file, not {brief(config)}")
    plan = _checked(config) if isinstance(config, Mapping) else read_toml(config, _checked)
    require("matplotlib", "train")
    scratch = tempfile.TemporaryDirectory(prefix="ludo-") if out is None else nullcontext(out)
    with scratch as path, only_writer(folder := as_path(path)):
        by_cell = trials_by_cell(plan, folder)
        trials = [trial for by_seed in zip(*by_cell, strict=True) for trial in by_seed]
        left = [trial for trial in trials if not trial.finished]
        finished = itertools.count(len(trials) - len(left))
        with progress_bar("Sweep", progress) as report:

            def count_one() -> None:
                done = next(finished)
                report(done / len(trials), f"{done} of {len(trials)} runs")

            count_one()
            if left:
                _run(left, workers, ray, count_one)
        result = Sweep.of(plan, by_cell, None if out is None else folder)
        result.save()
        return result


def _checked(data: Mapping[str, Any]) -> Plan:
    plan = Plan.from_dict(data)
    for cell in plan.cells:  # A slip in the last must not wait for the others to train.
        loaded_parts(cell.config())
    return plan


def _run(
    trials: Sequence[Trial], workers: int | None, ray: str | None, count_one: Callable[[], None]
) -> None:
    if ray is None:
        work = Trial.check_and_run
        with running(work, trials, workers, place="processes", in_order=False) as results:
            for _ in results:
                count_one()
    else:
        # Packed by a new process, as this one may hold a user's module from before an edit.
        with (
            running(RemoteTrial.of, trials, 1, place="processes") as packed,
            running(
                RemoteTrial.run, (t for _, t in packed), workers, ray, in_order=False
            ) as returned,
        ):
            for trial, files in returned:
                trial.bring_back(files)
                count_one()
