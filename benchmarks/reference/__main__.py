"""`python -m benchmarks.reference` measures the reference results that the data file lacks.

It saves after every run, so the same command carries on after a stop. It ends by writing the table
and the plot of docs/benchmark.md.
"""

import argparse
from pathlib import Path

from benchmarks.reference import page
from benchmarks.reference.learners import LEARNERS
from benchmarks.reference.measuring import FIXED_AGENTS, jobs, measure
from ludo_agents.benchmark import TASKS
from ludo_agents.benchmark.tasks import BUDGETS, DATA_FILE

ROWS = (*FIXED_AGENTS, *LEARNERS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=ROWS, help="none only redraws")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--budgets", nargs="+", type=int, choices=BUDGETS, default=BUDGETS)
    parser.add_argument("--data", type=Path, default=DATA_FILE, help="a new file repeats it all")
    parser.add_argument("--models", type=Path, default=Path("runs/reference"), help="keeps PPO's")
    options = parser.parse_args()
    tasks = [TASKS[name] for name in options.tasks]
    for job in jobs(options.rows, tasks, options.budgets):
        measure(job, options.data, options.models)
    if options.data == DATA_FILE:
        page.update()


if __name__ == "__main__":
    main()
