"""The Flask application that a function runs in."""

import logging
import os
import sys
from collections.abc import Callable
from types import CoroutineType
from typing import Any
from wsgiref.types import WSGIApplication

from flask import Flask, Response, request
from troupe_runtime.http_server import DISCARD_BODY_KEY
from werkzeug.exceptions import InternalServerError
from werkzeug.routing import Rule

from troupe_python.loader import accepts, load_function


class FunctionApp(Flask):
    def __init__(self) -> None:
        super().__init__("function", static_folder=None, root_path=os.getcwd())
        # Rules without `methods` match every method.
        for path in ("/", "/<path:path>"):
            self.url_map.add(Rule(path, endpoint="function"))
            self.url_map.add(Rule(path, endpoint="websocket", websocket=True))
        self.url_map.update()
        self._log_to_stdout()

    def load(self, path: str, entry_point: str) -> WSGIApplication:
        # Functions may use `current_app` while they are imported.
        with self.app_context():
            function = load_function(path, entry_point)
        plain = function if accepts(function, 0) else _demand_upgrade
        self.view_functions["function"] = lambda **_: _call(plain)
        self.view_functions["websocket"] = lambda **_: _upgrade(function)
        return self

    def make_response(self, rv: Any) -> Response:
        # Flask has logged the exception by now, and no error handler of the function's took it.
        if isinstance(rv, InternalServerError) and rv.original_exception is not None:
            return Response("Internal server error", 500, mimetype="text/plain")
        return super().make_response(rv)

    def process_response(self, response: Response) -> Response:
        sys.stdout.flush()
        if response.is_sequence:
            # A caller may send its whole body before it reads; a stream may still want that body.
            request.environ[DISCARD_BODY_KEY]()
        return super().process_response(response)

    def _log_to_stdout(self) -> None:
        logging.getLogger().setLevel(logging.DEBUG)
        handler = logging.StreamHandler(sys.stdout)
        handler.setFormatter(logging.Formatter("%(asctime)s - %(levelname)s - %(message)s"))
        self.logger.handlers = [handler]
        self.logger.propagate = False


def _demand_upgrade() -> Response:
    cause = (
        "A function with two parameters serves only WebSockets, as (ws, clients)."
        " For other requests it must take none\n"
    )
    print(cause, end="", file=sys.stderr)
    return Response(cause, 426, {"Upgrade": "websocket"}, mimetype="text/plain")


def _upgrade(function: Callable[..., Any]) -> Response:
    from troupe_python.websocket import serve_websocket

    def converse(*arguments: object) -> None:
        if not accepts(function, len(arguments)):
            raise TypeError("to serve a WebSocket, the function must take (ws, clients)")
        _call(function, *arguments)

    return serve_websocket(converse)


def _call(function: Callable[..., Any], *arguments: object) -> Any:
    answer = function(*arguments)
    if isinstance(answer, CoroutineType):
        import asyncio  # Slow to import, and few functions need it.

        return asyncio.run(answer)
    return answer


def report_to_sentry() -> None:
    """Sentry's client reads SENTRY_DSN and SENTRY_RELEASE, and finds Flask, by itself."""
    if os.environ.get("SENTRY_DSN"):
        import sentry_sdk

        sentry_sdk.init()
