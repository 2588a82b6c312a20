"""Starts an installed runtime the way a node does, and talks to it."""

import http.client
import importlib.metadata
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
from websockets.sync import client

REPOSITORY = Path(__file__).resolve().parents[2]
INSTALLED = Path(os.environ.get("TROUPE_RUNTIMES_DIR", REPOSITORY / "build/runtimes")).resolve()
PATIENCE_SECONDS = 30


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


def extended_but(cases, *usual):
    """Values for `parametrize`, of which only `usual` run without `scripts/test --all`."""
    assert set(usual) <= set(cases)
    return [
        case if case in usual else pytest.param(case, marks=pytest.mark.extended) for case in cases
    ]


@contextmanager
def reserved_port():
    """Bound but not listening: a server may take the port, and the kernel gives it to no other."""
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("", 0))
        yield reservation.getsockname()[1]


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)


class Connection(http.client.HTTPConnection):
    """Never reconnects, so a runtime that closes the connection fails the next call."""

    auto_open = False

    def __init__(self, family, address):
        super().__init__("localhost")
        self.sock = socket.socket(family)
        try:
            self.sock.connect(address)
        except OSError:
            self.sock.close()
            raise
        self.sock.settimeout(PATIENCE_SECONDS)

    def answer(self):
        response = self.getresponse()
        return Answer(response.status, response.headers, response.read())

    def call(self, method="GET", path="/", body=None, headers=None):
        self.request(method, path, body, headers or {})
        return self.answer()


class RuntimeProcess:
    def __init__(self, name, folder, variables, installed=INSTALLED):
        """Listens on a Unix socket, unless `variables` has RUNTIME_PORT."""
        self.name = name
        self.volume = folder / "userfunc"
        self.tmp = folder / "tmp"
        self.volume.mkdir()
        self.tmp.mkdir()
        self._log = folder / "log"
        self._connections = []

        manifest = json.loads((installed / name / "runtime.json").read_text())
        entry = installed / name / manifest["entry"]
        environment = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TMPDIR": str(self.tmp),
            "USERFUNCVOL": str(self.volume),
            **variables,
        }
        with socket.socket(socket.AF_UNIX) as listener, self._log.open("ab") as log:
            if "RUNTIME_PORT" in variables:
                self._address = socket.AF_INET, ("127.0.0.1", int(variables["RUNTIME_PORT"]))
            else:
                self._address = socket.AF_UNIX, str(folder / "socket")
                listener.bind(self._address[1])
                listener.listen(socket.SOMAXCONN)
                environment["TROUPE_LISTEN_FD"] = "3"
            # The listener goes in as standard input, and the shell moves it to descriptor 3.
            command = ["/bin/sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh"]
            self.process = subprocess.Popen(
                [*command, manifest["interpreter"], *manifest["arguments"], entry],
                stdin=listener,
                stdout=log,
                stderr=log,
                env=environment,
                cwd=self.tmp,
            )

    @property
    def log(self):
        return self._log.read_text()

    @property
    def loaded_status(self):
        return 202 if self.name == "nodejs" else 200

    @property
    def code_path(self):
        return self.volume / "deployarchive"

    def connect(self):
        self._connections.append(Connection(*self._address))
        return self._connections[-1]

    def call(self, *arguments, **options):
        return self.connect().call(*arguments, **options)

    def websocket(self, path="/", **options):
        return client.connect(f"ws://localhost{path}", sock=self.connect().sock, **options)

    def try_load(self, code, entry_point="", **fields):
        """`code` is a single file's content, or a dict of a folder's files."""
        write_code(self.code_path, code)
        request = {"filepath": str(self.code_path), "functionName": entry_point, **fields}
        headers = {"Content-Type": "application/json"}
        if "handler" in fields:
            headers["X-Troupe-Handler"] = fields["handler"]
        self.load_connection = self.connect()
        return self.load_connection.call("POST", "/v2/specialize", json.dumps(request), headers)

    def load(self, code, entry_point="", **fields):
        answer = self.try_load(code, entry_point, **fields)
        assert answer.status == self.loaded_status, answer.text
        assert answer.headers["X-Troupe-Handler"] == fields.get("handler")
        return self

    def terminate(self):
        """Ends the runtime as the node does, and gives its exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def stop(self):
        for connection in self._connections:
            connection.close()
        self.process.kill()
        self.process.wait()


def built(*distributions):
    """What a build would install, as links into the tests' own environment."""
    return {
        file.parts[0]: Path(distribution.locate_file(file.parts[0]))
        for distribution in map(importlib.metadata.distribution, distributions)
        for file in distribution.files
        if file.parts[0] not in ("..", "__pycache__")
    }


def write_code(path, code):
    if isinstance(code, dict):
        for name, content in code.items():
            write_code(path / name, content)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(code, Path):
        path.symlink_to(code)
        return
    path.write_bytes(code if isinstance(code, bytes) else code.encode())
    path.chmod(0o600)
