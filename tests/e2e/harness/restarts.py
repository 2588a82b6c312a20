"""`troupe restart`, and the processes and files that it involves."""

import re
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from harness.binary import BINARY
from harness.host import Process
from harness.node import Node
from harness.waiting import eventually


def restart(node: Node, *flags: str, env: Mapping[str, str] | None = None) -> Process:
    """Returns the process that serves now."""
    return new_process(node.cli("restart", *flags, env=env))


def new_process(result: subprocess.CompletedProcess[str]) -> Process:
    said = re.fullmatch(r"the node has restarted, and serves as process (\d+)\n", result.stdout)
    assert said, result
    return Process.find(int(said[1]))


@contextmanager
def restarting(node: Node) -> Iterator[Future[subprocess.CompletedProcess[str]]]:
    """Runs the command in the background, where it may also fail."""
    background = ThreadPoolExecutor()
    try:
        yield background.submit(node.cli, "restart", status=None)
    finally:
        background.shutdown(wait=False)


def run_folders(node: Node) -> list[str]:
    return sorted(folder.name for folder in node.data_dir.glob("run*"))


class Program:
    """A link by which a node is started, and which the test points elsewhere as an upgrade does."""

    def __init__(self, node: Node, folder: Path) -> None:
        self.path = folder / "troupe"
        self.point_to(BINARY)
        node.under = ["sh", "-c", 'shift; exec "$0" "$@"', str(self.path)]

    def point_to(self, target: Path) -> None:
        self.path.unlink(missing_ok=True)
        self.path.symlink_to(target)

    def upgrade(self) -> Path:
        """Installs a copy of the binary, and returns it."""
        release = self.path.with_name("release")
        release.mkdir()
        (release / "runtimes").symlink_to(BINARY.with_name("runtimes"))
        self.point_to(Path(shutil.copy(BINARY, release)))
        return self.path.resolve()

    def replace(self, content: str) -> None:
        file = self.path.with_name("replacement")
        file.write_text(content)
        file.chmod(0o755)
        self.point_to(file)


class Clients:
    """A context in which each of `calls` is repeated on a thread of its own, and must not raise."""

    def __init__(self, *calls: Callable[[], object]) -> None:
        self._counts = [0] * len(calls)
        self._failures: list[Exception] = []
        self._done = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=numbered) for numbered in enumerate(calls)
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        for thread in self._threads:
            thread.join()
        assert not self._failures, self._failures

    def await_round(self) -> None:
        """Returns once each client has made a call that began after this moment."""
        before = list(self._counts)

        def all_have_called() -> bool:
            assert not self._failures, self._failures
            return all(now > then + 1 for now, then in zip(self._counts, before, strict=True))

        eventually(all_have_called, "a call of each client")

    def _repeat(self, number: int, call: Callable[[], object]) -> None:
        try:
            while not self._done.is_set():
                call()
                self._counts[number] += 1
        except Exception as failure:
            self._failures.append(failure)
