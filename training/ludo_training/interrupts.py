"""Ctrl-C, held back until the learner is fit to be saved."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """Yield a test for Ctrl-C or SIGTERM, whose handler is called once the block ends.

    Without a handler, either raises KeyboardInterrupt. A signal that the caller ignores, or that
    is handled outside Python (so that its handler could not be put back), is left alone.
    """
    received: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if in_main_thread and signal.getsignal(number) not in (None, signal.SIG_IGN)
    }
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    for number, handler in handlers.items():
        if number in received:
            (handler if callable(handler) else signal.default_int_handler)(number, None)
