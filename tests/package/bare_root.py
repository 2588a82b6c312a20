"""A minimal Debian 12 in namespaces of its own, which sees no file of this machine.

Its layers are kept in ~/.cache/troupe/roots, which is safe to delete.
"""

import fcntl
import hashlib
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "troupe/roots"
USER = "ann"
# Unlike `sleep` itself, a shell collects orphans.
IDLE = ["/bin/sh", "-c", "sleep infinity; :"]
SYSTEMD = ["/lib/systemd/systemd", "--unit=basic.target"]


class Root:
    def __init__(self, first_process: int) -> None:
        self._pid = first_process

    def path(self, inside: str) -> Path:
        return Path(f"/proc/{self._pid}/root{inside}")

    def command(self, script: str, user: str = USER) -> list[str]:
        """Runs `script` in the user's home folder, with none of our variables."""
        enter = ["nsenter", f"--target={self._pid}", "--all"]
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--reset-env"]
        prologue = "umask 022; cd; export LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive"
        return [*enter, *become, "bash", "-eo", "pipefail", "-c", f"{prologue}\n{script}"]

    def run(self, script: str, user: str = USER) -> str:
        """Returns the output of a script that must succeed."""
        return _output(self.command(script, user))

    def curl(self, *arguments: str) -> list[str]:
        """Our own curl in the root's network, so that its libraries are not installed there."""
        curl = ["curl", "--disable", "--silent", "--show-error", "--noproxy", "*"]
        return ["nsenter", f"--target={self._pid}", "--net", *curl, *arguments]

    def fetch(self, *arguments: str) -> str:
        return _output(self.curl(*arguments))


@contextmanager
def started(
    layers: Sequence[Path],
    first_process: Sequence[str] = IDLE,
    online: bool = False,
    keep_as: Path | None = None,
) -> Iterator[Root]:
    """`layers` begin with the lowest. Unless `online`, its network is a loopback of its own."""
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=CACHE)))
        group = cleanup.enter_context(_control_group(scratch.name))
        join = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(group / "cgroup.procs")]
        # The root ends with this process, however that ends.
        unshare = ["setpriv", "--pdeathsig=KILL", "unshare", "--kill-child"]
        unshare += [
            "--mount",
            "--pid",
            "--uts",
            "--ipc",
            "--cgroup",
            *([] if online else ["--net"]),
        ]
        enter = [str(Path(__file__).with_name("enter-root"))]
        enter += [":".join(map(str, reversed(layers))), str(scratch), *first_process]
        if not online:
            # Without downloads its changes are small, and far quicker to write and drop in memory.
            enter = ["sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', str(scratch), *enter]
        with subprocess.Popen([*join, *unshare, *enter], stdin=subprocess.DEVNULL) as holder:
            try:
                pid = _await_entry(holder)
                if not online:
                    _output(
                        ["nsenter", f"--target={pid}", "--net", "ip", "link", "set", "lo", "up"]
                    )
                root = Root(pid)
                if first_process == SYSTEMD:
                    _await_boot(root)
                # bubblewrap may mount a /proc only if nothing covers a part of this one.
                root.run("umount --lazy /proc/sys", "root")
                yield root
            finally:
                holder.kill()
                while "populated 1" in (group / "cgroup.events").read_text():
                    time.sleep(0.01)
        if keep_as:
            (scratch / "changes").rename(keep_as)


def base() -> list[Path]:
    """Debian's required packages and apt, and an ordinary user."""
    options = ["--quiet", "--variant=minbase", "--dpkgopt=force-unsafe-io"]
    options += [f'--customize-hook=chroot "$1" useradd --create-home --shell /bin/bash {USER}']

    def make(layer: Path) -> None:
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            _output(["unshare", "--mount", "mmdebstrap", *options, "bookworm", f"{scratch}/root"])
            Path(scratch, "root").rename(layer)

    return [_cached(options, make)]


def satisfying(layers: Sequence[Path], dependencies: str) -> list[Path]:
    """Adds a layer with what a Depends line asks for, and nothing that is merely recommended."""

    def make(layer: Path) -> None:
        with started(layers, online=True, keep_as=layer) as root:
            # The root's /run is new, so no service is started.
            install = f"apt-get satisfy -qq --no-install-recommends '{dependencies}'"
            root.run(f"{proxy_settings()}\napt-get update -qq\n{install}\napt-get clean", "root")

    return [*layers, _cached([*map(str, layers), dependencies], make)]


def proxy_settings() -> str:
    return exports(name for name in os.environ if name.lower().endswith("_proxy"))


def exports(names: Iterable[str]) -> str:
    """Shell lines that hand on those of our variables that are set."""
    return "\n".join(f"export {n}={shlex.quote(os.environ[n])}" for n in names if n in os.environ)


def _cached(recipe: Sequence[str], make: Callable[[Path], None]) -> Path:
    layer = CACHE / hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    # Nobody else may reach the set-user-ID programs of the layers.
    CACHE.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not layer.exists():
            make(layer)
    return layer


@contextmanager
def _control_group(name: str) -> Iterator[Path]:
    """One below our own, which the root's systemd may arrange as it likes."""
    hierarchy = _output(["findmnt", "-fnt", "cgroup2", "-o", "TARGET"]).strip()
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    group = Path(f"{hierarchy}{own}/troupe-{name}")
    group.mkdir()
    try:
        yield group
    finally:
        for folder, _, _ in os.walk(group, topdown=False):
            os.rmdir(folder)


def _await_entry(holder: subprocess.Popen[bytes]) -> int:
    while holder.poll() is None:
        for child in Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text().split():
            if Root(int(child)).path("/run/entered").exists():
                return int(child)
        time.sleep(0.01)
    raise AssertionError("the root did not start")


def _await_boot(root: Root) -> None:
    root.run("until systemctl --quiet is-active basic.target; do sleep 0.05; done", "root")


def _output(command: Sequence[str]) -> str:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, f"{command[-1]}\n{result.stdout}{result.stderr}"
    return result.stdout
