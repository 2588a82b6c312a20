"""A disk that a test can fill."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

PAGE = 4096


class SmallDisk:
    """A tmpfs that only one mount namespace has, at `inside`. We reach it through `outside`."""

    def __init__(self, holder: int, inside: Path) -> None:
        self.inside = inside
        self.outside = Path(f"/proc/{holder}/root{inside}")
        # Runs the command that follows in that namespace.
        self.enter = [
            "nsenter",
            f"--target={holder}",
            "--user",
            "--mount",
            "--preserve-credentials",
        ]
        self._ballast = self.outside / "ballast"
        self._crumbs = self.outside / "crumbs"

    def fill(self) -> None:
        with suppress(OSError), self._ballast.open("ab", buffering=0) as ballast:
            while True:
                ballast.write(bytes(PAGE))
        assert os.statvfs(self._ballast).f_bavail == 0

    def use_up_inodes(self) -> None:
        self._crumbs.mkdir()
        with suppress(OSError):
            for number in range(os.statvfs(self._crumbs).f_files):
                (self._crumbs / str(number)).touch()
        assert os.statvfs(self._crumbs).f_favail == 0

    def free(self) -> None:
        os.truncate(self._ballast, 0)
        shutil.rmtree(self._crumbs, ignore_errors=True)


@contextmanager
def small_disk(inside: Path, options: str) -> Iterator[SmallDisk]:
    """Mounts one over an empty folder. It belongs to that folder's owner and group."""
    # Only its owner can create a file there, which root can then fill.
    mount = f'mount -t tmpfs -o {options} small "$0" && touch "$0/ballast" && echo mounted && cat'
    with subprocess.Popen(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, inside],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd="/",
        user=inside.stat().st_uid,
        group=inside.stat().st_gid,
    ) as holder:
        assert holder.stdout
        if not holder.stdout.readline():
            pytest.skip("this kernel does not allow a mount namespace")
        yield SmallDisk(holder.pid, inside)
