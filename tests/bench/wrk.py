"""Load from wrk."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

PATHS_IN_TURN = Path(__file__).with_name("paths_in_turn.lua")
ERROR_LINE = re.compile(r"^\s*(?:Socket errors|Non-2xx or 3xx responses):(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Load:
    requests: int
    per_second: float
    errors: int


def run(
    url: str,
    connections: int,
    seconds: int,
    paths: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
) -> Load:
    """With `paths`, it requests those in turn from the server at `url`."""
    command = ["wrk", "--threads=1", f"--connections={connections}", f"--duration={seconds}s"]
    command += [f"--header={name}: {value}" for name, value in (headers or {}).items()]
    targets = [f"--script={PATHS_IN_TURN}", url, "--", *paths] if paths else [url]
    output = subprocess.check_output([*command, "--timeout=10s", *targets], text=True)
    requests = re.search(r"([1-9]\d*) requests in", output)
    per_second = re.search(r"Requests/sec:\s*([\d.]+)", output)
    if not requests or not per_second:
        raise RuntimeError(f"wrk got no answers:\n{output}")
    error_counts = re.findall(r"\d+", " ".join(ERROR_LINE.findall(output)))
    return Load(int(requests[1]), float(per_second[1]), sum(map(int, error_counts)))
