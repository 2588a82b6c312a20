"""Loads an app: imports it as its own server would, and sets the worker up for its format."""

import atexit
import importlib
import importlib.util
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from wsgiref.types import WSGIApplication

from troupe_python.apps import libraries
from troupe_python.apps.ending import end_in_order, on_termination
from troupe_python.apps.entry_point import AppEntryPoint, choose, explain, source_of
from troupe_python.apps.wsgi import serve_wsgi
from troupe_python.child import SINGLE_FILE_MODULE, share_with_children
from troupe_python.import_errors import explain_error, is_missing
from troupe_python.loader import Loaded, package_folders
from troupe_python.own_code import set_loaded_code
from troupe_python.patches import undo_patches
from troupe_python.search_path import APP_PACKAGES_FOLDER, MODULE_FOLDER, append_to_path
from troupe_python.signatures import (
    APP_FORMATS,
    DESCRIPTIONS,
    accepts,
    format_of,
    required_parameters,
    wrong_format,
)
from troupe_runtime.file_format import explain_format
from troupe_runtime.protocol import LoadError, LoadRequest

if TYPE_CHECKING:
    from troupe_python.worker import Worker

PARAMETERS = {
    "wsgi": ("environ", "start_response"),
    "asgi": ("scope", "receive", "send"),
    "flask-request": ("request",),
    "lambda": ("event", "context"),
}


def load_app(request: LoadRequest, worker: "Worker") -> WSGIApplication:
    code = Path(request.path)
    if explanation := explain_format(code):
        raise LoadError(request.file_name or request.path, explanation)
    entry = choose(request)
    if code.is_dir():
        return _load_folder(code, entry, request, worker)

    copy = _copy_into_folder(code, request.file_name)
    set_loaded_code(str(copy), request.file_name)
    try:
        return _load_folder(copy.parent, entry._replace(module=copy.stem), request, worker)
    except LoadError as error:
        shown_as = request.file_name or request.path
        raise LoadError(shown_as, error.cause, error.line) from error.__cause__


def adopt_app(
    loaded: Loaded, handler: str, request: LoadRequest, worker: "Worker"
) -> WSGIApplication:
    """Serves an app that showed to be one only after it was imported in Fission's form."""
    if libraries.outdated_modules(loaded.folders):
        cause = f"{wrong_format(loaded.name, handler)}, so that it gets its own libraries"
        raise LoadError(loaded.file, cause)
    _enter(loaded.folders)
    with _locating_errors(Path(request.path), request.file_name):
        return _serve(loaded.function, handler, worker)


def _copy_into_folder(file: Path, file_name: str) -> Path:
    """A single file has no name of its own, and frameworks look for theirs."""
    module = file_name.removesuffix(".py")
    if not module.isidentifier() or _is_taken(module):
        module = SINGLE_FILE_MODULE
    folder = tempfile.mkdtemp(prefix="troupe-code-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return shutil.copyfile(file, Path(folder, f"{module}.py"))


def _is_taken(module: str) -> bool:
    """The runtime's `troupe` gives way to the function's own."""
    if module in sys.modules:
        return True
    spec = importlib.util.find_spec(module)
    return spec is not None and not (spec.origin or "").startswith(MODULE_FOLDER)


def _load_folder(
    code: Path, entry: AppEntryPoint, request: LoadRequest, worker: "Worker"
) -> WSGIApplication:
    source = source_of(entry, code)
    if source and (line := source.line_that_serves(entry.name)):
        cause = "this starts a server at import. Put it under 'if __name__ == \"__main__\":'"
        raise LoadError(str(source.file), cause, line)

    folders = package_folders(code, entry.import_folder(code))
    with _locating_errors(code):
        _enter(folders)
        libraries.forget(libraries.outdated_modules(folders))
        libraries.hide_undeclared_options(folders)
        libraries.put_first(folders, entry.module)
        share_with_children(folders)
        # A handler that the app sets may pass the signal on, and the runtime's own exits at once.
        on_termination(lambda: os._exit(0))

        if request.handler == "flask-request":
            from troupe_python.apps.functions_framework import create_app

            if source is None:
                raise explain(request, f"no module named '{entry.module}'")
            app, handler = create_app(source, entry, request, _check_format)
            worker.entry_module = source.file.stem
            return _serve(app, handler, worker)
        if request.handler == "lambda":
            from troupe_python.apps.lambda_handler import prepare_for_lambda

            prepare_for_lambda(entry, folders[0], request.function_name)
        app, file = _import(entry, request)
        worker.entry_module = entry.module
        return _serve(app, _check_format(app, entry, request, file), worker)


@contextmanager
def _locating_errors(code: Path, file_name: str = "") -> Iterator[None]:
    try:
        yield
    except LoadError:
        raise
    except BaseException as error:
        raise explain_error(error, code, "" if code.is_dir() else file_name) from error


def _enter(folders: list[str]) -> None:
    """Takes back what the runtime has set up for Fission's form."""
    undo_patches()
    os.chdir(folders[0])
    os.environ["PWD"] = folders[0]
    append_to_path([APP_PACKAGES_FOLDER])
    logging.getLogger().setLevel(logging.WARNING)
    # Apps log through their server's logger, as its documentation suggests.
    for name in ("uvicorn", "gunicorn.error"):
        logger = logging.getLogger(name)
        logger.addHandler(handler := logging.StreamHandler())
        handler.setFormatter(logging.Formatter("%(levelname)s: %(message)s"))
        logger.setLevel(logging.INFO)
        logger.propagate = False


def _import(entry: AppEntryPoint, request: LoadRequest) -> tuple[Callable[..., Any], str]:
    try:
        module = importlib.import_module(entry.module)
    except (ImportError, TypeError) as error:
        if is_missing(entry.module, error):
            raise explain(request, f"no module named '{entry.module}'") from None
        raise
    file = getattr(module, "__file__", None) or request.path
    app = entry.look_up(module)
    if not callable(app):
        raise explain(request, f"nothing callable is named '{entry.name}'", file)
    if entry.is_factory:
        arguments, options = entry.factory_arguments()
        app = app(*arguments, **options)
    if not callable(app):
        raise explain(request, f"the factory returned {type(app).__name__}, not an app", file)
    return app, file


def _check_format(
    app: Callable[..., Any], entry: AppEntryPoint, request: LoadRequest, file: str
) -> str:
    """Returns the format to serve `app` in."""
    actual, wanted = format_of(app), request.handler
    if actual and actual != wanted and (wanted or actual not in APP_FORMATS):
        raise LoadError(file, wrong_format(entry.expression, actual))
    handler = actual or wanted
    if not handler:
        cause = f"{entry.expression} may be a WSGI or an ASGI app. Say which, with --handler"
        raise LoadError(file, cause)

    required = required_parameters(app)
    if accepts(app, len(PARAMETERS[handler])) and required != ["ws", "clients"]:
        return handler
    cause = (
        f"{entry.name}({', '.join(required)}) is not {DESCRIPTIONS[handler]}, which takes"
        f" ({', '.join(PARAMETERS[handler])}). For Fission's form, use --handler fission"
    )
    if handler in APP_FORMATS and not required:
        cause += f". For a factory, end the entry point with '{entry.name}()'"
    raise LoadError(file, cause)


def _serve(app: Callable[..., Any], handler: str, worker: "Worker") -> WSGIApplication:
    if handler == "asgi":
        from troupe_python.apps.asgi import serve_asgi

        return serve_asgi(app, worker)
    end_in_order(worker)
    if handler == "lambda":
        from troupe_python.apps.lambda_handler import serve_lambda

        return serve_lambda(app, worker)
    return serve_wsgi(app, worker)
