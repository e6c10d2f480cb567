"""Ctrl-C and SIGTERM ask a run to save and stop."""

import atexit
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

INTERRUPTED = 130
SIGNALS = (signal.SIGINT, signal.SIGTERM)
ECHO = 0.1  # seconds: launchers such as `timeout` pass one signal on twice


@contextmanager
def handled_by(handler: Callable[[int, Any], object] | int) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in SIGNALS}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """An event that the first signal sets. A further Ctrl-C exits at once, which leaves the last checkpoint whole."""
    stop, times = threading.Event(), []

    def handle(number: int, _: Any) -> None:
        times.append(time.monotonic())
        if len(times) == 1:
            stop.set()
            _write(b"\nSaving the run. Press Ctrl-C again to quit at once.\n")
        elif number == signal.SIGINT and times[-1] - times[0] > ECHO:
            _write(b"\x1b[?25h\n" if os.isatty(2) else b"")  # the live display hides the cursor
            os._exit(INTERRUPTED)

    with handled_by(handle):
        yield stop
    # The run is saved. A signal while Python winds down would only print a traceback or change the exit code.
    for number in SIGNALS:
        atexit.register(signal.signal, number, signal.SIG_IGN)


def _write(text: bytes) -> None:
    """Past Python's buffers, since the signal may have come in the middle of a print."""
    with suppress(OSError):
        os.write(2, text)
