"""A build command that the server runs, whose output is both printed and kept."""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

KEPT_LOG_BYTES = 64 * 1024
BLOCK_BYTES = 1024 * 1024  # The most that a pipe holds.
POLL_SECONDS = 0.2


class RunningBuild:
    def __init__(self, command: list[str], source: Path, result: Path) -> None:
        self._kept = bytearray()
        self._process = subprocess.Popen(
            command,
            cwd=source if source.is_dir() else source.parent,
            env=os.environ | {"SRC_PKG": str(source), "DEPLOY_PKG": str(result)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    @property
    def log(self) -> str:
        return self._kept.decode(errors="replace")

    def follow(self) -> int:
        """Returns the command's status. Processes that it leaves behind are killed."""
        assert self._process.stdout is not None
        with self._process.stdout as output:
            while self._process.poll() is None and self._forward_output(
                output.fileno(), POLL_SECONDS
            ):
                pass
            status = self._process.wait()
            self.kill()
            self._forward_output(output.fileno(), 0)
        return status

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _forward_output(self, pipe: int, timeout: float) -> bool:
        """Prints and keeps one block of output. Returns False at the end of the output."""
        if not select.select([pipe], [], [], timeout)[0]:
            return True
        block = os.read(pipe, BLOCK_BYTES)
        with open(sys.stdout.fileno(), "wb", closefd=False) as printed:
            printed.write(block)
        self._kept += block
        del self._kept[:-KEPT_LOG_BYTES]
        return bool(block)
