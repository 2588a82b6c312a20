"""One of our runtimes with no sandbox and no proxy, which favours it."""

import json
import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from bench.languages import Language
from bench.processes import ending
from harness.binary import BINARY
from harness.waiting import PATIENCE


def home(language: Language) -> Path:
    return BINARY.parent / "runtimes" / language.runtime


def description(language: Language) -> Any:
    return json.loads((home(language) / "runtime.json").read_text())


def connect(family: socket.AddressFamily, address: Any) -> closing[HTTPConnection]:
    """The same client for a runtime and for a node, with no name to look up."""
    connection = HTTPConnection("localhost")
    connection.sock = socket.socket(family)
    connection.sock.settimeout(PATIENCE)
    connection.sock.connect(address)
    return closing(connection)


class BareRuntime:
    """All but the process is ready beforehand, so that a measure times only that.

    As under a node it listens on a Unix socket, unless wrk is to reach it by `tcp`.
    """

    def __init__(self, language: Language, folder: Path, tcp: bool = False) -> None:
        runtime = description(language)
        entry = home(language) / runtime["entry"]
        self._command = [runtime["interpreter"], *runtime["arguments"], entry]
        self._code = folder / "deployarchive"
        folder.mkdir(exist_ok=True)
        self._code.write_text(language.hello)
        self._listener = socket.socket(socket.AF_INET if tcp else socket.AF_UNIX)
        # The kernel picks a port, or an abstract address.
        self._listener.bind(("127.0.0.1", 0) if tcp else "")
        self._listener.listen()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    @contextmanager
    def running(self) -> Iterator[int]:
        """Yields the process's id at once. Requests wait in the socket until it is ready."""
        descriptor = self._listener.fileno()
        settings = {
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self._code.parent),
            "USERFUNCVOL": str(self._code.parent),
            "TROUPE_LISTEN_FD": str(descriptor),
        }
        process = subprocess.Popen(
            self._command, env=settings, pass_fds=[descriptor], stdout=subprocess.DEVNULL
        )
        with self._listener, ending(process):
            yield process.pid

    def await_ready(self) -> None:
        with self._connect() as connection:
            connection.request("GET", "/healthz")
            connection.getresponse().read()

    def load_and_call(self) -> None:
        load = json.dumps({"filepath": str(self._code), "functionName": ""}).encode()
        with self._connect() as connection:
            connection.request("POST", "/v2/specialize", load, {"Content-Type": "application/json"})
            load_answer = connection.getresponse().read()
            connection.request("GET", "/")
            if connection.getresponse().read() != b"hello":
                raise RuntimeError(f"a bare runtime failed: {load_answer!r}")

    def _connect(self) -> closing[HTTPConnection]:
        return connect(self._listener.family, self._listener.getsockname())
