"""Serves a WSGI app as gunicorn's threaded worker does: a call stays on one thread to its end."""

import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import unquote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from troupe_python.apps.public_request import read_environ
from troupe_runtime.http_server import HIJACK_KEY, SOCKET_KEY, TARGET_KEY, call_directly

if TYPE_CHECKING:
    from troupe_python.worker import Worker


def serve_wsgi(app: WSGIApplication, worker: "Worker") -> WSGIApplication:
    worker.server.dispatch = call_directly

    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        _make_public(environ)
        # The threads that a call starts inherit this, and the worker's end waits for them.
        vars(threading.current_thread())["_daemonic"] = False
        if environ.get("HTTP_UPGRADE", "").lower() == "websocket":
            return _upgrade(app, environ, start_response)
        return app(environ, start_response)

    return call


def _make_public(environ: WSGIEnvironment) -> None:
    origin, client, mount = read_environ(environ)
    environ["wsgi.url_scheme"] = origin.scheme
    environ["HTTP_HOST"] = origin.host
    environ["SERVER_NAME"] = origin.name
    environ["SERVER_PORT"] = str(origin.port)
    environ["REMOTE_ADDR"] = client
    environ["SCRIPT_NAME"] = unquote(mount, "latin-1")
    environ["RAW_URI"] = environ[TARGET_KEY] = mount + environ[TARGET_KEY]
    if "HTTP_X_FORWARDED_PREFIX" in environ:
        # Werkzeug's ProxyFix replaces SCRIPT_NAME with this, and would lose the route's part.
        environ["HTTP_X_FORWARDED_PREFIX"] = mount


def _upgrade(
    app: WSGIApplication, environ: WSGIEnvironment, start_response: StartResponse
) -> Iterable[bytes]:
    """Flask-Sock and Flask-SocketIO take gunicorn's socket, and end with StopIteration."""
    environ["gunicorn.socket"] = environ[SOCKET_KEY]
    try:
        return app(environ, start_response)
    except StopIteration:
        environ[HIJACK_KEY]()
        return []
