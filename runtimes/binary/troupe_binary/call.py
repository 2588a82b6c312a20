"""One call: the request's body is the program's input, and its output is the answer."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from http import HTTPStatus
from typing import IO
from wsgiref.types import StartResponse, WSGIEnvironment
from wsgiref.util import FileWrapper

from troupe_binary.content_type import SNIFFED_BYTES, guess_content_type
from troupe_binary.output import BLOCK_BYTES, collect_output
from troupe_binary.program import Program
from troupe_runtime.call_log import finish_lines
from troupe_runtime.cause_header import headers_for_cause
from troupe_runtime.http_server import HEADERS_KEY, TARGET_KEY
from troupe_runtime.protocol import answer_text


class ProgramApp:
    def __init__(self, program: Program, name: str) -> None:
        """`name` is the user's for the program's file. It may be empty."""
        self._name = name or "the program"
        self._command = program.command
        self._variables = {**os.environb, b"PATH": os.fsencode(program.search_path)}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with ExitStack() as cleanup:
            # The exit status decides the HTTP status, so output is buffered until the program ends.
            output = cleanup.enter_context(tempfile.SpooledTemporaryFile(BLOCK_BYTES))
            if status := self._run(environ, output):
                failure = f"exit status {status}" if status > 0 else f"signal {-status}"
                print(f"the function ended with {failure}", file=sys.stderr)
                cause = headers_for_cause(f"{self._name}: {failure}")
                return answer_text(start_response, HTTPStatus.INTERNAL_SERVER_ERROR, failure, cause)

            length = output.tell()
            output.seek(0)
            kind = guess_content_type(output.read(SNIFFED_BYTES))
            output.seek(0)
            start_response("200 OK", [("Content-Type", kind), ("Content-Length", str(length))])
            cleanup.pop_all()  # The server closes the file once it is sent.
            return FileWrapper(output, BLOCK_BYTES)

    def _run(self, environ: WSGIEnvironment, output: IO[bytes]) -> int:
        # With its input in a file, a program may read and write in any order, or not read at all.
        with tempfile.TemporaryFile() as body:
            shutil.copyfileobj(environ["wsgi.input"], body, BLOCK_BYTES)
            # A caller's header must not replace a setting such as HTTP_TIMEOUT.
            variables = _request_variables(environ, body.tell()) | self._variables
            body.seek(0)
            pipe = subprocess.PIPE
            with subprocess.Popen(
                self._command, bufsize=0, stdin=body, stdout=pipe, stderr=pipe, env=variables
            ) as process:
                collect_output(process, output)
        finish_lines()
        return process.returncode


def _request_variables(environ: WSGIEnvironment, body_bytes: int) -> dict[bytes, bytes]:
    variables = {
        "REQUEST_METHOD": environ["REQUEST_METHOD"],
        "REQUEST_URI": environ[TARGET_KEY],
        "CONTENT_LENGTH": str(body_bytes),
        "HTTP_CONTENT_TYPE": environ.get("CONTENT_TYPE"),
    }
    # Fission keeps a name's dashes. A shell can only expand the WSGI spelling, so both are given.
    variables |= {name: value for name, value in environ.items() if name.startswith("HTTP_")}
    for name, value in environ[HEADERS_KEY].first_values.items():
        if "-" in name or "_" not in name:
            variables[f"HTTP_{name.upper()}"] = value
    # A caller's Proxy header must not redirect the program's own HTTP requests.
    variables.pop("HTTP_PROXY", None)
    return {
        name.encode("latin-1"): value.encode("latin-1")
        for name, value in variables.items()
        if value is not None
    }
