"""A worker's process: its server and its main thread, and the choice of how to load the code."""

import functools
import gc
import os
import site
import socket
import sys
import threading
from _thread import start_new_thread
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import CoroutineType
from typing import TYPE_CHECKING, Any, NoReturn, Protocol
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from troupe_python.causes import cause_headers, note_logged_errors
from troupe_python.detection import shows_an_app
from troupe_python.loader import Loaded, load_function
from troupe_python.main_thread import MainThread
from troupe_python.own_code import set_loaded_code
from troupe_python.search_path import dependency_folders
from troupe_python.signatures import (
    APP_FORMATS,
    accepts,
    format_of,
    required_parameters,
    wrong_format,
)
from troupe_python.unfinished import report_abandoned
from troupe_runtime.http_server import HttpServer
from troupe_runtime.process import prepare_process
from troupe_runtime.protocol import LoadError, LoadRequest, Runtime

if TYPE_CHECKING:
    from troupe_python.shared_loop import SharedLoop


class FissionForm(Protocol):
    """How one of Fission's environments calls a function."""

    @property
    def argument_counts(self) -> Collection[int]: ...

    @property
    def calling_convention(self) -> str:
        """Follows the name of a function that has the wrong parameters."""

    def importing(self) -> AbstractContextManager[object]: ...

    def adapt(
        self, function: Callable[..., Any], folder: Path, worker: "Worker"
    ) -> WSGIApplication: ...


class Worker:
    """Imports what apps need only when one loads, so that other functions start no slower."""

    def __init__(self, form: FissionForm, formats: Collection[str] = ()) -> None:
        self.main_thread = MainThread()
        self.server = HttpServer(Runtime(self._load, formats))
        self.server.explain_failure = cause_headers
        # A keyed function's `alarm` is looked for in this module, and runs in these surroundings.
        self.entry_module = ""
        self.around_alarm: Callable[[], AbstractContextManager[object]] = nullcontext
        self._form = form
        self._formats = formats
        self._undo_preload: Callable[[], None] = lambda: None
        self._loop: SharedLoop | None = None
        self._making_loop = threading.Lock()

    def serve_forever(self, listener: socket.socket) -> NoReturn:
        if dependency_folders():
            from troupe_python.apps.preload import preload_frameworks

            self._undo_preload = preload_frameworks()
        self.server.dispatch = self.main_thread.run_if_free
        # The objects that exist now are permanent, so collections during calls can skip them.
        gc.freeze()
        gc.enable()
        # A bare thread, as gevent's patches break the import's locks if `threading` knows of two.
        start_new_thread(self.server.serve_forever, (listener,))
        self.main_thread.work_forever()

    def resolve(self, answer: Any) -> Any:
        """Awaits what a function returned, if that is a coroutine."""
        if not isinstance(answer, CoroutineType):
            return answer
        with self._making_loop:
            if self._loop is None:
                from troupe_python.shared_loop import SharedLoop

                self._loop = SharedLoop(self.main_thread)
        return self._loop.run(answer)

    def exit(self) -> None:
        """Makes the main thread exit as Python does, once it is free."""
        if self._loop:
            self._loop.stop()
        else:
            self.main_thread.take_over(lambda: None)

    def _load(self, request: LoadRequest) -> WSGIApplication:
        is_named = request.file_name and not os.path.isdir(request.path)
        set_loaded_code(request.file_name if is_named else request.path)
        if request.handler == "workflow":
            from troupe_python.turns import serve_workflow

            return serve_workflow(self._import(request, ()), self)
        return self._with_turns(self._load_handler(request))

    def _with_turns(self, app: WSGIApplication) -> WSGIApplication:
        """A load does not say whether the function is keyed, so its first turn does."""

        @functools.cache
        def keyed() -> WSGIApplication:
            from troupe_python.turns import wsgi_turns

            return wsgi_turns(app, self)

        def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            return (keyed() if "HTTP_X_TROUPE_TURN" in environ else app)(environ, start_response)

        return call

    def _load_handler(self, request: LoadRequest) -> WSGIApplication:
        if request.handler or shows_an_app(request):
            from troupe_python.apps.load import load_app

            return load_app(request, self)

        loaded = self._import(request, self._formats)
        self.entry_module = loaded.module
        actual = format_of(loaded.function)
        if actual in APP_FORMATS:
            from troupe_python.apps.load import adopt_app

            return adopt_app(loaded, actual, request, self)
        self._check_form(loaded, actual)
        return self._form.adapt(loaded.function, Path(loaded.folders[0]), self)

    def _import(self, request: LoadRequest, formats: Collection[str]) -> Loaded:
        self._undo_preload()
        with self._form.importing():
            return load_function(request, formats)

    def _check_form(self, loaded: Loaded, actual: str | None) -> None:
        counts = self._form.argument_counts
        # Where Fission's form takes the request, it looks like Functions Framework's.
        if actual and not (actual == "flask-request" and 1 in counts):
            raise LoadError(loaded.file, wrong_format(loaded.name, actual))
        if not any(accepts(loaded.function, count) for count in counts):
            call = f"{loaded.name}({', '.join(required_parameters(loaded.function))})"
            raise LoadError(loaded.file, f"{call} {self._form.calling_convention}")


def prepare_python_process() -> None:
    def before_exit() -> None:
        report_abandoned()
        flush()

    flush = sys.stdout.flush
    prepare_process(before_exit)
    note_logged_errors()
    site.setquit()  # Python starts without `site`, and functions may still call exit().
    os.register_at_fork(after_in_child=_become_main_thread)


def _become_main_thread() -> None:
    """Python 3.11 fails at the exit of a child that was forked on a connection's bare thread."""
    if isinstance(threading.current_thread(), threading._DummyThread):
        vars(threading)["_main_thread"] = vars(threading)["_MainThread"]()
