"""Steady calls in the background, while a test changes something."""

import http.client
import threading
import time
from dataclasses import dataclass
from typing import Self

from harness.client import Response
from harness.space import Function
from harness.waiting import eventually


@dataclass
class Call:
    began: float
    response: Response


class Traffic:
    """A context in which every call must answer 200, or be among the `casualties` if `may_fail`."""

    def __init__(self, function: Function, clients: int = 4, may_fail: bool = False) -> None:
        self.casualties: list[Response] = []
        self._may_fail = may_fail
        self._function = function
        self._calls: list[Call] = []
        self._failures: list[object] = []
        self._done = threading.Event()
        self._clients = [threading.Thread(target=self._keep_calling) for _ in range(clients)]

    def __enter__(self) -> Self:
        self._function.call().ok()
        for client in self._clients:
            client.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        for client in self._clients:
            client.join()
        assert not self._failures, self._failures

    def sample(self, count: int = 40) -> list[Response]:
        """Waits for `count` calls that begin after this moment, and returns all such calls."""
        now = time.monotonic()

        def later() -> list[Response]:
            assert not self._failures, self._failures
            return [call.response for call in self._calls if call.began > now]

        eventually(lambda: len(later()) >= count, f"{count} more calls")
        return later()

    def _keep_calling(self) -> None:
        while not self._done.is_set():
            began = time.monotonic()
            try:
                response = self._function.call()
                if self._may_fail and response.status != 200:
                    self.casualties.append(response)
                else:
                    self._calls.append(Call(began, response.ok()))
            except (AssertionError, OSError, http.client.HTTPException) as failure:
                self._failures.append(failure)
                return
