"""From a stored call's 202 to its function's start, against three plain calls and one sync.

The function answers with the monotonic clock, which it shares with this process. It may start
before the client has read the 202, so a figure can be negative.
"""

import os
import socket
import time
from collections.abc import Callable, Iterator
from functools import partial
from http.client import HTTPResponse
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from bench.deployment import add_environment, add_function, settle
from bench.languages import NODEJS
from bench.report import Row, Target
from bench.stored_calls import ASYNC, require_disk
from bench.trial import Trial, interleave, ratios
from harness.node import Node
from harness.waiting import PATIENCE, eventually
from harness.wire import head

CLOCK = "module.exports = async () => ({ status: 200, body: `${process.hrtime.bigint()}` });\n"
SAMPLES_PER_ROUND = 50
# Before each sample, so that it finds the node idle and the last result stored.
PAUSE_SECONDS = 0.005
PAGE = b"x" * 4096


class Caller:
    """Reads the clock at an answer's first byte, since parsing takes as long as a call."""

    def __init__(self, node: Node, connection: socket.socket, path: str) -> None:
        self._node = node
        self._connection = connection
        self._path = path

    def plain_latency(self) -> float:
        calls = [self._call({}, 200) for _ in range(SAMPLES_PER_ROUND)]
        return median(answered - sent for sent, answered, _ in calls)

    def wait_after_202(self) -> float:
        calls = [self._call(ASYNC, 202) for _ in range(SAMPLES_PER_ROUND)]
        return median(self._started(location) - answered for _, answered, location in calls)

    def _call(self, headers: dict[str, str], status: int) -> tuple[float, float, str]:
        request = head("GET", self._path, headers)
        time.sleep(PAUSE_SECONDS)
        sent = time.monotonic()
        self._connection.sendall(request)
        self._connection.recv(1, socket.MSG_PEEK)
        answered = time.monotonic()
        with HTTPResponse(self._connection) as answer:
            answer.begin()
            body = answer.read()
        if answer.status != status:
            raise RuntimeError(f"a call got {answer.status}: {body!r}")
        return sent, answered, answer.headers.get("Location", "")

    def _started(self, location: str) -> float:
        def result() -> bytes | None:
            answer = self._node.get(location).ok()
            return answer.body if answer.status == 200 else None

        return int(eventually(result, "a stored call's result")) / 1e9


def sync_seconds(file: Path) -> float:
    """Overwrites a page, which is the cheapest sync and so the strictest bound."""
    samples = []
    with file.open("wb", buffering=0) as opened:
        for _ in range(SAMPLES_PER_ROUND):
            time.sleep(PAUSE_SECONDS)
            os.pwrite(opened.fileno(), PAGE, 0)
            started = time.monotonic()
            os.fdatasync(opened.fileno())
            samples.append(time.monotonic() - started)
    return median(samples)


def measure(trial: Trial) -> Iterator[Row]:
    require_disk(trial.scratch)
    with Node(trial.scratch / "node") as node:
        environment = add_environment(node, NODEJS)
        path = add_function(node, "clock", environment, CLOCK)
        node.get(path).ok()
        settle(node, environment)
        address = urlsplit(node.url)
        with socket.create_connection((address.hostname, address.port or 80), PATIENCE) as link:
            caller = Caller(node, link, path)
            contenders: dict[str, Callable[[], float]] = {
                "stored": caller.wait_after_202,
                "plain": caller.plain_latency,
                "sync": partial(sync_seconds, trial.scratch / "synced"),
            }
            interleave(2, contenders)  # For the compilers of Node.js to warm up.
            seconds = interleave(trial.rounds, contenders)
    pairs = zip(seconds["plain"], seconds["sync"], strict=True)
    stored, plain, sync = (f"{median(seconds[name]) * 1000:.2f} ms" for name in contenders)
    yield Row(
        "From the 202 to the function's start, as a share of three plain calls and one sync",
        ratios(seconds["stored"], [3 * call + synced for call, synced in pairs]),
        Target("≤", 1),
        detail=f"{stored}, where a plain call takes {plain} and a sync {sync}",
    )
