"""One event loop for all of a function's coroutines, so that a client can outlive a call.

The loop keeps the main thread from the first coroutine on. Tasks thus run between calls too, and on
the thread that imported the function.
"""

import asyncio
import contextlib
import threading
from _queue import SimpleQueue  # gevent's patches replace the one in `queue`.
from collections.abc import Coroutine
from typing import Any

from troupe_python.main_thread import MainThread
from troupe_runtime.process import SIGNAL_CHECK_SECONDS

Outcome = tuple[Any, BaseException | None]


class SharedLoop:
    def __init__(self, main_thread: MainThread) -> None:
        self._main_thread = main_thread
        self._loop: asyncio.AbstractEventLoop | None = None
        self._has_loop = threading.Event()
        self._is_stopped = False
        main_thread.take_over(self._run_forever)

    def run(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Waits for the result. The coroutine sees the caller's context variables."""
        outcomes: SimpleQueue[Outcome] = SimpleQueue()

        async def settle() -> None:
            try:
                outcomes.put((await coroutine, None))
            except BaseException as error:  # SystemExit would stop the loop.
                outcomes.put((None, error))

        if self._main_thread.is_current():
            self._main_loop().run_until_complete(settle())
        else:
            self._has_loop.wait()
            assert self._loop
            asyncio.run_coroutine_threadsafe(settle(), self._loop)
        result, error = outcomes.get()
        if error is not None:
            raise error
        return result

    def stop(self) -> None:
        """Ends the main thread's work, and so the process."""
        self._is_stopped = True
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def _main_loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            self._loop = thread_loop()
            self._has_loop.set()
        return self._loop

    def _run_forever(self) -> None:
        loop = self._main_loop()

        def wake_for_signals() -> None:
            loop.call_later(SIGNAL_CHECK_SECONDS, wake_for_signals)

        wake_for_signals()
        while not self._is_stopped:
            # A task of the function's may stop the loop, or call exit().
            with contextlib.suppress(SystemExit):
                loop.run_forever()


def thread_loop() -> asyncio.AbstractEventLoop:
    """This thread's loop, to which the import may have bound clients, or else a new one."""
    try:
        loop = asyncio.get_event_loop_policy().get_event_loop()
        if not loop.is_closed():
            return loop
    except RuntimeError:
        pass
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop
