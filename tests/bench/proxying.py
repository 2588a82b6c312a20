"""A node in front of a static backend, and what proxying costs it or a peer.

The proxy under test has a core to itself, and the load shares another with the backend.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import nginx, wrk
from bench.processes import cpu_seconds, pin, two_cores
from harness.node import Node

# A proxy may also keep this many idle connections, so that none measures reconnecting.
CONNECTIONS = 64


@dataclass(frozen=True)
class Sample:
    load: wrk.Load
    cpu_microseconds: float


def new_node(data_dir: Path) -> Node:
    return Node(data_dir, "--io-threads", 1, "--sandbox-mount", nginx.executable().parent)


def assign_cores(node: Node) -> int:
    """Separates the node from its workers, and returns their core, which is the load's too."""
    proxy_core, load_core = two_cores()
    pin(node.pid, proxy_core)
    for worker in node.state("launcher")["workers"]:
        pin(worker["pid"], load_core)
    return load_core


def sample(
    pid: int,
    url: str,
    seconds: int,
    connections: int = CONNECTIONS,
    paths: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
) -> Sample:
    before = cpu_seconds(pid)
    load = wrk.run(url, connections, seconds, paths, headers)
    return Sample(load, (cpu_seconds(pid) - before) * 1e6 / load.requests)


def rates(samples: Iterable[Sample]) -> list[float]:
    return [each.load.per_second for each in samples]


def costs(samples: Iterable[Sample]) -> list[float]:
    return [each.cpu_microseconds for each in samples]


def errors(samples: Iterable[Sample]) -> int:
    return sum(each.load.errors for each in samples)
