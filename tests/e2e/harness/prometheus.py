"""A real Prometheus that scrapes one node, and its `promtool`."""

import json
import socket
import subprocess
import time
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from harness.api import Object
from harness.binary import REPOSITORY
from harness.client import request, with_query
from harness.waiting import PATIENCE, eventually

PROGRAMS = REPOSITORY / "build" / "tools" / "prometheus" / "usr" / "bin"


def promtool_remarks(text: str) -> list[str]:
    """What `promtool check metrics` has against a scrape."""
    result = subprocess.run(
        [_program("promtool"), "check", "metrics"],
        input=text,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    remarks = (result.stdout + result.stderr).splitlines()
    assert remarks or result.returncode == 0
    return remarks


class Prometheus:
    """A context in which it runs. `labels` go on every series, as a ServiceMonitor's do."""

    def __init__(self, folder: Path, admin_url: str, **labels: str) -> None:
        self._folder = folder
        target = {"targets": [urlsplit(admin_url).netloc], "labels": labels}
        job = {"job_name": "troupe", "scrape_interval": "1s", "static_configs": [target]}
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))

    def __enter__(self) -> Self:
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            address = f"127.0.0.1:{placeholder.getsockname()[1]}"
        self._url = f"http://{address}"
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with (self._folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                [_program("prometheus"), *flags, f"--web.listen-address={address}"],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            eventually(self._ready, "Prometheus to be ready")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def log(self) -> str:
        return (self._folder / "log").read_text()

    def catch_up(self) -> None:
        """Returns once it has stored a scrape that began after this moment."""
        newer = f"timestamp(up) > {time.time()} and up == 1"
        eventually(lambda: self.query(newer), "a scrape that succeeds")

    def value(self, expression: str) -> float:
        [only] = self.query(expression)
        return float(only["value"][1])

    def by(self, label: str, expression: str) -> dict[str, float]:
        found = self.query(expression)
        values = {each["metric"].get(label, ""): float(each["value"][1]) for each in found}
        assert len(values) == len(found), found
        return values

    def query(self, expression: str) -> list[Object]:
        target = with_query("/api/v1/query", {"query": expression})
        return list(request(self._url, "GET", target).ok().json()["data"]["result"])

    def _ready(self) -> bool:
        assert self._process.poll() is None, self.log()
        return "Server is ready to receive web requests" in self.log()


def _program(name: str) -> Path:
    assert (PROGRAMS / name).exists(), f"there is no {name}: run scripts/setup --dev"
    return PROGRAMS / name
