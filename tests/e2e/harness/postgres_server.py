"""A real PostgreSQL server, which syncs its commits and admits only TLS with a password."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Self

from harness.broker import TOOLS
from harness.certificates import Authority
from harness.waiting import PATIENCE, eventually

UNPACKED = TOOLS / "postgres"
PROGRAMS = Path("usr/lib/postgresql/15/bin")
USER = "troupe"
FIRST_DATABASE = "postgres"


class PostgresServer:
    """It keeps its data and its port from one start to the next.

    As a context manager it starts, and then closes. `settings` go into postgresql.conf.
    """

    def __init__(self, host: str = "127.0.0.1", **settings: str | int) -> None:
        assert (UNPACKED / PROGRAMS).exists(), "there is no PostgreSQL: run scripts/setup --dev"
        self.host = host
        self.password = secrets.token_hex(12)
        # Not one of pytest's folders, which no other user may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="troupe-postgres-"))
        self._data = self.folder / "data"
        self._programs = UNPACKED / PROGRAMS
        self._settings = settings
        self._process: subprocess.Popen[bytes] | None = None
        # While the server is down, this keeps the kernel from giving its port away.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind((host, 0))
        self.port = int(self._reservation.getsockname()[1])
        self.authority = Authority(self.folder / "tls")

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        """Of the first database. No URL has a query, so a test can add its own `sslmode`."""
        return f"postgresql://{USER}:{self.password}@{self.host}:{self.port}/{FIRST_DATABASE}"

    @property
    def pid(self) -> int:
        assert self._process, "PostgreSQL is not started"
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def new_database(self) -> str:
        """Returns the URL of an empty one."""
        name = f"test_{secrets.token_hex(6)}"
        self.psql(f"CREATE DATABASE {name}")
        return self.url.removesuffix(FIRST_DATABASE) + name

    def psql(self, query: str, url: str | None = None) -> str:
        """Returns a line per row, with `|` between columns. `url` chooses another database."""
        options = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--command", query]
        return _run(UNPACKED / PROGRAMS / "psql", *options, url or self.url).removesuffix("\n")

    def start(self) -> Self:
        """Returns once the server takes connections."""
        assert not self.running, "PostgreSQL is already started"
        if not self._data.exists():
            self._initialize()
        with (self.folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [*_as_owner(), self._programs / "postgres", "-D", self._data],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=_VARIABLES,
            )

        def ready() -> bool:
            assert self.running, "PostgreSQL exited before it was ready"
            return "ready to accept connections" in self.log()

        try:
            eventually(ready, "PostgreSQL to be ready")
        except BaseException as failure:
            self.kill()
            failure.add_note(self.log()[-8000:])
            raise
        return self

    def stop(self) -> None:
        """A fast shutdown: open transactions are rolled back, and a checkpoint is written."""
        self._end(signal.SIGINT)

    def kill(self) -> None:
        """An immediate shutdown: the next start recovers as from a crash."""
        # SIGKILL would leave the server's children running.
        self._end(signal.SIGQUIT)

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        """Deletes the data too."""
        self.kill()
        self._reservation.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _end(self, how: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(how)
            self._process.wait(PATIENCE)
            self._process = None

    def _initialize(self) -> None:
        identity = self.authority.issue("postgres", self.host, "localhost")
        password = self.folder / "password"
        password.write_text(self.password)
        if os.geteuid() == 0:
            self._hand_over()
        _run(
            *_as_owner(),
            self._programs / "initdb",
            *("--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256"),
            *(f"--username={USER}", f"--pwfile={password}", self._data),
        )
        (self._data / "pg_hba.conf").write_text("hostssl all all all scram-sha-256\n")
        settings = {
            "listen_addresses": self.host,
            "port": self.port,
            "unix_socket_directories": "",
            "ssl": "on",
            "ssl_cert_file": identity.certificate,
            "ssl_key_file": identity.key,
            # It needs LLVM 14, which scripts/setup does not install.
            "jit": "off",
            **self._settings,
        }
        with (self._data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def _hand_over(self) -> None:
        """Gives `nobody` the folder and a copy of the programs, as the checkout may be private."""
        unused = shutil.ignore_patterns("bitcode", "doc", "locale", "man")
        shutil.copytree(UNPACKED, self.folder / "programs", symlinks=True, ignore=unused)
        self._programs = self.folder / "programs" / PROGRAMS
        for path in [*self.folder.rglob("*"), self.folder]:
            os.chown(path, pwd.getpwnam("nobody").pw_uid, -1, follow_symlinks=False)


# Without the caller's PG* variables. Given a zone, initdb does not search for one.
_VARIABLES = {"PATH": os.environ["PATH"], "TZ": "UTC"}


def _as_owner() -> list[str]:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return []
    return ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


def _run(*command: str | Path) -> str:
    done = subprocess.run(
        command, cwd="/", env=_VARIABLES, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
