"""The function's executable, from its start until it has the runtime's sockets to itself.

build_go/host/start.go describes what the two sides say to each other.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from troupe_runtime.protocol import LoadError

SUPERVISOR = str(Path(__file__).with_name("supervisor.py"))


class FunctionProcess:
    """A child, and not this process itself, so that a panic in `init` can be reported."""

    def __init__(
        self, code: str, executable: Path, entry_point: str, sockets: list[socket.socket]
    ) -> None:
        """`sockets` are the listener, the load's connection and any others. It closes them."""
        self._code = code
        self._report, report = os.pipe()
        gate, self._gate = os.pipe()
        descriptors = [report, gate, *(one.detach() for one in sockets)]
        try:
            self._process = subprocess.Popen(
                [str(executable), entry_point, *map(str, descriptors)], pass_fds=descriptors
            )
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise LoadError(str(executable), f"it cannot be started: {cause}") from None
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def wait_until_ready(self) -> None:
        lines = []
        with open(self._report, errors="replace") as report:
            for line in report:
                if line == "ready\n":
                    return
                lines.append(line)
        raise self._failure("".join(lines), self._process.wait())

    def take_over(self, load_answer: str) -> NoReturn:
        """Replaces this process with a small one. That ends its threads and closes the gate."""
        os.write(self._gate, load_answer.encode("latin-1"))
        # The supervisor finds these pending, however early they come.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT, signal.SIGCHLD})
        command = [sys.executable, "-I", "-S", SUPERVISOR, str(self._process.pid)]
        os.execv(sys.executable, command)

    def kill(self) -> None:
        self._process.kill()

    def _failure(self, report: str, status: int) -> LoadError:
        if refusal := re.search(r"^error (.*)", report, re.MULTILINE):
            return LoadError(self._code, refusal[1])
        crash = re.match(r"module (.*)\n(.+)", report)
        if not crash:
            end = f"exited with status {status}" if status >= 0 else f"got signal {-status}"
            return LoadError(self._code, f"the function {end} while it started. See its log")
        if frame := re.search(rf"^\t{re.escape(crash[1])}/(.*):(\d+)", report, re.MULTILINE):
            return LoadError(os.path.join(self._code, frame[1]), crash[2], int(frame[2]))
        return LoadError(self._code, crash[2])
