"""Prepares the runtime's process: its log, signals, limits and listening socket."""

import os
import resource
import signal
import socket
from collections.abc import Callable

from troupe_runtime.call_log import tag_standard_streams

# The longest that the main thread may block. Signal handlers run only on that thread, and a signal
# does not wake it if it arrives just before the wait or on another thread.
SIGNAL_CHECK_SECONDS = 1


def prepare_process(before_exit: Callable[[], object]) -> None:
    tag_standard_streams()

    # The usual soft limit of 1,024 files is too few for a thousand connections.
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))

    def shut_down(*_: object) -> None:
        # The node drains a worker before it signals, so no thread is worth waiting for.
        try:
            before_exit()
        finally:
            os._exit(0)

    # A container's first process ignores the signals that it does not handle.
    signal.signal(signal.SIGTERM, shut_down)
    signal.signal(signal.SIGINT, shut_down)


def open_listener() -> socket.socket:
    inherited = os.environ.pop("TROUPE_LISTEN_FD", None)
    if inherited is None:
        port = int(os.environ.get("RUNTIME_PORT", "8888"))
        listener = socket.create_server(("0.0.0.0", port), backlog=socket.SOMAXCONN)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return listener
    listener = socket.socket(fileno=int(inherited))
    listener.set_inheritable(False)
    listener.setblocking(True)
    return listener
