"""Imports a function from a file or a folder."""

import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from troupe_runtime.archive import authored_files, wrapping_folder
from troupe_runtime.file_format import explain_format
from troupe_runtime.protocol import LoadError

from troupe_python.entry_point import EntryPoint
from troupe_python.own_packages import prefer_own_packages

SINGLE_FILE_MODULE = "mod"


def load_function(path: str, entry_point: str) -> Callable[..., Any]:
    code, entry = Path(path), EntryPoint(entry_point)
    _forget_missing_folders()
    try:
        if code.is_dir():
            _add_to_path(code, entry)
            module = importlib.import_module(entry.module)
        else:
            module = _import_file(path)
    except BaseException as error:
        if code.is_dir() and _is_missing(entry.module, error):
            problem = f"no module named '{entry.module}'"
            raise LoadError(path, entry.explain(problem, code)) from None
        raise _blame_format(error, code) or _locate(error, path) from error

    file = getattr(module, "__file__", None) or path
    function: object = getattr(module, entry.function, None)
    if not callable(function):
        raise LoadError(file, entry.explain(f"no function named '{entry.function}'", code))
    if not (accepts(function, 0) or accepts(function, 2)):
        required = _required_parameters(function)
        raise LoadError(
            file,
            f"{entry.function}({', '.join(required)}) is called without arguments."
            " Remove its parameters, and read the request with 'from flask import request'."
            " Only a WebSocket's function has any: (ws, clients)",
        )
    return function


def accepts(function: Callable[..., Any], arguments: int) -> bool:
    try:
        # A decorator may supply the arguments of the function that it wraps.
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # Compiled functions may have none.
        return True
    try:
        signature.bind(*range(arguments))
    except TypeError:
        return False
    return True


def _add_to_path(root: Path, entry: EntryPoint) -> None:
    # A build installs beside requirements.txt, which may be inside the entry point's package.
    inner = wrapping_folder(root)
    built = inner if inner and (inner / "requirements.txt").is_file() else None
    folders = [entry.import_folder(root), *filter(None, [built])]
    sys.path += map(str, dict.fromkeys(folders))
    prefer_own_packages(folders[-1])


def _forget_missing_folders() -> None:
    """PYTHONPATH may name a folder of the code, which arrived after Python had looked for it."""
    for folder in sys.path:
        if sys.path_importer_cache.get(folder) is None:
            sys.path_importer_cache.pop(folder, None)


def _is_missing(module: str, error: BaseException) -> bool:
    """Whether the module itself is missing, rather than one that it imports."""
    if module.startswith("."):  # As in `./hello.main`, which importlib takes for a relative name.
        return True
    return isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")


def _required_parameters(function: Callable[..., Any]) -> list[str]:
    signature = inspect.signature(function, follow_wrapped=False)
    return [
        name
        for name, parameter in signature.parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def _import_file(path: str) -> ModuleType:
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec")
    module = sys.modules[SINGLE_FILE_MODULE] = ModuleType(SINGLE_FILE_MODULE)
    module.__file__ = path
    exec(code, vars(module))
    return module


def _blame_format(error: BaseException, code: Path) -> LoadError | None:
    """Python's own complaint about such a file names neither the file nor its format."""
    if not isinstance(error, SyntaxError | ValueError) or "null bytes" not in str(error):
        return None
    modules = sorted(code / file for file in authored_files(code) if file.suffix == ".py")
    for file in [code, *modules]:
        if explanation := explain_format(file):
            return LoadError(str(file), explanation)
    return None


def _locate(error: BaseException, path: str) -> LoadError:
    """Blames the innermost line that belongs to the function's own code."""
    places = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    cause = str(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
        cause = error.msg
    cause = f"{type(error).__name__}: {cause}"

    for file, line in reversed(places):
        if file == path or file.startswith(os.path.join(path, "")):
            return LoadError(file, cause, line)
    return LoadError(path, cause)
