"""A command that runs on a pseudo-terminal, as when a person types it."""

import os
import select
import subprocess
import termios
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

from harness import binary
from harness.installation import Installation
from harness.waiting import PATIENCE, Stopwatch


class Terminal:
    """`output` has the very bytes that the command wrote: no newline becomes a carriage return."""

    def __init__(
        self,
        command: Sequence[object],
        settings: Mapping[str, str],
        size: tuple[int, int] = (40, 160),
    ) -> None:
        self.output = b""
        self._awaited = 0
        self._master, device = os.openpty()
        modes = termios.tcgetattr(device)
        modes[1] &= ~termios.ONLCR
        termios.tcsetattr(device, termios.TCSANOW, modes)
        self.resize(*size)
        self._first_modes = termios.tcgetattr(self._master)
        self._process = subprocess.Popen(
            # A test run in the background would pass on that Ctrl-C is ignored.
            ["setsid", "--ctty", "env", "--default-signal=INT", *map(str, command)],
            env=binary.environment({"TERM": "xterm", **settings}),
            stdin=device,
            stdout=device,
            stderr=device,
        )
        os.close(device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._master)

    @property
    def has_its_first_modes(self) -> bool:
        """Such as echo, which a full-screen command turns off."""
        return termios.tcgetattr(self._master) == self._first_modes

    def resize(self, rows: int, columns: int) -> None:
        termios.tcsetwinsize(self._master, (rows, columns))

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def read_until(self, text: str) -> str:
        """Returns what came after the text that was last awaited, up to and with this one."""
        clock, wanted = Stopwatch(), text.encode()
        while (found := self.output.find(wanted, self._awaited)) < 0:
            assert self._read(clock), f"it ended without {text!r}: {self.output[-3000:]!r}"
        start, self._awaited = self._awaited, found + len(wanted)
        return self.output[start : self._awaited].decode()

    def wait(self) -> int:
        """Reads to the end, and returns the exit status."""
        clock = Stopwatch()
        while self._read(clock):
            pass
        binary.assert_no_sanitizer_report(self.output.decode(errors="replace"))
        return self._process.wait(PATIENCE)

    def _read(self, clock: Stopwatch) -> bool:
        assert clock.seconds < PATIENCE, f"it has written {self.output[-3000:]!r}"
        if not select.select([self._master], [], [], 1)[0]:
            return True
        with suppress(OSError):  # Linux says EIO once the other end is closed.
            self.output += os.read(self._master, 65536)
            return True
        return False


def on_terminal(
    installation: Installation, *arguments: object, size: tuple[int, int] = (40, 160)
) -> Terminal:
    return Terminal([binary.BINARY, *arguments], installation.cli_settings, size)
