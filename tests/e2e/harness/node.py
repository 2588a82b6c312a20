"""A `troupe serve` process on this machine."""

import json
import signal
import ssl
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from harness import binary
from harness.api import Api
from harness.client import Response, request
from harness.installation import Installation
from harness.waiting import PATIENCE, eventually


class Node(Installation):
    """Listens on free loopback ports unless `flags` name others.

    As a context manager it starts, and then stops with the checks of `stop`.
    """

    def __init__(
        self, data_dir: Path, *flags: object, env: Mapping[str, str] | None = None
    ) -> None:
        self.data_dir = data_dir
        self.cli_settings = {"TROUPE_DATA_DIR": str(data_dir)}
        self._settings = dict(env or {})
        self._arguments = ["serve", "--data-dir", str(data_dir), *map(str, flags)]
        for listener in ("--listen", "--admin-listen"):
            if listener not in flags:
                self._arguments += [listener, "127.0.0.1:0"]
        self._process: subprocess.Popen[bytes] | None = None
        self._log_path: Path | None = None
        self._past_log = ""
        self._authority: Path | None = None
        self.tls: ssl.SSLContext | None = None
        # A command that changes its surroundings, and then becomes the node.
        self.under: list[str] = []
        self.passed_files: list[int] = []

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        assert self._process, "the node is not started"
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def api(self) -> Api:
        return Api(self.admin_url, self.token, self._tls_for(self.admin_url))

    def trust(self, authority: Path) -> Self:
        """Names the certificate by which the test checks the listeners that speak TLS."""
        self._authority = authority
        self.tls = ssl.create_default_context(cafile=authority)
        return self

    def request(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        return request(self.url, method, target, body, headers, self._tls_for(self.url))

    def curl(self, target: str, *options: object) -> subprocess.CompletedProcess[str]:
        """Runs curl against the public listener, without the developer's proxy or .curlrc."""
        command = ["curl", "--disable", "--silent", "--show-error", "--noproxy", "*"]
        if self._authority:
            command += ["--cacert", str(self._authority)]
        return subprocess.run(
            [*command, *map(str, options), self.url + target],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )

    def log(self) -> str:
        """Everything that the node has printed, over all its starts."""
        current = self._log_path.read_text(errors="replace") if self._log_path else ""
        return self._past_log + current

    def start(self, descriptors: int | None = None) -> Self:
        """Returns once the node is ready. A stopped or killed node may be started again.

        `descriptors` is a hard limit on its open files.
        """
        assert self._process is None, "the node is already started"
        limited = ["prlimit", f"--nofile={descriptors}"] if descriptors else []
        with tempfile.NamedTemporaryFile(
            "ab", prefix="troupe-", suffix=".log", delete=False
        ) as log:
            self._log_path = Path(log.name)
            self._process = subprocess.Popen(
                [*self.under, *limited, str(binary.BINARY), *self._arguments],
                env=binary.environment(self._settings),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=self.passed_files,
            )
        try:
            self.url, self.admin_url = eventually(self._announced_urls, "the node to be ready")
        except AssertionError as failure:
            self._reap()
            raise AssertionError(f"{failure}\n{self.log()}") from None
        self.token = self.read_token()
        return self

    def has_stopped_accepting(self) -> bool:
        try:
            self.get("/readyz")
        except ConnectionError:
            return True
        return False

    def read_token(self) -> str:
        return (self.data_dir / "admin-token").read_text().strip()

    def refusal(self) -> str:
        """Starts a node that must exit with status 1, and returns what it printed."""
        return binary.run(self._arguments, self._settings, status=1, under=self.under).stderr

    def terminate(self) -> None:
        """Sends SIGTERM without waiting. Follow it with `wait`."""
        assert self._process, "the node is not started"
        self._process.send_signal(signal.SIGTERM)

    def wait(self) -> None:
        """Fails unless the node exits with status 0 and without a sanitizer report."""
        assert self._process, "the node is not started"
        try:
            self._process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"the node did not exit\n{self._log_tail()}") from None
        finally:
            status = self._reap()
        binary.assert_no_sanitizer_report(self.log())
        assert status == 0, f"the node exited with {status}\n{self._log_tail()}"

    def stop(self) -> None:
        """Ends the node with SIGTERM, and fails if it had died or does not end cleanly."""
        if self._process is None:
            return
        self._assert_survived()
        self.terminate()
        self.wait()

    def kill(self) -> None:
        """Ends the node with SIGKILL, and fails if it had died already."""
        self._assert_survived()
        self._reap()
        binary.assert_no_sanitizer_report(self.log())

    def _tls_for(self, url: str) -> ssl.SSLContext | None:
        return self.tls if url.startswith("https:") else None

    def _assert_survived(self) -> None:
        if not self.running:
            raise AssertionError(f"the node died with status {self._reap()}\n{self._log_tail()}")

    def _announced_urls(self) -> tuple[str, str] | None:
        assert self.running, "the node exited before it was ready"
        try:
            announcement = json.loads((self.data_dir / "node.json").read_text())
        except FileNotFoundError:
            return None
        # A node that was killed leaves its file behind.
        if announcement["pid"] != self.pid:
            return None
        return announcement["url"], announcement["adminUrl"]

    def _reap(self) -> int:
        assert self._process, "the node is not started"
        assert self._log_path
        self._process.kill()
        status = self._process.wait()
        self._past_log = self.log()
        self._log_path.unlink()
        self._process = self._log_path = None
        return status

    def _log_tail(self) -> str:
        return self.log()[-8000:]
