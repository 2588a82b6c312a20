"""Fission's runtime protocol, versions 1 and 2: load one function, then pass every call to it."""

import json
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from troupe_runtime.http_server import DISCARD_BODY_KEY, HEADERS_KEY
from troupe_runtime.variables import VARIABLES_HEADER, Variables, parse_variables, set_variables

# Takes the code's path and the entry point's name, which may be empty.
Loader = Callable[[str, str], WSGIApplication]


class LoadError(Exception):
    """Says why code cannot be loaded, as `path:line: cause` or `path: cause`."""

    def __init__(self, path: str, cause: str, line: int | None = None) -> None:
        super().__init__(f"{path}:{line}: {cause}" if line else f"{path}: {cause}")


def code_volume() -> str:
    return os.environ.get("USERFUNCVOL", "/userfunc")


def answer_text(
    start_response: StartResponse,
    status: HTTPStatus,
    text: str = "",
    headers: Iterable[tuple[str, str]] = (),
) -> list[bytes]:
    fields = [("Content-Type", "text/plain; charset=utf-8"), *headers]
    start_response(f"{status.value} {status.phrase}", fields)
    return [text.encode(errors="replace")]


class _LoadRequest(NamedTuple):
    path: str
    entry_point: str
    variables: Variables | None


def _read_load_request(environ: WSGIEnvironment) -> _LoadRequest:
    """Raises ValueError, in words that quote nothing of the body."""
    try:
        body = json.loads(environ["wsgi.input"].read())
    except ValueError:
        body = None
    fields = body if isinstance(body, dict) else {}

    if environ["PATH_INFO"] == "/specialize":
        fields |= {"filepath": os.path.join(code_volume(), "user"), "functionName": ""}
    path, entry_point = fields.get("filepath"), fields.get("functionName") or ""
    if not isinstance(path, str) or not isinstance(entry_point, str):
        raise ValueError("expected JSON with filepath and functionName")
    if environ[HEADERS_KEY].get(VARIABLES_HEADER) != "1":
        return _LoadRequest(path, entry_point, None)
    return _LoadRequest(path, entry_point, parse_variables(fields.get("variables")))


class Runtime:
    """The WSGI application that a runtime serves."""

    def __init__(self, load: Loader) -> None:
        self._load = load
        self._function: WSGIApplication | None = None
        # Never released: even a failed load may have run code that a second one would inherit.
        self._only_load = threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        match environ["REQUEST_METHOD"], environ["PATH_INFO"]:
            case "GET", "/healthz":
                status, text = HTTPStatus.OK, ""
            case "POST", "/specialize" | "/v2/specialize":
                return self._specialize(environ, start_response)
            case _ if self._function is not None:
                return self._function(environ, start_response)
            case _:
                status, text = HTTPStatus.INTERNAL_SERVER_ERROR, "no function is loaded"
        environ[DISCARD_BODY_KEY]()
        return answer_text(start_response, status, text)

    def _specialize(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        try:
            request = _read_load_request(environ)
        except ValueError as error:
            return answer_text(start_response, HTTPStatus.BAD_REQUEST, str(error))
        if not self._only_load.acquire(blocking=False):
            return answer_text(start_response, HTTPStatus.BAD_REQUEST, "Not a generic container")

        set_variables(request.variables or {})
        try:
            self._function = self._load(request.path, request.entry_point)
        except LoadError as error:
            if error.__cause__:
                traceback.print_exception(error.__cause__)
            print(error, file=sys.stderr)
            return answer_text(start_response, HTTPStatus.INTERNAL_SERVER_ERROR, str(error))
        headers = [] if request.variables is None else [(VARIABLES_HEADER, "1")]
        return answer_text(start_response, HTTPStatus.OK, headers=headers)
