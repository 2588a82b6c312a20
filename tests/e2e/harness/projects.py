"""Project folders for `troupe deploy`, and a running `troupe dev`."""

import re
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from harness import binary
from harness.client import Response, request
from harness.waiting import PATIENCE, eventually


def write_files(folder: Path, files: Mapping[str, str]) -> Path:
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def flask_app(expression: str) -> str:
    """An app that needs no build, and answers every path with the value of `expression`."""
    return f"""import os
from flask import Flask, request
app = Flask(__name__)
@app.route("/", defaults={{"rest": ""}}, methods=["GET", "POST"])
@app.route("/<path:rest>", methods=["GET", "POST"])
def answer(rest):
    return {expression}
"""


class Dev:
    """As a context manager it starts, and ends as by Ctrl-C. It keeps its state beside `folder`."""

    def __init__(self, folder: Path, **variables: str) -> None:
        self._folder = folder
        self._log = folder.with_name("dev.log")
        self.settings = {"XDG_STATE_HOME": str(folder.with_name("state")), **variables}

    def __enter__(self) -> Self:
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [binary.BINARY, "dev", self._folder, "--listen", "127.0.0.1:0"],
                env=binary.environment(self.settings),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def __exit__(self, *_: object) -> None:
        was_running = self.process.poll() is None
        self.process.send_signal(signal.SIGINT)
        status = self.process.wait(PATIENCE)
        binary.assert_no_sanitizer_report(self.output())
        assert status == 0 or not was_running, self.output()

    def output(self) -> str:
        return self._log.read_text()

    def await_output(self, pattern: str) -> re.Match[str]:
        try:
            return eventually(lambda: re.search(pattern, self.output()), repr(pattern))
        except AssertionError as failure:
            raise AssertionError(f"{failure}\n{self.output()}") from None

    @property
    def url(self) -> str:
        return self.await_output(r"serves at (http://[^/]+)")[1]

    def call(self, target: str = "/") -> Response:
        return request(self.url, "GET", target)
