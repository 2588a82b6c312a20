"""Load at a fixed rate. Unlike wrk's, it does not slow down when the server does.

A request's latency counts from when it was due, so a stall is charged to every request that it
delays. That includes this client's own lateness, which is the same for every server.
"""

import gc
import math
import re
import select
import socket
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from harness.waiting import PATIENCE

CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Latencies:
    seconds: list[float]
    errors: int


def p99(samples: Sequence[float]) -> float:
    return sorted(samples)[math.ceil(len(samples) * 0.99) - 1]


def run(url: str, connections: int, per_second: int, seconds: int) -> Latencies:
    address = urlsplit(url)
    request = f"GET {address.path} HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode()
    count, sent, errors = per_second * seconds, 0, 0
    latencies: list[float] = []
    due_times: dict[socket.socket, float] = {}
    with ExitStack() as cleanup:
        idle = deque(
            cleanup.enter_context(socket.create_connection((address.hostname, address.port or 80)))
            for _ in range(connections)
        )
        # Nobody is timed while the proxy accepts these, and opens its own to the backend.
        for connection in idle:
            connection.settimeout(PATIENCE)
            connection.sendall(request)
        errors += sum(not _succeeds(connection) for connection in idle)

        cleanup.enter_context(_no_collections())
        started = time.perf_counter()
        while len(latencies) < count:
            due = started + sent / per_second
            wait = due - time.perf_counter() if idle and sent < count else PATIENCE
            # Unlike epoll, select can wait for less than a millisecond.
            answered, _, _ = select.select(due_times, [], [], max(wait, 0))
            for connection in answered:
                errors += not _succeeds(connection)
                latencies.append(time.perf_counter() - due_times.pop(connection))
                idle.append(connection)
            if wait <= 0:
                due_times[idle[0]] = due
                idle.popleft().sendall(request)
                sent += 1
            elif wait == PATIENCE and not answered:
                raise TimeoutError(f"{url} stopped answering")
    return Latencies(latencies, errors)


def _succeeds(connection: socket.socket) -> bool:
    """Reads one answer, which must state its length."""
    received = b""
    while more := connection.recv(65536):
        received += more
        head, ended, body = received.partition(b"\r\n\r\n")
        if ended and (length := CONTENT_LENGTH.search(head)) and len(body) >= int(length[1]):
            return head.startswith(b"HTTP/1.1 200")
    raise ConnectionError(f"the connection ended after {received!r}")


@contextmanager
def _no_collections() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
