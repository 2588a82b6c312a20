"""A network with nothing but loopback, from which no program can call home."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

CLONE_NEWNET = 0x40000000


@contextmanager
def own_network() -> Iterator[None]:
    """Moves this thread there meanwhile, and for good whatever it starts. Needs root."""
    with open("/proc/thread-self/ns/net", "rb") as original:
        _call("unshare", CLONE_NEWNET)
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            _call("setns", original.fileno(), CLONE_NEWNET)


def _call(name: str, *arguments: int) -> None:
    """The module `os` has these only from Python 3.12 on."""
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
