"""What the threads of a soak share: its clock, its disturbances, its counts and its findings."""

import http.client
import math
import random
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

NETWORK_ERRORS = (OSError, http.client.HTTPException)


@dataclass
class Disturbance:
    function: str | None  # None for the whole node.
    began: float
    ended: float = math.inf


class Run:
    """It ends at its time, or at the first finding. Times are the wall clock's, as timers' are."""

    def __init__(self, seconds: float, seed: int) -> None:
        self.seconds = seconds
        self.findings: list[str] = []
        self.counts: Counter[str] = Counter()
        self._seed = seed
        self._began = time.time()
        self._disturbances: list[Disturbance] = []
        self._threads: list[threading.Thread] = []
        self._over = threading.Event()
        self._lock = threading.Lock()

    @property
    def elapsed(self) -> float:
        return time.time() - self._began

    def chance(self, purpose: str) -> random.Random:
        return random.Random(f"{self._seed} {purpose}")

    def count(self, what: str) -> None:
        with self._lock:
            self.counts[what] += 1

    def find(self, finding: str) -> None:
        self.findings.append(f"at {self.elapsed:.1f} s, {finding}")
        self._over.set()

    @contextmanager
    def disturbing(self, function: str | None = None) -> Iterator[None]:
        disturbance = Disturbance(function, time.time())
        self._disturbances.append(disturbance)
        try:
            yield
        finally:
            disturbance.ended = time.time()

    def was_disturbed(self, since: float, until: float, function: str | None = None) -> bool:
        return any(
            each.function in (None, function) and each.began <= until and since <= each.ended
            for each in self._disturbances
        )

    def failed(self, what: str, cause: object, since: float, function: str | None = None) -> None:
        if self.was_disturbed(since, time.time(), function):
            self.count(f"{what}s that failed in a kill or restart")
        else:
            self.find(f"a {what} failed outside any kill or restart: {cause!r}")

    def repeat(self, step: Callable[[], None], pause: float) -> None:
        """Takes `step` again and again, on a thread of its own."""

        def keep_stepping() -> None:
            try:
                while not self._over.wait(pause):
                    step()
            except Exception:
                self.find(traceback.format_exc())

        self._threads.append(threading.Thread(target=keep_stepping))
        self._threads[-1].start()

    def wait(self) -> None:
        try:
            self._over.wait(self.seconds - self.elapsed)
        finally:
            self._over.set()
            for thread in self._threads:
                thread.join()
