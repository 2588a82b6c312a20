"""What the node holds must not grow, once its bounded histories have filled."""

import os
import statistics
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness import host
from harness.node import Node
from soak.run import Run

# The shares of the run whose medians are compared. No restart is as late as these.
EARLY, LATE = (0.6, 0.7), (0.9, 1.0)
# SQLite writes a journal from its start again after 1000 pages, which a timer needs long to fill.
JOURNAL_BOUND = 5 * 2**20


def _memory(node: Node) -> int:
    status = host.Process.find(node.pid).status()
    return sum(int(status[part].split()[0]) for part in ("RssAnon", "RssShmem", "VmSwap"))


def _sizes(folder: Path) -> Iterator[int]:
    for parent, folders, files in os.walk(folder):
        for name in folders + [each for each in files if not each.startswith(host.RECORDS)]:
            with suppress(FileNotFoundError):
                size = Path(parent, name).lstat().st_blocks * 512
                yield max(size, JOURNAL_BOUND) if name.endswith("-wal") else size


@dataclass
class Gauge:
    name: str
    read: Callable[[Node], int]
    allowed_growth: int


GAUGES = (
    Gauge("memory in KiB", _memory, 2048),
    Gauge("descriptors", lambda node: len(host.descriptors(node.pid)), 8),
    Gauge("processes", lambda node: len(host.descendants(node.pid)), 6),
    Gauge("disk in KiB", lambda node: sum(_sizes(node.data_dir)) // 1024, 64),
)


class Gauges:
    def __init__(self, run: Run, node: Node) -> None:
        self._run = run
        self._node = node
        self._samples: list[tuple[float, dict[str, int]]] = []

    def sample(self) -> None:
        share = self._run.elapsed / self._run.seconds
        if share >= EARLY[0]:
            self._samples.append((share, {gauge.name: gauge.read(self._node) for gauge in GAUGES}))

    def check(self) -> None:
        for gauge in GAUGES:
            early, late = self._median(gauge, *EARLY), self._median(gauge, *LATE)
            line = f"{gauge.name} went from {early} to {late}; +{gauge.allowed_growth} is allowed"
            print(line)
            if late - early > gauge.allowed_growth:
                self._run.find(f"growth: {line}")

    def _median(self, gauge: Gauge, start: float, end: float) -> int:
        return statistics.median_low(
            values[gauge.name] for share, values in self._samples if start <= share <= end
        )
