"""Serves keyed functions and workflows, with the `troupe` module that the function itself sees."""

import importlib
import inspect
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from wsgiref.types import WSGIApplication

from troupe_python.causes import place_of
from troupe_python.loader import Loaded
from troupe_runtime.http_server import call_directly
from troupe_runtime.protocol import LoadError

if TYPE_CHECKING:
    from troupe_python.apps.asgi import App
    from troupe_python.worker import Worker


def wsgi_turns(app: WSGIApplication, worker: "Worker") -> WSGIApplication:
    _require("troupe.middleware")
    from troupe.middleware import wsgi

    if (alarm := _alarm_of(worker)) is None:
        return wsgi(app)

    def ring() -> None:
        with worker.around_alarm():
            worker.resolve(alarm())

    return wsgi(app, ring)


def asgi_turns(app: "App", worker: "Worker", *, is_app: bool) -> "App":
    _require("troupe.middleware")
    from troupe.middleware import asgi

    if (alarm := _alarm_of(worker)) is None or is_app:
        return asgi(app, alarm)

    async def ring() -> None:
        """In Fission's form even a plain function runs on the event loop."""
        if inspect.isawaitable(outcome := alarm()):
            await outcome

    return asgi(app, ring)


def serve_workflow(loaded: Loaded, worker: "Worker") -> WSGIApplication:
    try:
        _require("troupe._runs.serving")
        from troupe._runs.serving import workflow_app

        app = workflow_app(loaded.function, place_of, worker.resolve)
    except (ImportError, TypeError) as error:
        raise LoadError(loaded.file, str(error)) from None
    worker.server.dispatch = call_directly
    return app


def _alarm_of(worker: "Worker") -> Callable[[], Any] | None:
    alarm = getattr(sys.modules.get(worker.entry_module), "alarm", None)
    return alarm if callable(alarm) else None


def _require(module: str) -> None:
    try:
        importlib.import_module(module)
    except ModuleNotFoundError:
        raise ImportError(
            "keyed functions and workflows need Troupe's module `troupe`, but the function has"
            " another of that name. Rename or remove that one"
        ) from None
