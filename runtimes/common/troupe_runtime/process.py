"""Prepares the runtime's process: its log, signals, limits and listening socket."""

import io
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable

# Handlers run on the main thread. It sleeps through a signal that comes just before it waits, or
# that another thread receives, so it must wait no longer than this.
SIGNAL_CHECK_SECONDS = 1


def prepare_process(before_exit: Callable[[], object]) -> None:
    # Whole lines, so that what parallel calls print does not interleave.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)

    # The usual soft limit of 1,024 files is too few for a thousand connections.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    def leave(*_: object) -> None:
        # The node drains a worker before it signals, so no thread is worth waiting for.
        try:
            before_exit()
        finally:
            os._exit(0)

    # A container's first process ignores the signals that it does not handle.
    signal.signal(signal.SIGTERM, leave)
    signal.signal(signal.SIGINT, leave)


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
