"""Fission's builder protocol, for the images. The server prints only the builds' output."""

import json
import os
import random
import re
import shutil
import signal
import socketserver
import string
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import parse_qs, urlsplit

from troupe_builder.commands import BIN, describe_exit
from troupe_builder.running_build import RunningBuild

MAX_REQUEST_BYTES = 1024 * 1024
SHELL_SYNTAX = re.compile(r"[;|&`$()<>\r\n\0]")
VERSION = {"GitCommit": "", "BuildDate": "", "Version": "troupe"}


class HttpError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def serve(arguments: list[str]) -> NoReturn:
    if len(arguments) != 1:
        sys.exit("usage: builder FOLDER")
    host, _, port = os.environ.pop("BUILDER_LISTEN", "0.0.0.0:8001").rpartition(":")
    server = _Server((host, int(port)), Path(arguments[0]).absolute())

    def shut_down(*_: object) -> None:
        for build in list(server.builds):
            build.kill()
        os._exit(0)

    # A container's first process ignores the signals that it does not handle.
    signal.signal(signal.SIGTERM, shut_down)
    signal.signal(signal.SIGINT, shut_down)
    while True:
        server.handle_request()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    timeout = 0.5  # A signal that another thread receives does not wake the main one.

    def __init__(self, address: tuple[str, int], packages: Path) -> None:
        super().__init__(address, _Handler)
        self.packages = packages
        self.builds: set[RunningBuild] = set()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def _route(self) -> None:
        target = urlsplit(self.path)
        try:
            body = self._read_body()
            match self.command, target.path:
                case "GET" | "HEAD", "/healthz":
                    self._answer(HTTPStatus.OK, {})
                case "GET" | "HEAD", "/version":
                    self._answer(HTTPStatus.OK, VERSION)
                case "DELETE", "/clean":
                    self._clean(parse_qs(target.query).get("name", [""])[0])
                case "POST", "/":
                    self._build(body)
                case _, "/" | "/clean" | "/healthz" | "/version":
                    raise HttpError(HTTPStatus.METHOD_NOT_ALLOWED, "method not allowed")
                case _:
                    raise HttpError(HTTPStatus.NOT_FOUND, "not found")
        except HttpError as error:
            self._report(error.status, "", f"{error}\n")
        except OSError as error:
            self._report(HTTPStatus.INTERNAL_SERVER_ERROR, "", f"{error}\n")

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _route  # noqa: N815

    def _read_body(self) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > MAX_REQUEST_BYTES:
            raise HttpError(HTTPStatus.BAD_REQUEST, "expected a Content-Length of up to 1 MiB")
        return self.rfile.read(int(length))

    def _build(self, body: bytes) -> None:
        name, command = _read_build_request(body)
        source = self._source(name)
        if not source.exists():
            raise HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, f"{source} does not exist")
        artifact = f"{name}-{''.join(random.choices(string.ascii_lowercase + string.digits, k=6))}"

        build = RunningBuild(_resolve(command), source, source.with_name(artifact))
        self.server.builds.add(build)
        try:
            status = build.follow()
        finally:
            self.server.builds.remove(build)
        if status == 0:
            self._report(HTTPStatus.OK, artifact, build.log)
            return
        lines = [build.log.removesuffix("\n"), f"the build command {describe_exit(status)}\n"]
        self._report(HTTPStatus.INTERNAL_SERVER_ERROR, artifact, "\n".join(filter(None, lines)))

    def _clean(self, name: str) -> None:
        source = self._source(name)
        if source.is_dir() and not source.is_symlink():
            shutil.rmtree(source)
        else:
            source.unlink(missing_ok=True)
        self._report(HTTPStatus.OK, "", "")

    def _source(self, name: str) -> Path:
        if name in ("", ".", "..") or "/" in name or not name.isprintable():
            raise HttpError(HTTPStatus.BAD_REQUEST, "the source's name must be a file's name")
        return self.server.packages / name

    def _report(self, status: HTTPStatus, artifact: str, log: str) -> None:
        self._answer(status, {"artifactFilename": artifact, "buildLogs": log})

    def _answer(self, status: HTTPStatus, fields: dict[str, str]) -> None:
        body = json.dumps(fields).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_: object, **__: object) -> None:
        """Requests are not logged, since the container's log is shown as the build's."""


def _read_build_request(body: bytes) -> tuple[str, list[str]]:
    try:
        request = json.loads(body)
        name, command = request["srcPkgFilename"], request.get("command") or ""
    except (ValueError, TypeError, KeyError):
        name = command = None
    if not isinstance(name, str) or not isinstance(command, str):
        raise HttpError(HTTPStatus.BAD_REQUEST, "expected JSON with srcPkgFilename and command")
    if found := SHELL_SYNTAX.search(command):
        raise HttpError(
            HTTPStatus.BAD_REQUEST,
            f"the build command holds {found[0]!r}, but runs without a shell. Put it in a script",
        )
    return name, command.split() or ["/build"]


def _resolve(command: list[str]) -> list[str]:
    program, *arguments = command
    if program in ("build", "/build"):
        return [str(BIN / "build"), *arguments]
    if "/" in program and not os.path.isabs(program):
        return [str(BIN / "run-script"), *command]
    if shutil.which(program) is None:
        raise HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, f"there is no program '{program}'")
    return command
