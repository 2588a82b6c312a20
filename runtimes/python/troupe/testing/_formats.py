"""Calls a handler of each format in this process, inside the same middleware as in a runtime."""

import asyncio
import contextvars
import inspect
import io
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, get_args
from urllib.parse import unquote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from troupe import middleware
from troupe._arguments import encode
from troupe._changes import parse_json
from troupe._values import Headers, Response
from troupe.testing._records import Call

Format = Literal["fission", "flask-request", "wsgi", "asgi", "payload"]
Handler = Callable[..., Any]
# Also takes X-Troupe-Turn, which is empty for a call that is no turn.
Server = Callable[[Call, str], Response]


def resolve(outcome: Any) -> Any:
    return asyncio.run(outcome) if inspect.iscoroutine(outcome) else outcome


def outside_event_loop(serve: Server, call: Call, turn: str) -> Response:
    """An async caller's thread cannot run a second loop, so the call then gets a thread."""
    if asyncio._get_running_loop() is None:
        return serve(call, turn)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, serve, call, turn).result()


def server_for(handler: Handler, alarm: middleware.Alarm | None, format: Format) -> Server:
    if format not in get_args(Format):
        raise ValueError(f"format must be one of {', '.join(get_args(Format))}, not {format!r}")
    if format == "asgi":
        app = middleware.asgi(handler, alarm)
        return lambda call, turn: asyncio.run(_call_asgi(app, call, turn))
    if format == "payload":
        handler = _plain_app(handler, takes_payload=True)
    elif format == "flask-request" or (format == "fission" and "flask" in sys.modules):
        handler, alarm = _flask_app(handler, alarm, takes_request=format == "flask-request")
    elif format == "fission":
        handler = _plain_app(handler, takes_payload=False)
    return wsgi_server(middleware.wsgi(handler, alarm))


def _flask_app(
    handler: Handler, alarm: middleware.Alarm | None, *, takes_request: bool
) -> tuple[WSGIApplication, middleware.Alarm | None]:
    import flask
    from werkzeug.routing import Rule

    app = flask.Flask("function", static_folder=None)
    app.testing = True  # Lets the handler's exception through.
    for path in ("/", "/<path:path>"):
        app.url_map.add(Rule(path, endpoint="function"))
    arguments = [flask.request] if takes_request else []
    app.view_functions["function"] = lambda **_: resolve(handler(*arguments))

    def ring() -> None:
        with app.app_context():
            resolve(alarm and alarm())

    return app, alarm and ring


def _plain_app(handler: Handler, *, takes_payload: bool) -> WSGIApplication:
    """Without a payload, the answers are those of Flask that need none of its classes."""

    def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        status, headers = 200, {}
        if takes_payload:
            body = environ["wsgi.input"].read()
            is_json = "json" in environ.get("CONTENT_TYPE", "")
            answer = resolve(handler(parse_json(body.decode()) if is_json else body or None))
        elif isinstance(answer := resolve(handler()), tuple):
            answer, *rest = answer
            status = next((one for one in rest if isinstance(one, int)), status)
            headers = dict(next((one for one in rest if not isinstance(one, int)), {}))
        if takes_payload or isinstance(answer, dict | list | bytes):
            kind, body = encode(answer)
        elif isinstance(answer, str):
            kind, body = "text/html; charset=utf-8", answer.encode()
        else:
            kind = type(answer).__name__
            raise TypeError(f"the function returned {kind}. Return text, bytes, a dict or a list")
        start_response(f"{status} Any", list({"Content-Type": kind, **headers}.items()))
        return [body]

    return app


def _fields(call: Call, turn: str) -> dict[str, str]:
    """As a server has them, with a character for each byte."""
    fields = {**call.headers, "host": "localhost", "content-length": str(len(call.body))}
    fields |= {"x-troupe-turn": turn} if turn else {}
    return {name: value.encode().decode("latin-1") for name, value in fields.items()}


def wsgi_server(app: WSGIApplication) -> Server:
    def serve(call: Call, turn: str) -> Response:
        path, _, query = call.path.partition("?")
        environ: WSGIEnvironment = {
            "REQUEST_METHOD": call.method,
            "SCRIPT_NAME": "",
            "QUERY_STRING": query,
            "PATH_INFO": unquote(path, "latin-1"),
            "SERVER_PROTOCOL": "HTTP/1.1",
            "SERVER_NAME": "localhost",
            "SERVER_PORT": "80",
            "REMOTE_ADDR": "127.0.0.1",
            "wsgi.version": (1, 0),
            "wsgi.url_scheme": "http",
            "wsgi.run_once": False,
            "wsgi.multithread": False,
            "wsgi.multiprocess": False,
            "wsgi.input": io.BytesIO(call.body),
            "wsgi.errors": sys.stderr,
        }
        for name, value in _fields(call, turn).items():
            prefix = "" if name in ("content-type", "content-length") else "HTTP_"
            environ[prefix + name.upper().replace("-", "_")] = value
        response, pieces = Response(500, Headers(), b""), list[bytes]()

        def start_response(status: str, headers: list[tuple[str, str]], _: Any = None) -> Any:
            response.status, response.headers = int(status[:3]), Headers(headers)
            return pieces.append

        body = app(environ, start_response)
        try:
            pieces.extend(body)
        finally:
            getattr(body, "close", lambda: None)()
        response.body = b"".join(pieces)
        return response

    return serve


async def _call_asgi(app: middleware.AsgiApp, call: Call, turn: str) -> Response:
    path, _, query = call.path.partition("?")
    headers = [
        (name.encode(), text.encode("latin-1")) for name, text in _fields(call, turn).items()
    ]
    scope = {
        "type": "http",
        "asgi": {"version": "3.0"},
        "http_version": "1.1",
        "scheme": "http",
        "method": call.method,
        "path": unquote(path),
        "raw_path": path.encode(),
        "root_path": "",
        "query_string": query.encode(),
        "headers": headers,
        "client": ("127.0.0.1", 0),
        "server": ("localhost", 80),
    }
    response = Response(500, Headers(), b"")
    received: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
    received.put_nowait({"type": "http.request", "body": call.body})

    async def send(message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            fields = message.get("headers", ())
            response.status = message["status"]
            response.headers = Headers((name.decode(), value.decode()) for name, value in fields)
        else:
            response.body += message.get("body", b"")

    await app(scope, received.get, send)
    return response
