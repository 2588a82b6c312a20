"""Lengthens the interpreter's switch interval while there are many connections.

A thread that waits for the GIL wakes once per interval to ask for it. At the usual 5 ms, a burst on
a thousand connections spends many times more CPU on that than on its calls. Such threads cannot
count themselves while they wait, so open connections stand in for them.
"""

import sys
from _thread import allocate_lock

MANY_CONNECTIONS = 200
LONG_INTERVAL_SECONDS = 0.05


class SwitchInterval:
    """Entered by each connection's thread, for as long as it serves."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._connections = 0
        self._usual = sys.getswitchinterval()

    def __enter__(self) -> None:
        with self._lock:
            self._connections += 1
            if self._connections == MANY_CONNECTIONS:
                self._usual = sys.getswitchinterval()  # The function may have set its own.
                sys.setswitchinterval(max(self._usual, LONG_INTERVAL_SECONDS))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._connections == MANY_CONNECTIONS:
                sys.setswitchinterval(self._usual)
            self._connections -= 1
