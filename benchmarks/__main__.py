"""`python -m benchmarks [SECTION ...]` prints Markdown tables. Run it on a quiet machine."""

import argparse
import importlib
import platform
from importlib.metadata import version

from ludo_env.compiled.threads import available_cores

SECTIONS = (
    "processes",
    "one_game",
    "drawing",
    "stepping",
    "on_ludopy",
    "in_jax",
    "ppo",
    "champion",
    "diagnosing",
)
PACKAGES = ("numba", "numpy", "pettingzoo", "open_spiel", "ludopy", "pgx", "jax", "torch")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="|".join(SECTIONS))
    chosen = parser.parse_args().sections or SECTIONS
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()!r}")
    versions = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    machine = f"{available_cores()} {platform.machine()} cores"
    print(f"{machine}, Python {platform.python_version()}, {versions}")
    for name in chosen:
        section = importlib.import_module(f"benchmarks.{name}")
        print(f"\n| {' | '.join(section.HEADINGS)} |\n{'|---' * len(section.HEADINGS)}|")
        for row in section.rows():
            print(f"| {' | '.join(row)} |", flush=True)
        if footnote := getattr(section, "footnote", None):
            print(f"\n{footnote()}")


if __name__ == "__main__":
    main()
