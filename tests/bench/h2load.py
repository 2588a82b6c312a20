"""Load from h2load."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from bench.wrk import Load
from harness.waiting import PATIENCE


def run(url: str, connections: int, streams: int, seconds: int) -> Load:
    """Over HTTP/2. Keeps `streams` requests open on each connection."""
    command = ["h2load", f"--clients={connections}", f"--max-concurrent-streams={streams}"]
    output = subprocess.check_output([*command, f"--duration={seconds}", url], text=True)
    counts = re.search(r"([1-9]\d*) succeeded, (\d+) failed", output)
    per_second = re.search(r"([\d.]+) req/s", output)
    if not counts or not per_second or "Application protocol: h2" not in output:
        raise RuntimeError(f"h2load got no answers over HTTP/2:\n{output}")
    return Load(int(counts[1]), float(per_second[1]), int(counts[2]))


def post(url: str, connections: int, count: int, body: Path, headers: Mapping[str, str]) -> None:
    """Over HTTP/1.1. Unlike wrk it makes an exact number of requests, and awaits every answer."""
    command = ["h2load", "--h1", f"--clients={connections}", f"--requests={count}"]
    command += [f"--data={body}", f"--connection-inactivity-timeout={PATIENCE:.0f}"]
    command += [f"--header={name}: {value}" for name, value in headers.items()]
    output = subprocess.check_output([*command, url], text=True)
    if f"status codes: {count} 2xx" not in output:
        raise RuntimeError(f"{url} did not accept every request:\n{output}")
