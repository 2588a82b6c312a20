"""Fission's form in `python-env`: the Flask application that a function runs in."""

import logging
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from types import CoroutineType
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Request, Response, request
from werkzeug.datastructures import Headers
from werkzeug.exceptions import HTTPException, InternalServerError
from werkzeug.routing import Rule
from werkzeug.wrappers import Response as BaseResponse

from troupe_python.answer import StrictJson, check_response, prepare_answer
from troupe_python.causes import note_error
from troupe_python.header_text import from_wsgi, to_wsgi
from troupe_python.signatures import accepts
from troupe_python.text_request import TextRequest
from troupe_python.worker import Worker
from troupe_runtime.http_server import DISCARD_BODY_KEY


class FunctionApp(Flask):
    argument_counts = (0, 2)
    calling_convention = (
        "is called without arguments."
        " Remove its parameters, and read the request with 'from flask import request'."
        " A workflow takes its input, and needs --workflow."
        " Otherwise only a WebSocket's function has any: (ws, clients)"
    )

    request_class = TextRequest
    json_provider_class = StrictJson

    def __init__(self) -> None:
        super().__init__("function", static_folder=None, root_path=os.getcwd())
        # Rules without `methods` match every method.
        for path in ("/", "/<path:path>"):
            self.url_map.add(Rule(path, endpoint="function"))
            self.url_map.add(Rule(path, endpoint="websocket", websocket=True))
        self.url_map.update()
        self._log_to_stdout()

    def importing(self) -> AbstractContextManager[object]:
        """Functions may use `current_app` while they are imported."""
        return self.app_context()

    def adapt(self, function: Callable[..., Any], folder: Path, worker: Worker) -> WSGIApplication:
        # `root_path` stays the working folder, since `send_file` looks there for what a call wrote.
        if (folder / "templates").is_dir():
            self.template_folder = folder / "templates"
        worker.around_alarm = self.app_context
        plain = function if accepts(function, 0) else _upgrade_required
        self.view_functions["function"] = lambda **_: worker.resolve(plain())
        self.view_functions["websocket"] = lambda **_: _upgrade(function)
        return self

    def wsgi_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            for _, value in headers:
                if not value.isascii():
                    headers = [(name, to_wsgi(text)) for name, text in headers]
                    break
            return start_response(to_wsgi(status), headers, exc_info)

        return super().wsgi_app(environ, start)

    def make_response(self, rv: Any) -> Response:
        # Flask has logged the exception by now, and no error handler of the function's took it.
        if isinstance(rv, InternalServerError) and rv.original_exception is not None:
            note_error(rv.original_exception)
            return Response("Internal server error", 500, mimetype="text/plain")
        response = super().make_response(prepare_answer(rv))
        if callable(rv) and not isinstance(rv, BaseResponse | HTTPException):
            # A WSGI application has encoded its headers already.
            response.headers = Headers([(name, from_wsgi(text)) for name, text in response.headers])
        return response

    def process_response(self, response: Response) -> Response:
        sys.stdout.flush()
        # Unwrapped once, since each use of Flask's `request` proxy costs a lookup.
        current: Request = request._get_current_object()  # type: ignore[attr-defined]
        if response.is_sequence:
            # A caller may send its whole body before it reads, so unread input is discarded. A
            # streamed answer is exempt, since its generator may still read that input.
            current.environ[DISCARD_BODY_KEY]()
        response = super().process_response(response)
        if current.endpoint != "websocket":
            check_response(response, current.method)
        return response

    def _log_to_stdout(self) -> None:
        # At DEBUG, libraries such as urllib3 and botocore log keys, headers and bodies.
        logging.getLogger().setLevel(logging.INFO)
        self.logger.setLevel(logging.DEBUG)
        handler = logging.StreamHandler(sys.stdout)
        handler.setFormatter(logging.Formatter("%(asctime)s - %(levelname)s - %(message)s"))
        self.logger.handlers = [handler]
        self.logger.propagate = False


def _upgrade_required() -> Response:
    cause = (
        "A function with two parameters serves only WebSockets, as (ws, clients)."
        " For other requests it must take none\n"
    )
    print(cause, end="", file=sys.stderr)
    return Response(cause, 426, {"Upgrade": "websocket"}, mimetype="text/plain")


def _upgrade(function: Callable[..., Any]) -> Response:
    from troupe_python.websocket import serve_websocket

    def handle_socket(*arguments: object) -> None:
        if not accepts(function, len(arguments)):
            raise TypeError("to serve a WebSocket, the function must take (ws, clients)")
        answer = function(*arguments)
        if isinstance(answer, CoroutineType):
            import asyncio  # Slow to import, and few functions need it.

            # `ws.receive()` blocks, so each socket needs a loop of its own.
            asyncio.run(answer)

    return serve_websocket(handle_socket)


def report_to_sentry() -> None:
    """Sentry's client reads SENTRY_DSN and SENTRY_RELEASE, and finds Flask, by itself."""
    if os.environ.get("SENTRY_DSN"):
        import sentry_sdk

        sentry_sdk.init()
