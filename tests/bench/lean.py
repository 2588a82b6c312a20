"""A load and a backend that do the least they can, in rounds of less than a second.

wrk and nginx fill their shared core before the fastest proxy has filled its own.
"""

import subprocess
from collections.abc import Sequence
from urllib.parse import urlsplit

from bench.proxying import CONNECTIONS, Sample
from bench.wrk import Load
from harness.binary import BINARY
from harness.waiting import PATIENCE

# The machine's pace changes within a second, so short rounds that take turns compare best.
CUTS_PER_ROUND = 5


def backend_command() -> list[str]:
    """A custom command that answers every request with its port, so that a peer can find it."""
    return [str(BINARY.with_name("troupe-static-backend"))]


def sample(
    pid: int, url: str, seconds: int, connections: int = CONNECTIONS, paths: Sequence[str] = ()
) -> Sample:
    """Takes one cut of a round of `seconds`. Connecting is not part of it."""
    address = urlsplit(url)
    arguments = [pid, address.netloc, connections, seconds * 1000 // CUTS_PER_ROUND]
    output = subprocess.check_output(
        [BINARY.with_name("troupe-plain-load"), *map(str, arguments), *(paths or [address.path])],
        timeout=seconds + PATIENCE,
    )
    answers, errors, took, cpu = map(float, output.split())
    return Sample(Load(int(answers), answers / took, int(errors)), cpu * 1e6 / answers)
