"""Fission's runtime protocol, versions 1 and 2: load one function, then pass every call to it."""

import json
import os
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterable
from http import HTTPStatus
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from troupe_runtime.http_server import DISCARD_BODY_KEY, HEADERS_KEY
from troupe_runtime.variables import VARIABLES_HEADER, Variables, parse_variables, set_variables

# This header marks a load call whose body has `handler`, and an answer that has honoured it.
HANDLER_HEADER = "X-Troupe-Handler"
LOAD_PATHS = ("/specialize", "/v2/specialize")
ALREADY_LOADED = "Not a generic container"
MAX_FILE_NAME_BYTES = 255


class LoadRequest(NamedTuple):
    """Any text but the path may be empty."""

    path: str
    entry_point: str
    handler: str  # The handler format.
    file_name: str  # The user's name for a single file, without a folder.
    function_name: str
    variables: Variables | None


Loader = Callable[[LoadRequest], WSGIApplication]


class LoadError(Exception):
    """Says why code cannot be loaded, as `path:line: cause` or `path: cause`."""

    def __init__(self, path: str, cause: str, line: int | None = None) -> None:
        super().__init__(f"{path}:{line}: {cause}" if line else f"{path}: {cause}")
        self.path, self.cause, self.line = path, cause, line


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


def _plain_file_name(given: str) -> str:
    """The last part of an untrusted name, or nothing if that is unfit for a file or a log."""
    name = given.replace("\\", "/").rpartition("/")[2]
    is_fit = name.isprintable() and name.strip(".") and len(name.encode()) <= MAX_FILE_NAME_BYTES
    return name if is_fit else ""


def _read_load_request(environ: WSGIEnvironment) -> LoadRequest:
    """Raises ValueError, whose message never quotes the body, since that may hold secrets."""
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
    handler, file_name = fields.get("handler") or "", fields.get("fileName") or ""
    if not isinstance(handler, str) or not isinstance(file_name, str):
        raise ValueError("handler and fileName must be text")
    metadata = fields.get("FunctionMetadata")
    name = str(metadata.get("name") or "") if isinstance(metadata, dict) else ""
    has_variables = environ[HEADERS_KEY].get(VARIABLES_HEADER) == "1"
    variables = parse_variables(fields.get("variables")) if has_variables else None
    return LoadRequest(path, entry_point, handler, _plain_file_name(file_name), name, variables)


class Runtime:
    """The WSGI application that a runtime serves."""

    def __init__(self, load: Loader, formats: Collection[str] = ()) -> None:
        """`formats` are the handler formats that `load` has, besides Fission's form."""
        self._load = load
        self._formats = formats
        self._function: WSGIApplication | None = None
        # Never released: even a failed load may have run code that a second one would inherit.
        self._load_once = threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        match environ["REQUEST_METHOD"], environ["PATH_INFO"]:
            case "POST", path if path in LOAD_PATHS:
                return self._specialize(environ, start_response)
            case _ if self._function is not None:
                return self._function(environ, start_response)
            case "GET", "/healthz":
                status, text = HTTPStatus.OK, ""
            case _:
                status, text = HTTPStatus.INTERNAL_SERVER_ERROR, "no function is loaded"
        environ[DISCARD_BODY_KEY]()
        return answer_text(start_response, status, text)

    def _specialize(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        try:
            request = _read_load_request(environ)
        except ValueError as error:
            return answer_text(start_response, HTTPStatus.BAD_REQUEST, str(error))
        if not self._load_once.acquire(blocking=False):
            return answer_text(start_response, HTTPStatus.BAD_REQUEST, ALREADY_LOADED)

        set_variables(request.variables or {})
        try:
            self._check_format(request)
            self._function = self._load(request)
        except LoadError as error:
            if error.__cause__:
                traceback.print_exception(error.__cause__)
            print(error, file=sys.stderr)
            return answer_text(start_response, HTTPStatus.INTERNAL_SERVER_ERROR, str(error))
        headers = [] if request.variables is None else [(VARIABLES_HEADER, "1")]
        if request.handler:
            headers.append((HANDLER_HEADER, request.handler))
        return answer_text(start_response, HTTPStatus.OK, headers=headers)

    def _check_format(self, request: LoadRequest) -> None:
        if request.handler and request.handler not in self._formats:
            raise LoadError(
                request.path,
                f"this runtime has no handler format {request.handler!r}."
                f" It has {', '.join(['fission', *self._formats])}",
            )
