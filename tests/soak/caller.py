"""Calls functions, and holds each answer against its request."""

import io
import time

from harness.client import Response, connection_to
from soak.programs import Program
from soak.run import NETWORK_ERRORS, Run

# The largest is past what the node reads before it takes a slot.
BODY_SIZES = (0, 0, 0, 100, 100, 5000, 5000, 200_000)


class Caller:
    def __init__(self, run: Run, url: str, name: str) -> None:
        self._run = run
        self._chance = run.chance(name)
        self._connection = connection_to(url)
        # A restart since then has closed the connection.
        self._last_used = 0.0

    def call(self, program: Program) -> None:
        oldest = program.acknowledged
        marker = self._chance.randbytes(8).hex()
        body = self._chance.randbytes(self._chance.choice(BODY_SIZES))
        response = self._send(program, marker, body)
        if response is None:
            return
        line, _, echo = response.body.partition(b"\n")
        revisions = range(oldest, program.attempted + 1)
        right = [f"{program.name} {revision} {marker}".encode() for revision in revisions]
        if response.status != 200 or line not in right:
            self._run.find(f"a wrong answer: {response.status} {line[:200]!r}, not one of {right}")
        elif echo != body:
            self._run.find(f"a wrong answer: {line!r} has another body than its request")
        self._run.count(f"answers from {program.language}")

    def call_deleted(self, program: Program) -> None:
        response = self._send(program, "deleted", b"")
        if response and response.status != 404:
            self._run.find(f"a wrong answer: {response} from {program.name}, which is deleted")

    def _send(self, program: Program, marker: str, body: bytes) -> Response | None:
        """Returns nothing if the call failed."""
        if self._chance.random() < 0.1:
            self._connection.close()
        since = self._last_used if self._connection.sock else time.time()
        self._last_used = time.time()
        target = program.path + self._chance.choice(["", "?stream"])
        # A file is sent in chunks.
        content = io.BytesIO(body) if self._chance.random() < 0.5 else body
        headers = {"X-Marker": marker, "Content-Type": "application/x-soak"}
        try:
            self._connection.request("POST", target, content, headers)
            answer = self._connection.getresponse()
            response = Response(answer.status, answer.headers, answer.read())
            if response.status < 500:
                return response
            cause: object = response
        except NETWORK_ERRORS as error:
            cause = error
        self._connection.close()
        self._run.failed("call", (program.name, cause), since, program.name)
        return None
