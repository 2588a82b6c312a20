"""Calls that are stored before they run, and the rate at which a system gets through them."""

import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bench import h2load
from bench.deployment import NAMESPACE, add_function
from bench.languages import NODEJS
from bench.processes import await_calm_machine
from bench.trial import Trial
from harness.api import Object
from harness.client import with_query
from harness.node import Node
from harness.waiting import PATIENCE

ASYNC = {"X-Fission-Invoke-Mode": "async"}
CONNECTIONS = 64
FIRST_BATCH = 500
WARM_UP_BATCHES = 2
POLL_SECONDS = 0.01

WORK = Path(__file__).with_name("peers") / "work.cjs"
FUNCTION = """
module.exports = async () => {{
  await WORK.{work}();
  return {{ status: 200, body: "hello" }};
}};
"""


@dataclass(frozen=True)
class Intake:
    """Where a system accepts calls, and how it tells the number that it has finished."""

    url: str
    finished: Callable[[], int]
    headers: Mapping[str, str] = field(default_factory=dict)
    clients: int = CONNECTIONS

    def send(self, count: int, scratch: Path) -> None:
        body = scratch / "body.json"
        body.write_text('{"order":1234}')
        headers = {"Content-Type": "application/json", **self.headers}
        h2load.post(self.url, self.clients, count, body, headers)


class Batches:
    """Each call times a batch, from its first request until its last call has finished.

    Load for a fixed time would leave minutes of work to a system that accepts faster than it
    finishes. So a batch is as large as fills a round at the rate of the one before.
    """

    def __init__(self, trial: Trial, intake: Intake) -> None:
        self._trial = trial
        self._intake = intake
        self._count = FIRST_BATCH
        self.sent = 0
        for _ in range(WARM_UP_BATCHES):  # For workers to start, and for compilers to warm up.
            self()

    def __call__(self) -> float:
        """Returns calls per second."""
        with suppress(TimeoutError):  # The last contender may still be tidying its files.
            await_calm_machine(timeout=0.5)
        goal = self._intake.finished() + self._count
        started = time.perf_counter()
        self._intake.send(self._count, self._trial.scratch)
        self.sent += self._count
        deadline = time.monotonic() + PATIENCE + self._trial.seconds
        while (missing := goal - self._intake.finished()) > 0:
            if time.monotonic() > deadline:
                raise TimeoutError(f"{missing} calls to {self._intake.url} did not finish")
            time.sleep(POLL_SECONDS)
        rate = self._count / (time.perf_counter() - started)
        self._count = max(CONNECTIONS, round(rate * self._trial.seconds))
        return rate


def require_disk(folder: Path) -> None:
    kind = subprocess.check_output(["stat", "--file-system", "--format=%T", folder], text=True)
    if kind.strip() in ("tmpfs", "ramfs"):
        raise RuntimeError(f"a sync does nothing in {folder}: set TMPDIR to a folder on a disk")


def add_work(node: Node, work: str, **settings: object) -> Intake:
    """Deploys a function that is named after its work, in the Node.js environment."""
    code = WORK.read_text() + FUNCTION.format(work=work)
    path = add_function(node, work, NODEJS.runtime, code, **settings)
    return Intake(node.url + path, lambda: int(backlog(node, work).get("succeeded", 0)), ASYNC)


def backlog(node: Node, function: str) -> Object:
    """Empty before the function's first stored call."""
    target = with_query("/admin/backlogs", {"namespace": NAMESPACE, "function": function})
    return dict(next(iter(node.api.request("GET", target).ok().json()["backlogs"]), {}))


def failed_attempts(node: Node, function: str) -> int:
    totals = backlog(node, function)
    return int(totals["attempts"] - totals["succeeded"])
