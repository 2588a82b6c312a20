"""Wires the Python runtime together, warms it up and serves."""

import json
import os
import sys
from typing import NoReturn

from troupe_python.answer import follow_declared_charsets
from troupe_python.child import FILE_VARIABLE, SINGLE_FILE_MODULE
from troupe_python.flask_app import FunctionApp, report_to_sentry
from troupe_python.header_text import patch_werkzeug
from troupe_python.search_path import DEPENDENCIES_VARIABLE
from troupe_python.worker import Worker, prepare_python_process
from troupe_runtime.process import open_listener

FORMATS = ("wsgi", "asgi", "flask-request", "lambda", "workflow")
# Python adapts a function's bytecode to its data only after eight calls.
WARM_UP_CALLS = 10


def main() -> NoReturn:
    prepare_python_process()
    listener = open_listener()
    patch_werkzeug()
    follow_declared_charsets()
    _warm_up()
    report_to_sentry()
    Worker(FunctionApp(), FORMATS).serve_forever(listener)


def _warm_up() -> None:
    """Takes a throwaway runtime through a load and calls, while no caller is waiting."""
    load = json.dumps({"filepath": os.path.join(os.path.dirname(__file__), "sample.py")})
    get = "GET / HTTP/1.1\r\nHost: 127.0.0.1:8888\r\nX-Forwarded-For: ::1\r\n\r\n"
    # The sample must not put a build's packages on the path before the user's code.
    variables = dict(os.environ)
    os.environ.pop(DEPENDENCIES_VARIABLE, None)
    Worker(FunctionApp()).server.warm_up(
        f"POST /v2/specialize HTTP/1.1\r\nContent-Length: {len(load)}\r\n\r\n{load}"
        "POST /?a=1 HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        "Content-Length: 2\r\n\r\n{}"
        f"{get * WARM_UP_CALLS}".encode()
    )
    del sys.modules[SINGLE_FILE_MODULE], os.environ[FILE_VARIABLE]
    os.environ.update(variables)
