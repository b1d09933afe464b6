"""Solved tables in the user's cache folder.

Solving is deterministic and files are replaced atomically, so processes that start together need
no lock: each writes the same table.
"""

import dataclasses
import functools
import hashlib
import json
import logging
import os
import threading
from contextlib import suppress
from pathlib import Path

from ludo_agents.parallel.jobs import check_stop
from ludo_agents.solver.iteration import TOLERANCE, iterate, residual_of, solver_sources
from ludo_agents.solver.numbering import VERSION, sides_of
from ludo_agents.solver.solution import Solution, endgame_of
from ludo_env.errors import LudoError
from ludo_env.files.storage import cache_folder, check_writable
from ludo_env.rules import Rules, stored_form

_log = logging.getLogger(__name__)
_one_thread_solves = threading.Lock()


@functools.cache
def _file_name(rules: Rules) -> str:
    text = json.dumps(stored_form(endgame_of(rules)), sort_keys=True)
    digest = hashlib.sha256(text.encode()).hexdigest()
    return f"two-pieces-v{VERSION}-{digest[:16]}.safetensors"


def table_path(rules: Rules) -> Path:
    return cache_folder() / "tables" / _file_name(rules)


def is_cached(rules: Rules) -> bool:
    """Whether there is a file for this game, sound or not."""
    return os.path.isfile(table_path(rules))  # noqa: PTH113 - this one never raises.


def cached_solution(rules: Rules) -> Solution | None:
    """The table from the cache, or None if it is missing, damaged or out of date."""
    if not is_cached(rules):
        return None
    path, rules = table_path(rules), endgame_of(rules)
    with suppress(LudoError):
        check_writable(path)  # This also removes the partial file of a writer that was killed.
    try:
        solution = Solution.load(path)
        if solution.rules != rules or solution.values.shape[1] != len(sides_of(rules).stage):
            raise LudoError(f"{path}: it is the table of another game")
    except LudoError as error:
        _log.warning("Rebuilding a damaged table (%s)", error)
        return None
    return solution if solution.sources == solver_sources() else _rechecked(solution)


def _rechecked(solution: Solution) -> Solution | None:
    """Other code made this table, and may have played the same options differently."""
    _log.info("Checking the solved table against this version of the engine...")
    if residual_of(solution, _stop_if_asked) >= TOLERANCE:
        _log.warning("Rebuilding a table that was solved when the engine played differently")
        return None
    return _stored(dataclasses.replace(solution, sources=solver_sources()))


def solution_for(rules: Rules) -> Solution:
    """The table for these house rules: from memory or the cache, or else solved now."""
    with _one_thread_solves:
        check_stop()
        return _loaded_or_solved(endgame_of(rules), os.environ.get("LUDO_CACHE_DIR"))


@functools.lru_cache(maxsize=4)
def _loaded_or_solved(rules: Rules, _cache_setting: str | None) -> Solution:
    if solution := cached_solution(rules):
        return solution
    _log.info("Solving the two-piece game; later runs reuse the table...")
    return _stored(iterate(rules, report=_stop_if_asked))


def _stop_if_asked(fraction: float, status: str) -> None:
    check_stop()


def _stored(solution: Solution) -> Solution:
    try:
        solution.save(table_path(solution.rules))
    except LudoError as error:
        _log.warning("The solved table is kept in memory only: %s", error)
    return solution
