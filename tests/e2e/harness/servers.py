"""Running a peer's server on loopback."""

import os
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.waiting import eventually


@dataclass(frozen=True)
class Server:
    pid: int
    url: str


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return int(placeholder.getsockname()[1])


@contextmanager
def reserved_port() -> Iterator[int]:
    """A port that no test beside this one gets, and that a server with SO_REUSEADDR can take."""
    with socket.socket() as placeholder:
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(("127.0.0.1", 0))
        yield placeholder.getsockname()[1]


@contextmanager
def serving(
    command: Sequence[str | Path],
    port: int,
    folder: Path,
    variables: Mapping[str, str] | None = None,
) -> Iterator[Server]:
    """Ends it with SIGTERM, so that one with children takes them along."""

    def accepts() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"{command[0]} exited with {process.returncode}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    env = {**os.environ, **(variables or {})}
    with subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL) as process:
        try:
            eventually(accepts, f"{command[0]} to listen")
            yield Server(process.pid, f"http://127.0.0.1:{port}")
        finally:
            process.terminate()
