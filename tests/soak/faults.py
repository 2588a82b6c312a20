"""Kills workers, and restarts the node."""

import os
import signal
from contextlib import suppress

from harness import host
from harness.node import Node
from harness.space import Function
from soak.run import Run

# The rest of the run is one process, so that a leak has time to show.
SHARE_WITH_RESTARTS = 0.4


class Faults:
    """One at a time, so that a worker is never looked for in a node that is down."""

    def __init__(self, run: Run, node: Node, victims: list[Function]) -> None:
        self._run = run
        self._node = node
        self._victims = victims
        self._chance = run.chance("faults")
        self._steps = 0

    def step(self) -> None:
        self._steps += 1
        if self._steps % 2 or self._run.elapsed > SHARE_WITH_RESTARTS * self._run.seconds:
            self._kill_workers(self._chance.choice(self._victims))
        else:
            self._restart(signal.SIGTERM if self._steps % 4 else signal.SIGKILL)

    def _kill_workers(self, function: Function) -> None:
        names = function.workers()
        pids = [w["pid"] for w in self._node.state("launcher")["workers"] if w["name"] in names]
        # An update may have ended any of them since.
        for process in host.descendants(self._node.pid):
            if process.pid in pids:
                family = [process, *host.descendants(process.pid)]
                with self._run.disturbing(function.name), suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGKILL)
                    host.wait_for_end(family)
                    self._run.count("killed workers")

    def _restart(self, how: signal.Signals) -> None:
        workers = host.descendants(self._node.pid)
        with self._run.disturbing():
            if how == signal.SIGKILL:
                self._node.kill()
            else:
                self._node.stop()
            self._node.start()
        host.wait_for_end(workers)
        self._run.count(f"restarts by {how.name}")
