"""An app's orderly end: the process exits as Python does, so threads finish and `atexit` runs."""

import atexit
import contextlib
import os
import signal
import time
from _thread import start_new_thread
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING

from troupe_python.unfinished import report_abandoned, report_awaited

if TYPE_CHECKING:
    from troupe_python.worker import Worker

SIGNALS = (signal.SIGTERM, signal.SIGINT)
POLL_SECONDS = 0.01


class _Handler:
    def __init__(self, end: Callable[[], object], previous: object) -> None:
        self._end = end
        is_ours = getattr(previous, "__module__", "").startswith("troupe_")
        self._apps_handler = previous if callable(previous) and not is_ours else None
        self.is_replaced = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        # An app's handler may pass the signal on to the one that it found, which is an older one.
        if self.is_replaced:
            return
        try:
            if self._apps_handler:
                with contextlib.suppress(SystemExit):  # The exit follows, in order.
                    self._apps_handler(number, frame)
        finally:
            report_awaited()
            self._end()


_handlers: list[_Handler] = []


def on_termination(end: Callable[[], object]) -> None:
    """Calls `end` on the main thread, after any handler that the app has set by now."""
    for handler in _handlers:
        handler.is_replaced = True
    for number in SIGNALS:
        _handlers.append(_Handler(end, signal.getsignal(number)))
        signal.signal(number, _handlers[-1])


def end_in_order(worker: "Worker") -> None:
    def exit_after_calls() -> None:
        # An answer may have been sent whose close() still runs the app's callbacks.
        while worker.server.open_calls:
            time.sleep(POLL_SECONDS)
        worker.exit()

    on_termination(lambda: start_new_thread(exit_after_calls, ()))


def _restore_defaults() -> None:
    """A pool ends its forked processes with SIGTERM, and they have no server to shut down."""
    for number in SIGNALS:
        if isinstance(signal.getsignal(number), _Handler):
            signal.signal(number, signal.SIG_DFL)


# Registered before the app's own hooks, this runs after those have ended their threads.
atexit.register(report_abandoned)
os.register_at_fork(after_in_child=_restore_defaults)
