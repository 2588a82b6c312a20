"""Load over HTTP/2 from h2load."""

import re
import subprocess

from bench.wrk import Load


def run(url: str, connections: int, streams: int, seconds: int) -> Load:
    """Keeps `streams` requests open on each connection."""
    command = ["h2load", f"--clients={connections}", f"--max-concurrent-streams={streams}"]
    output = subprocess.check_output([*command, f"--duration={seconds}", url], text=True)
    counts = re.search(r"([1-9]\d*) succeeded, (\d+) failed", output)
    per_second = re.search(r"([\d.]+) req/s", output)
    if not counts or not per_second or "Application protocol: h2" not in output:
        raise RuntimeError(f"h2load got no answers over HTTP/2:\n{output}")
    return Load(int(counts[1]), float(per_second[1]), int(counts[2]))
