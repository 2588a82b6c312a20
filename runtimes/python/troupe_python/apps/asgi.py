"""Serves an ASGI app with uvicorn's protocols, on the main thread.

The runtime's own server goes on accepting, and hands each connection over at its next request. So
the connection that carried the load also carries the first call.
"""

import asyncio
import errno
import functools
import logging
import socket
from collections.abc import Callable
from email.utils import formatdate
from typing import TYPE_CHECKING, Any, NoReturn
from wsgiref.types import WSGIApplication

import uvloop

from troupe_python.apps.asgi_scope import Headers, Scope, ScopeAdapter, note_client
from troupe_python.apps.ending import on_termination
from troupe_python.causes import cause_headers
from troupe_runtime.call_log import begin_call
from troupe_runtime.process import SIGNAL_CHECK_SECONDS
from troupe_runtime.protocol import ALREADY_LOADED, LOAD_PATHS

if TYPE_CHECKING:
    from uvicorn.config import Config
    from uvicorn.lifespan.on import LifespanOn
    from uvicorn.protocols.http import httptools_impl
    from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
    from uvicorn.server import ServerState

    from troupe_python.worker import Worker
else:  # The library is installed under another name, so an app may bring its own version.
    from troupe_uvicorn.config import Config
    from troupe_uvicorn.lifespan.on import LifespanOn
    from troupe_uvicorn.protocols.http import httptools_impl
    from troupe_uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
    from troupe_uvicorn.server import ServerState

App = Callable[[Scope, Any, Any], Any]

_log = logging.getLogger("troupe_uvicorn.error")


class _StatusLines(dict[int, bytes]):
    """uvicorn's table, in which a failure's line is followed by its cause.

    A wrapper around `send` would do the same, but at a cost to every call.
    """

    def __init__(self, lines: dict[int, bytes]) -> None:
        super().__init__({status: line for status, line in lines.items() if status < 500})
        self._lines = lines

    def __missing__(self, status: int) -> bytes:
        headers = "".join(f"{name}: {value}\r\n" for name, value in cause_headers())
        return self._lines[status] + headers.encode()


httptools_impl.STATUS_LINE = _StatusLines(httptools_impl.STATUS_LINE)


def _websocket_protocol(**arguments: Any) -> asyncio.Protocol:
    """Imports at the first upgrade, since `websockets` is slow to import."""
    if TYPE_CHECKING:
        from uvicorn.protocols.websockets import websockets_sansio_impl
    else:
        from troupe_uvicorn.protocols.websockets import websockets_sansio_impl
    return websockets_sansio_impl.WebSocketsSansIOProtocol(**arguments)


def _loop_of_import() -> asyncio.AbstractEventLoop | None:
    """An app that asked for the event loop at import has bound clients or tasks to it."""
    # Every public way to ask would make a loop, and a slower one than uvloop's.
    state = getattr(asyncio.get_event_loop_policy(), "_local", None)
    loop: asyncio.AbstractEventLoop | None = getattr(state, "_loop", None)
    return loop if loop and not loop.is_closed() else None


class _Connection(HttpToolsProtocol):
    received = b""  # What the runtime's own server had read.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.data_received(self.received)

    def timeout_keep_alive_handler(self) -> None:
        """An idle connection stays open."""


class _Server:
    def __init__(
        self, app: App, keyed: Callable[[], App], adapt_scope: Callable[[Scope, Headers], None]
    ) -> None:
        self._app = app
        self._keyed = keyed
        self._adapt_scope = adapt_scope
        self._lifespan_error: BaseException | None = None
        self._loop = _loop_of_import() or uvloop.new_event_loop()
        self._ending = asyncio.Event()
        self._state = ServerState()
        self._config = Config(
            self._call,
            interface="asgi3",
            http=_Connection,
            ws=_websocket_protocol,  # type: ignore[arg-type]
            log_config=None,
            access_log=False,
            proxy_headers=False,
            workers=1,
        )
        self._lifespan = LifespanOn(self._config)

    def start(self) -> None:
        """Raises what made the app's startup fail."""
        asyncio.set_event_loop(self._loop)
        self._loop.run_until_complete(self._lifespan.startup())
        if self._lifespan.should_exit:
            raise self._lifespan_error or RuntimeError("the app's startup failed; see the log")
        self._tick()

    def take(self, connection: socket.socket, received: bytes) -> None:
        """Any thread may call this."""

        def protocol() -> _Connection:
            made = _Connection(self._config, self._state, self._lifespan.state, self._loop)
            made.received = received
            return made

        connection.setblocking(False)
        accepting = self._loop.connect_accepted_socket(protocol, connection)
        asyncio.run_coroutine_threadsafe(accepting, self._loop)

    def end(self) -> None:
        self._loop.call_soon_threadsafe(self._ending.set)

    def run(self) -> None:
        # The runner cancels the tasks that the app leaves, as asyncio.run would.
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        await self._ending.wait()
        for connection in list(self._state.connections):
            connection.shutdown()
        # A call's task goes on after its answer while it runs background tasks.
        while self._state.tasks:
            await asyncio.wait(set(self._state.tasks))
        await self._lifespan.shutdown()

    def _tick(self) -> None:
        self._state.default_headers = [(b"date", formatdate(usegmt=True).encode())]
        self._loop.call_later(SIGNAL_CHECK_SECONDS, self._tick)

    async def _call(self, scope: Scope, receive: Any, send: Any) -> None:
        kind = scope["type"]
        # The router sends each of its headers once, and a dict is the quickest way to them.
        headers = dict(scope.get("headers", ()))
        log = begin_call(headers.get(b"x-fission-request-id", b""), headers)
        if kind != "lifespan":
            if scope["path"] in LOAD_PATHS and scope.get("method") == "POST":
                await _refuse_second_load(send)
                return
            self._adapt_scope(scope, headers)
        try:
            app = self._keyed() if b"x-troupe-turn" in headers else self._app
            await app(scope, receive, send)
        except BaseException as error:
            if kind == "lifespan":
                self._lifespan_error = error
            if kind != "http" or not send.__self__.response_complete:
                raise
            # uvicorn would close the connection, which by now may carry another call.
            _log.exception("Exception in ASGI application")
        finally:
            log.end()


async def _refuse_second_load(send: Any) -> None:
    headers = [(b"content-type", b"text/plain; charset=utf-8")]
    await send({"type": "http.response.start", "status": 400, "headers": headers})
    await send({"type": "http.response.body", "body": ALREADY_LOADED.encode()})


def _handed_over(*_: object) -> NoReturn:
    raise ConnectionResetError(errno.ECONNRESET, "the request began before the load had ended")


def serve_asgi(app: App, worker: "Worker", *, is_app: bool = True) -> WSGIApplication:
    """Unless `is_app`, the path and host stay as the router sent them, and SIGTERM ends at once."""
    # The app's logging set-up may have disabled the loggers that it found.
    _log.disabled = False
    _log.setLevel(logging.WARNING)

    @functools.cache
    def keyed() -> App:
        from troupe_python.turns import asgi_turns

        return asgi_turns(app, worker, is_app=is_app)

    server = _Server(app, keyed, ScopeAdapter().adapt if is_app else note_client)
    server.start()
    if is_app:
        on_termination(server.end)
    worker.main_thread.take_over(server.run)
    worker.server.successor = server.take
    return _handed_over
