"""Wires the Python runtime together, warms it up and serves."""

import gc
import json
import os
import site
import sys
import threading
from typing import NoReturn

from troupe_runtime.http_server import HttpServer
from troupe_runtime.process import open_listener, prepare_process
from troupe_runtime.protocol import Runtime

from troupe_python.flask_app import FunctionApp, report_to_sentry
from troupe_python.loader import SINGLE_FILE_MODULE
from troupe_python.main_thread import MainThread

# Python adapts a function's bytecode to its data only after eight calls.
WARM_UP_CALLS = 10


def main() -> NoReturn:
    prepare_process(before_exit=sys.stdout.flush)
    listener = open_listener()
    site.setquit()  # Python starts without `site`, and functions may still call exit().
    _warm_up()
    report_to_sentry()

    main_thread = MainThread()
    server = HttpServer(Runtime(FunctionApp().load), main_thread.run_if_free)
    # What exists now lasts, so no collection during a call need look at it.
    gc.freeze()
    gc.enable()
    threading.Thread(target=server.serve_forever, args=(listener,), daemon=True).start()
    main_thread.work_forever()


def _warm_up() -> None:
    """Takes a throwaway runtime through a load and calls, while no caller is waiting."""
    load = json.dumps({"filepath": os.path.join(os.path.dirname(__file__), "sample.py")})
    get = "GET / HTTP/1.1\r\nHost: 127.0.0.1:8888\r\nX-Forwarded-For: ::1\r\n\r\n"
    HttpServer(Runtime(FunctionApp().load)).rehearse(
        f"POST /v2/specialize HTTP/1.1\r\nContent-Length: {len(load)}\r\n\r\n{load}"
        "POST /?a=1 HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        "Content-Length: 2\r\n\r\n{}"
        f"{get * WARM_UP_CALLS}".encode()
    )
    del sys.modules[SINGLE_FILE_MODULE]
