"""Fission's form in `python-fastapi-env`: `f(request)`, whose result FastAPI makes the answer."""

import inspect
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from wsgiref.types import WSGIApplication

from fastapi import FastAPI, Request

from troupe_python.apps.asgi import serve_asgi
from troupe_python.worker import Worker

METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY"]


class FastApiForm:
    argument_counts = (1,)
    calling_convention = "is called with one argument, FastAPI's Request. Give it that parameter"

    def __init__(self) -> None:
        self._function: Callable[[Request], Any]
        # Without `openapi_url`, FastAPI takes no path for itself.
        self._app = FastAPI(openapi_url=None)
        self._app.add_api_route("/{path:path}", self._call, methods=METHODS, response_model=None)

    @contextmanager
    def importing(self) -> Iterator[None]:
        """LOG_LEVEL may be one of the function's variables, so it is read only now."""
        level = logging.getLevelNamesMapping().get(os.environ.get("LOG_LEVEL", ""), logging.INFO)
        layout = "%(asctime)s - %(levelname)s - %(message)s"
        logging.basicConfig(stream=sys.stdout, format=layout, level=level)
        yield

    def adapt(self, function: Callable[..., Any], folder: Path, worker: Worker) -> WSGIApplication:
        self._function = function
        return serve_asgi(self._app, worker, is_app=False)

    async def _call(self, request: Request) -> Any:
        # As in Fission, a plain function runs on the event loop, and so on the main thread.
        answer = self._function(request)
        return await answer if inspect.isawaitable(answer) else answer
