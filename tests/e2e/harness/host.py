"""What a node leaves on this machine: processes and files."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.space import Function
from harness.waiting import settles

# A node opens these when it first has something for them, and they grow to limits of their own.
RECORDS = ("logs.db", "history.db")


def descriptors(pid: int) -> list[str]:
    """What a node's descriptors lead to, except its `RECORDS`."""
    targets = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(descriptor.readlink())
    return [str(each) for each in targets if not each.name.startswith(RECORDS)]


@dataclass(frozen=True)
class Process:
    """The start time tells a process from a later one with the same id."""

    pid: int
    start_time: str

    @classmethod
    def find(cls, pid: int) -> "Process":
        status = _status(pid)
        assert status, f"no process {pid}"
        return cls(pid, status.start_time)

    @property
    def alive(self) -> bool:
        status = _status(self.pid)
        return status is not None and status.start_time == self.start_time and not status.zombie

    def status(self) -> dict[str, str]:
        """The lines of /proc/PID/status."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}

    def kill(self) -> None:
        assert self.alive
        os.kill(self.pid, signal.SIGKILL)
        wait_for_end([self])

    @contextmanager
    def paused(self) -> Iterator[None]:
        assert self.alive
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            assert self.alive
            os.kill(self.pid, signal.SIGCONT)


@dataclass(frozen=True)
class _Status:
    zombie: bool
    parent: int
    start_time: str


def _status(pid: int) -> _Status | None:
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    # A main thread that has ended shows as a zombie while other threads still hold the sockets.
    zombie = fields[0] == "Z" and fields[17] == "1"
    return _Status(zombie, parent=int(fields[1]), start_time=fields[19])


def descendants(ancestor: int) -> list[Process]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    everyone = {pid: status for pid in pids if (status := _status(pid))}
    family = [ancestor]
    for member in family:
        family += [pid for pid, status in everyone.items() if status.parent == member]
    return [Process(pid, everyone[pid].start_time) for pid in family[1:]]


def worker_processes(function: Function) -> list[Process]:
    names = function.workers()
    launched = function.space.installation.state("launcher")["workers"]
    return [Process.find(worker["pid"]) for worker in launched if worker["name"] in names]


def wait_for_end(processes: list[Process]) -> None:
    assert processes
    settles(lambda: [process for process in processes if process.alive], [])


def files_holding(folder: Path, marker: str) -> list[Path]:
    """Tolerates files that vanish during the search."""
    found = []
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(FileNotFoundError):
                if path.is_file() and marker.encode() in path.read_bytes():
                    found.append(path)
    return found
