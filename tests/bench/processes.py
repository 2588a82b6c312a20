"""Reading a process's use of CPU and memory, and choosing its cores."""

import os
import re
import resource
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """User and system time of all its threads, without its children."""
    # The id that clock_getcpuclockid(3) gives. /proc counts in whole ticks, too coarse for a round.
    return time.clock_gettime(~pid << 3 | 2)


def rss_megabytes(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def peak_rss_megabytes(pid: int) -> float:
    """The kernel's own high-water mark, so that no spike falls between two samples."""
    [kibibytes] = re.findall(r"^VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)
    return int(kibibytes) * 1024 / 1e6


def reset_peak_rss(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def bytes_written(pid: int) -> int:
    [count] = re.findall(r"^wchar: (\d+)", Path(f"/proc/{pid}/io").read_text(), re.M)
    return int(count)


def pss_megabytes(pid: int) -> float:
    """Its own pages, and its share of those that other processes map too."""
    [kibibytes] = re.findall(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
    return int(kibibytes) * 1024 / 1e6


def await_calm_machine(timeout: float = 30) -> None:
    """Returns once the cores have been four fifths idle for 0.3 s. Kubernetes is never quiet."""

    def ticks() -> tuple[int, int]:
        counts = [int(count) for count in Path("/proc/stat").read_text().split()[1:9]]
        return counts[3], sum(counts)

    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        idle_before, all_before = ticks()
        time.sleep(0.3)
        idle_after, all_after = ticks()
        if idle_after - idle_before >= 0.8 * (all_after - all_before):
            return
    raise TimeoutError(f"the machine is still busy after {timeout} s")


def await_quiet(pids: Iterable[int], timeout: float = 30) -> None:
    """Returns once the processes have used next to no CPU for a tenth of a second."""
    watched = list(pids)
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        before = sum(map(cpu_seconds, watched))
        time.sleep(0.1)
        if sum(map(cpu_seconds, watched)) - before < 0.003:
            return
    raise TimeoutError(f"processes {watched} are still busy after {timeout} s")


def allow_descriptors(count: int) -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < count:
        raise RuntimeError(f"this measure needs {count} open files, and the limit is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def two_cores() -> tuple[int, int]:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise RuntimeError("this measure needs two cores")
    # Neighbouring numbers are often two threads of one physical core.
    return cores[0], cores[-1]


def pin(pid: int, core: int) -> None:
    for thread in os.listdir(f"/proc/{pid}/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), [core])


@contextmanager
def on_cores(*cores: int) -> Iterator[None]:
    """Confines this thread meanwhile, and for good any process that it starts."""
    original = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, original)


@contextmanager
def ending(process: subprocess.Popen[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    """Kills the process when the block ends."""
    with process:
        try:
            yield process
        finally:
            process.kill()
