"""The `flask-request` format. Functions Framework itself makes the app: the package's, or ours."""

import os
import sys
from collections.abc import Callable
from typing import Any

from troupe_python.apps.entry_point import AppEntryPoint, explain
from troupe_python.apps.source import Source
from troupe_runtime.protocol import LoadRequest

FormatCheck = Callable[[Callable[..., Any], AppEntryPoint, LoadRequest, str], object]


def create_app(
    source: Source, entry: AppEntryPoint, request: LoadRequest, check_format: FormatCheck
) -> tuple[Callable[..., Any], str]:
    """Returns the app and its format, which is `asgi` for the framework's async decorators."""
    import flask
    import functions_framework
    from functions_framework.exceptions import InvalidTargetTypeException, MissingTargetException

    file = str(source.file)

    def check_target() -> None:
        target = entry.look_up(sys.modules[source.file.stem])
        if not callable(target):
            raise explain(request, f"no function named '{entry.name}'", file) from None
        check_format(target, entry, request, file)

    try:
        app = functions_framework.create_app(entry.name, file)  # type: ignore[no-untyped-call]
    except (MissingTargetException, InvalidTargetTypeException):
        check_target()
        raise
    if os.environ.get("FUNCTION_SIGNATURE_TYPE") != "event":  # That one takes (data, context).
        check_target()
    return app, "wsgi" if isinstance(app, flask.Flask) else "asgi"
