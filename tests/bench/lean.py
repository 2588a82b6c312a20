"""A load and a backend that do the least they can.

wrk and nginx fill their shared core before the fastest proxy has filled its own.
"""

import subprocess
from urllib.parse import urlsplit

from bench.wrk import Load
from harness.binary import BINARY
from harness.waiting import PATIENCE

PROGRAMS = BINARY.parent


def backend_command() -> list[str]:
    """A custom command that answers every request with its port, so that a peer can find it."""
    return [str(PROGRAMS / "troupe-static-backend")]


def run(url: str, connections: int, seconds: float) -> Load:
    address = urlsplit(url)
    arguments = [address.netloc, address.path, str(connections), str(round(seconds * 1000))]
    output = subprocess.check_output(
        [PROGRAMS / "troupe-plain-load", *arguments], timeout=seconds + PATIENCE
    )
    answers, errors, took = output.split()
    return Load(int(answers), int(answers) / float(took), int(errors))
