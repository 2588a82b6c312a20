"""Turns what goes wrong in the user's code during a load into `path:line: cause`."""

import traceback
from pathlib import Path

from troupe_python.own_code import OwnCode, places_of
from troupe_runtime.archive import visible_files
from troupe_runtime.file_format import explain_format
from troupe_runtime.protocol import LoadError


def is_missing(module: str, error: BaseException) -> bool:
    """Whether the module itself is missing, rather than one that it imports."""
    if module.startswith("."):  # As in `./hello.main`, which importlib takes for a relative name.
        return True
    return isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")


def explain_error(error: BaseException, code: Path, shown_as: str = "") -> LoadError:
    """`shown_as` is the name that single-file code was compiled under, if not its path."""
    return _format_error(error, code, shown_as) or _error_with_location(
        error, shown_as or str(code)
    )


def _format_error(error: BaseException, code: Path, shown_as: str) -> LoadError | None:
    """Names the UTF-16 file or archive behind Python's bare error about null bytes."""
    if not isinstance(error, SyntaxError | ValueError) or "null bytes" not in str(error):
        return None
    modules = sorted(code / file for file in visible_files(code) if file.suffix == ".py")
    for file in [code, *modules]:
        if explanation := explain_format(file):
            return LoadError(shown_as or str(file), explanation)
    return None


def _error_with_location(error: BaseException, path: str) -> LoadError:
    """Reports the innermost line that belongs to the function's own code."""
    places = places_of(traceback.walk_tb(error.__traceback__))
    cause = str(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
        cause = error.msg
    cause = f"{type(error).__name__}: {cause}"
    if isinstance(error, ModuleNotFoundError) and error.name == "functions_framework":
        cause += ". For a Functions Framework function, use --handler flask-request"
    elif isinstance(error, ModuleNotFoundError):
        cause += ". If it is a library, list it in requirements.txt or pyproject.toml"

    file, line = OwnCode(path).innermost(places) or (path, None)
    return LoadError(file, cause, line)
