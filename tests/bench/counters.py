"""Load on a counter's keys, and the check that it has counted right."""

from collections.abc import Sequence
from contextlib import suppress

from bench import wrk
from bench.deployment import in_parallel
from bench.keyed_work import CLIENTS
from bench.processes import await_calm_machine
from harness.client import request


class Counters:
    """Each path adds one to a key of its own, and answers with that key's count."""

    def __init__(self, url: str, paths: Sequence[str]) -> None:
        self._url = url
        self._paths = paths
        self._answered = 0
        self._abandoned = 0
        self.errors = 0
        self._start = self._total()

    def rate(self, seconds: int) -> float:
        """Calls per second."""
        with suppress(TimeoutError):  # The last contender may still be at its abandoned calls.
            await_calm_machine(timeout=0.1)
        load = wrk.run(self._url, CLIENTS, seconds, self._paths)
        self._answered += load.requests - load.errors
        # wrk ends by hanging up on each client's last call, which may count or not.
        self._abandoned += CLIENTS
        self.errors += load.errors
        return load.per_second

    def check(self) -> None:
        counted = self._total() - len(self._paths) - self._start
        if not self._answered <= counted <= self._answered + self._abandoned:
            raise RuntimeError(f"{self._url} counted {counted} of {self._answered} calls")

    def _total(self) -> int:
        def add_one(index: int) -> int:
            return int(request(self._url, "GET", self._paths[index]).ok().text)

        return sum(in_parallel(add_one, len(self._paths)))
