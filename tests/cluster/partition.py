"""Cutting the network between two nodes, which both still reach all others."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.lab import run
from harness.pods import NODE, Pod

_DROPS = """
table inet partition {{
  chain input {{ type filter hook input priority 0; ip saddr {address} drop; }}
  chain output {{ type filter hook output priority 0; ip daddr {address} drop; }}
}}
"""


@contextmanager
def cut_between(one: Pod, other: Pod) -> Iterator[None]:
    """Silently drops their packets meanwhile. The rule is only in the first one's pod."""
    process = one.process(NODE)

    def nft(*arguments: str, stdin: str = "") -> None:
        # Its id may have passed to a process outside the lab.
        assert process.alive, "the node has ended"
        run("nsenter", "--target", process.pid, "--net", "nft", *arguments, stdin=stdin)

    nft("-f", "-", stdin=_DROPS.format(address=other.address))
    try:
        yield
    finally:
        nft("delete", "table", "inet", "partition")
