"""Solved tables in the user's cache folder.

Solving is deterministic and files are replaced atomically, so processes that start together need
no lock: each writes the same table.
"""

import functools
import hashlib
import json
import logging
import os
import threading
from pathlib import Path

from ludo_agents.parallel.jobs import check_stop
from ludo_agents.solver.iteration import solve
from ludo_agents.solver.numbering import PAIRS, VERSION
from ludo_agents.solver.solution import Solution, require_solvable
from ludo_env.errors import LudoError
from ludo_env.files.storage import cache_folder
from ludo_env.rules import Rules, stored_form

_log = logging.getLogger(__name__)
_one_thread_solves = threading.Lock()


@functools.cache
def _file_name(rules: Rules) -> str:
    digest = hashlib.sha256(json.dumps(stored_form(rules), sort_keys=True).encode()).hexdigest()
    return f"two-pieces-v{VERSION}-{digest[:16]}.safetensors"


def table_path(rules: Rules) -> Path:
    return cache_folder() / "tables" / _file_name(rules)


def is_cached(rules: Rules) -> bool:
    """Whether there is a file for this game, sound or not."""
    return os.path.isfile(table_path(rules))  # noqa: PTH113 - this one never raises.


def cached_solution(rules: Rules) -> Solution | None:
    """The table from the cache, or None if it is missing or damaged."""
    if not is_cached(rules):
        return None
    try:
        solution = Solution.load(table_path(rules))
        if solution.rules != rules or solution.values.shape[1] != len(PAIRS):
            raise LudoError(f"{table_path(rules)}: it is the table of another game")
    except LudoError as error:
        _log.warning("Rebuilding a damaged table (%s)", error)
        return None
    return solution


def solution_for(rules: Rules) -> Solution:
    """The table from memory or the cache, or else solved now."""
    with _one_thread_solves:
        check_stop()
        return _loaded_or_solved(rules, os.environ.get("LUDO_CACHE_DIR"))


@functools.lru_cache(maxsize=4)
def _loaded_or_solved(rules: Rules, _cache_setting: str | None) -> Solution:
    require_solvable(rules)
    if solution := cached_solution(rules):
        return solution
    _log.info("Solving the two-piece game; later runs reuse the table...")
    solution = solve(rules, report=lambda fraction, status: check_stop())
    try:
        solution.save(table_path(rules))
    except LudoError as error:
        _log.warning("The solved table is kept in memory only: %s", error)
    return solution
