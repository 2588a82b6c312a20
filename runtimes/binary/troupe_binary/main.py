"""Wires the binary runtime together and serves."""

import os
import shutil
import tempfile
import threading
import time
from typing import NoReturn
from wsgiref.types import WSGIApplication

from troupe_binary.call import ProgramApp
from troupe_binary.program import load_program
from troupe_runtime.http_server import HttpServer
from troupe_runtime.process import SIGNAL_CHECK_SECONDS, open_listener, prepare_process
from troupe_runtime.protocol import LoadError, LoadRequest, Runtime

# Linux starts no program that is given a longer NAME=VALUE.
MAX_VARIABLE_BYTES = 32 * os.sysconf("SC_PAGE_SIZE") - 1


def main() -> NoReturn:
    # This folder is created only if the code needs a repaired copy.
    temp_folder = os.path.join(tempfile.gettempdir(), f"troupe-code-{os.urandom(8).hex()}")
    prepare_process(before_exit=lambda: shutil.rmtree(temp_folder, ignore_errors=True))

    def load(request: LoadRequest) -> WSGIApplication:
        _check_variable_sizes(request.path)
        name = request.entry_point if os.path.isdir(request.path) else request.file_name
        try:
            return ProgramApp(load_program(request.path, request.entry_point, temp_folder), name)
        except LoadError as error:
            if name and error.path == request.path and os.path.isfile(request.path):
                raise LoadError(name, error.cause, error.line) from None
            raise

    server = HttpServer(Runtime(load))
    threading.Thread(target=server.serve_forever, args=(open_listener(),), daemon=True).start()
    while True:
        time.sleep(SIGNAL_CHECK_SECONDS)


def _check_variable_sizes(path: str) -> None:
    for name, value in os.environb.items():
        if len(name + b"=" + value) > MAX_VARIABLE_BYTES:
            raise LoadError(
                path,
                f"variable {os.fsdecode(name)} is longer than the {MAX_VARIABLE_BYTES} bytes that a"
                " program can be given. Read it from a secret's or config map's file instead",
            )
