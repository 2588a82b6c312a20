"""A function that runs inside the test, for callers that cannot pass the puppet's orders.

Its workers only relay, so the test sees every call whole, and answers it when and how it likes.
"""

import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.message import Message
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer

from harness import resources
from harness.background import InBackground
from harness.puppet_runtime import Connection
from harness.space import Space
from harness.waiting import PATIENCE, eventually

RELAY_SOURCE = Path(__file__).with_name("relay_runtime.py")


class Call:
    def __init__(self, connection: Connection) -> None:
        self.method = connection.method
        self.target = connection.target
        self.body = connection.body()
        self.held = True
        self._fields = connection.fields
        self._peer = connection.peer

    @property
    def headers(self) -> Message:
        headers = Message()
        for name, value in self._fields:
            headers[name] = value
        return headers

    def answer(
        self, status: int = 200, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        """By default it echoes."""
        body = self.body if body is None else body
        fields = {"Content-Length": len(body), **(headers or {})}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.held = False
        with suppress(OSError):
            self._peer.sendall(f"HTTP/1.1 {status} Callee\r\n{head}\r\n".encode() + body)

    def die(self) -> None:
        """Ends the worker's process."""
        self.held = False
        self._peer.shutdown(socket.SHUT_RDWR)


Reaction = Callable[[Call], object]


def hold(_: Call) -> None:
    """The reaction that leaves the answer to the test."""


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024


class Callee(InBackground):
    """`react` gets each call as it comes. Leaving the context answers those that it left held."""

    def __init__(self, space: Space, name: str) -> None:
        self.space = space
        self.name = name
        self.react: Reaction = Call.answer
        self._calls: list[Call] = []
        self.loads = 0
        self.fails_to_load = False
        self._arrival = threading.Condition()
        serve = self._serve

        class Handler(BaseRequestHandler):
            def handle(self) -> None:
                serve(Connection(self.request, 0))

        self._server = self._listener = _Server(("127.0.0.1", 0), Handler)

    def __exit__(self, *details: object) -> None:
        self.open()
        super().__exit__(*details)

    def deploy(self, **spec: object) -> None:
        """By default it has one worker, with 100 slots."""
        host, port = self._listener.socket.getsockname()
        runtime = resources.puppet_runtime(CALLEE_HOST=host, CALLEE_PORT=str(port))
        runtime["container"]["args"] = [RELAY_SOURCE.read_text()]
        self.space.environments.create(resources.environment(self.name, runtime=runtime))
        self.space.packages.create(resources.package(self.name, self.name))
        function = resources.function(self.name, self.name, concurrency=1, requestsPerPod=100)
        function["spec"] |= spec
        self.space.functions.create(function)

    @property
    def calls(self) -> list[Call]:
        """It has every call whose answer anybody has seen."""
        with self._arrival:
            return self._calls

    @property
    def bodies(self) -> list[bytes]:
        return [call.body for call in self.calls]

    @property
    def held(self) -> list[Call]:
        return [call for call in self.calls if call.held]

    def call(self, number: int = 1) -> Call:
        """Waits for the call with that number, counting from one, and wakes as soon as it comes."""
        with self._arrival:
            while len(self.calls) < number:
                assert self._arrival.wait(PATIENCE), f"{len(self.calls)} of {number} calls came"
            return self.calls[number - 1]

    def await_held(self, count: int) -> list[Call]:
        eventually(lambda: len(self.held) >= count, f"{count} calls at once")
        return self.held

    def open(self) -> None:
        """Echoes the calls that are held, and all later ones."""
        with self._arrival:
            self.react = Call.answer
            for call in self.held:
                call.answer()

    def _serve(self, connection: Connection) -> None:
        with connection.incoming, suppress(EOFError, OSError):
            while True:
                connection.read_head()
                call = Call(connection)
                if connection.target.endswith("/specialize"):
                    self.loads += 1
                    call.answer(500 if self.fails_to_load else 200, b"")
                    continue
                with self._arrival:
                    self.react(call)
                    self._calls.append(call)
                    self._arrival.notify_all()
