"""Gives `actor` to an app that runs its own server, and passes its calls' chain headers on.

The runtimes use the same, so an app in one of their handler formats needs none of this.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from troupe._changes import CHANGES_HEADER, TURN_VARIABLE
from troupe._context import current_headers, current_scope
from troupe._errors import TroupeError
from troupe._turn import Turn

__all__ = ["asgi", "wsgi"]

_BEGUN_KEY = "troupe.middleware"
# An app sees neither header. Code that logs or echoes the first would show the state, and code that
# passes on another server's answer would let that server change its key with the second.
_TURN_NAME = b"x-troupe-turn"
_CHANGES_NAME = CHANGES_HEADER.lower().encode()

Alarm = Callable[[], Any]
Message = MutableMapping[str, Any]
AsgiApp = Callable[[Any, Any, Any], Awaitable[None]]


def wsgi(app: WSGIApplication, alarm: Alarm | None = None) -> WSGIApplication:
    """When a key's alarm is due, `alarm` is called in place of `app`."""

    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        turn = _begin(
            environ,
            environ.pop(TURN_VARIABLE, ""),
            lambda name: environ.get(f"HTTP_{name.upper().replace('-', '_')}", ""),
        )
        if turn is None:
            return app(environ, start_response)

        def start(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            headers = [field for field in headers if field[0].lower() != CHANGES_HEADER.lower()]
            if changes := turn.seal(int(status[:3])):
                headers.append((CHANGES_HEADER, changes))
            return start_response(status, headers, exc_info)

        try:
            if not turn.is_alarm:
                return app(environ, start)
            if inspect.iscoroutine(outcome := (alarm or _lack_alarm)()):
                import asyncio  # Slow to import, and few WSGI apps need it.

                asyncio.run(outcome)
            start("204 No Content", [])
            return []
        except BaseException:
            turn.end()
            raise

    return call


def asgi(app: AsgiApp, alarm: Alarm | None = None) -> AsgiApp:
    """When a key's alarm is due, `alarm` is called in place of `app`. A plain one gets a thread."""
    import asyncio

    async def ring(send: Callable[[Message], Awaitable[None]]) -> None:
        function = alarm or _lack_alarm
        is_async = inspect.iscoroutinefunction(function)
        outcome = function() if is_async else await asyncio.to_thread(function)
        if inspect.isawaitable(outcome):
            await outcome
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    async def call(scope: Message, receive: Any, send: Any) -> None:
        headers: dict[bytes, bytes] = dict(scope.get("headers", ()))
        turn = _begin(
            scope,
            headers.get(_TURN_NAME, b"").decode(),
            lambda name: headers.get(name.encode(), b"").decode("latin-1"),
        )
        if turn is None:
            await app(scope, receive, send)
            return
        scope["headers"] = [field for field in scope["headers"] if field[0] != _TURN_NAME]

        async def send_with_changes(message: Message) -> None:
            if message["type"] == "http.response.start":
                given = message.get("headers", ())
                fields = [field for field in given if field[0].lower() != _CHANGES_NAME]
                if changes := turn.seal(message["status"]):
                    fields.append((_CHANGES_NAME, changes.encode()))
                message = {**message, "headers": fields}
            await send(message)

        try:
            if turn.is_alarm:
                await ring(send_with_changes)
            else:
                await app(scope, receive, send_with_changes)
        finally:
            turn.end()

    return call


def _begin(request: Message, header: str, header_of: Callable[[str], str]) -> Turn | None:
    """None if the call is no turn, or if an outer layer such as the runtime has begun it.

    The context is not reset at the end, since a WSGI app's body may run after the app has returned.
    """
    if _BEGUN_KEY in request:
        return None
    request[_BEGUN_KEY] = True
    current_headers.set(header_of)
    if header:
        current_scope.set(turn := Turn(header))
        return turn
    if isinstance(earlier := current_scope.get(), Turn) and earlier.has_ended:
        current_scope.set(None)
    return None


def _lack_alarm() -> None:
    raise TroupeError(
        "the key's alarm is due, but there is no function named 'alarm'. Define alarm() beside the"
        " entry point, or in a server give it to troupe.middleware",
        "not_configured",
    )
