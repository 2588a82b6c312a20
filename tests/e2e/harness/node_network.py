"""Looking into a node's pod's own network, and breaking it."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from harness.lab import run
from harness.pods import NODE, Pod

LINK_PORT = 8890
# As a pod sees it, before the Service's translation.
API_SERVER_PORT = 443

_DROPS = """
table inet fault {{
  chain input {{ type filter hook input priority 0; {match} drop; }}
  chain output {{ type filter hook output priority 0; {match} drop; }}
}}
"""


class NodeNetwork:
    def __init__(self, node: Pod) -> None:
        self._process = node.process(NODE)

    def links(self) -> dict[tuple[str, str], int]:
        """The two ends of each connection to or from a link port, and the bytes sent on it."""
        ports = f"( sport = :{LINK_PORT} or dport = :{LINK_PORT} )"
        found = {}
        for line in self._run("ss", "-HOtni", "state", "established", ports).stdout.splitlines():
            _, _, ours, theirs, *_ = line.split()
            sent = re.search(r"bytes_sent:(\d+)", line)
            found[ours, theirs] = int(sent[1]) if sent else 0
        return found

    def close_connections(self, port: int) -> None:
        """Aborts the node's connections to that TCP port."""
        closed = self._run("ss", "-HtnK", "state", "established", f"dport = :{port}").stdout
        assert closed, "the node has no such connection, or the kernel cannot abort one"

    @contextmanager
    def cut(self, port: int | None = None) -> Iterator[None]:
        """Silently drops all packets meanwhile, or those from and to a TCP port."""
        matches = [f"tcp {end} {port}" for end in ("sport", "dport")] if port else [""]
        self._run("nft", "-f", "-", stdin="".join(_DROPS.format(match=m) for m in matches))
        try:
            yield
        finally:
            self._run("nft", "delete", "table", "inet", "fault")

    def _run(self, *command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        # Its id may have passed to a process outside the lab.
        assert self._process.alive, "the node has ended"
        return run("nsenter", "--target", self._process.pid, "--net", *command, stdin=stdin)
