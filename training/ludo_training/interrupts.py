"""Ctrl-C, held back until the learner is fit to be saved."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """Yield a test for Ctrl-C or SIGTERM. Either raises KeyboardInterrupt once the block ends."""
    received = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield received.is_set
        return
    signals = (signal.SIGINT, signal.SIGTERM)
    previous = [signal.signal(number, lambda *_: received.set()) for number in signals]
    try:
        yield received.is_set
    finally:
        for number, handler in zip(signals, previous, strict=True):
            signal.signal(number, handler or signal.SIG_DFL)
    if received.is_set():
        raise KeyboardInterrupt
