"""Run the trials that a sweep's folder lacks."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

from ludo_agents.parallel.jobs import running
from ludo_env.files.storage import only_writer
from ludo_training.loop import Report
from ludo_training.sweep.plan import Plan, Setting
from ludo_training.sweep.remote import RemoteTrial
from ludo_training.sweep.summary import Row, Summary
from ludo_training.sweep.trial import Trial


def run_sweep(
    plan: Plan,
    folder: Path,
    workers: int | None = None,
    ray: str | None = None,
    report: Report | None = None,
) -> Summary:
    """Each run has a process and a core of its own. Finished runs are kept, and others resume."""

    def trial(setting: Setting, seed: int) -> Trial:
        config = dataclasses.replace(setting.pinned, seed=seed)
        return Trial(config, folder / setting.folder_name / f"seed-{seed}")

    plan = dataclasses.replace(plan, settings=tuple(s.as_found_in(folder) for s in plan.settings))
    trials = [trial(setting, seed) for seed in plan.seeds for setting in plan.settings]
    with only_writer(folder):
        left = [each for each in trials if not each.finished]
        finished = itertools.count(len(trials) - len(left))

        def count_one() -> None:
            done = next(finished)
            if report:
                report(done / len(trials), f"{done} of {len(trials)} runs")

        count_one()
        if left:
            _run(left, workers, ray, count_one)
        rows = [
            Row(setting, tuple(trial(setting, seed).result() for seed in plan.seeds))
            for setting in plan.settings
        ]
        summary = Summary(plan, tuple(rows))
        summary.save(folder)
        return summary


def _run(
    trials: Sequence[Trial], workers: int | None, ray: str | None, count_one: Callable[[], None]
) -> None:
    if ray is None:
        with running(Trial.run, trials, workers, place="processes", in_order=False) as results:
            for _ in results:
                count_one()
    else:
        remote = map(RemoteTrial.of, trials)
        with running(RemoteTrial.run, remote, workers, ray, in_order=False) as returned:
            for trial, files in returned:
                trial.bring_back(files)
                count_one()
