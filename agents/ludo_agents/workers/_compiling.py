"""TRANSITION: until ludo_env.compiled.jit has these."""

import time
from typing import Any

from numba.core import event


class _Listener(event.Listener):
    depth = 0

    def __init__(self, began: Any, ended: Any) -> None:
        self.began, self.ended = began, ended

    def on_start(self, event: object) -> None:
        self.depth += 1
        if self.depth == 1:
            self.began()

    def on_end(self, event: object) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.ended()


def on_compiling(began: Any, ended: Any) -> None:
    event.register("numba:compiler_lock", _Listener(began, ended))


_marks = [0.0]
on_compiling(
    lambda: _marks.append(-time.perf_counter()),
    lambda: _marks.append(_marks.pop() + _marks.pop() + time.perf_counter()),
)


def seconds_compiling() -> float:
    return _marks[0]
