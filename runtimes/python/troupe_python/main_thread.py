"""Runs calls on the main thread whenever it is free.

Fission runs everything there, and functions come to rely on it: for signal handlers, for
asyncio.get_event_loop(), or for an SQLite connection opened at import.
"""

import sys
import threading
from _thread import get_ident, start_new_thread
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

from troupe_runtime.process import SIGNAL_CHECK_SECONDS


class MainThread:
    def __init__(self) -> None:
        self._ident = get_ident()
        self._busy = threading.Lock()
        self._calls: SimpleQueue[Callable[[], Any]] = SimpleQueue()
        self._outcomes: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        self._last_work: Callable[[], object] | None = None

    def is_current(self) -> bool:
        return get_ident() == self._ident

    def run_if_free(self, call: Callable[[], Any]) -> Any:
        """Returns `call()`, which runs on the caller's own thread if the main one is taken."""
        if not self._busy.acquire(blocking=False):
            return call()
        self._calls.put(call)
        result, error = self._outcomes.get()
        self._busy.release()
        if error is not None:
            raise error
        return result

    def take_over(self, work: Callable[[], object]) -> None:
        """Gives the main thread to `work` once it is free. The process ends when `work` does."""

        def when_free() -> None:
            self._busy.acquire()
            self._last_work = work
            self._calls.put(work)

        start_new_thread(when_free, ())

    def work_forever(self) -> NoReturn:
        while True:
            try:
                call = self._calls.get(timeout=SIGNAL_CHECK_SECONDS)
            except Empty:
                continue
            if call is self._last_work:
                call()
                sys.exit()
            try:
                self._outcomes.put((call(), None))
            except BaseException as error:
                self._outcomes.put((None, error))
