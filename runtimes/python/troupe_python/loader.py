"""Imports a function in Fission's form, from a file or a folder."""

import importlib
import importlib.util
import linecache
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from troupe_python.child import SINGLE_FILE_MODULE, share_with_children, single_file_spec
from troupe_python.entry_point import EntryPoint
from troupe_python.import_errors import explain_error, is_missing
from troupe_python.own_packages import distributions, prefer_own_packages
from troupe_python.search_path import add_package, dependency_folders
from troupe_python.signatures import wrong_format
from troupe_runtime.archive import wrapping_folder
from troupe_runtime.protocol import LoadError, LoadRequest


class Loaded(NamedTuple):
    function: Callable[..., Any]
    name: str
    file: str  # As messages name it.
    folders: list[str]  # The package's, with the user's code first.
    module: str  # Its name in sys.modules.


def load_function(request: LoadRequest, formats: Collection[str]) -> Loaded:
    """`formats` are those that an error may suggest."""
    code, entry = Path(request.path), EntryPoint(request.entry_point)
    is_folder = code.is_dir()
    shown_as = "" if is_folder else request.file_name
    try:
        if is_folder:
            folders = package_folders(code, entry.import_folder(code))
            _add_to_path(folders, entry)
            share_with_children(folders)
            module = importlib.import_module(entry.module)
        else:
            folders = dependency_folders()
            _add_to_path(folders, entry)
            share_with_children(folders, request.path)
            module = _import_file(request.path, shown_as or request.path)
    except BaseException as error:
        if is_folder and is_missing(entry.module, error):
            problem = f"no module named '{entry.module}'"
            raise _not_found(request, formats, request.path, problem) from None
        raise explain_error(error, code, shown_as) from error

    file = shown_as or getattr(module, "__file__", None) or request.path
    function: object = getattr(module, entry.function, None)
    if not callable(function):
        raise _not_found(request, formats, file, f"no function named '{entry.function}'")
    if not is_folder:
        folders = [str(code.parent), *folders]
    return Loaded(
        function, entry.function, file, folders, entry.module if is_folder else SINGLE_FILE_MODULE
    )


def package_folders(root: Path, import_folder: Path) -> list[str]:
    # A build installs beside the list of dependencies, which may be in the entry point's package.
    inner = wrapping_folder(root)
    is_built = inner and ((inner / "requirements.txt").is_file() or distributions(inner))
    folders = [import_folder, inner] if is_built else [import_folder]
    return [*map(str, dict.fromkeys(folders)), *dependency_folders()]


def _not_found(
    request: LoadRequest, formats: Collection[str], file: str, problem: str
) -> LoadError:
    from troupe_python.apps.entry_point import other_format

    if not request.entry_point and (other := other_format(request, formats)):
        entry, handler = other
        return LoadError(file, f"{problem}, and {wrong_format(entry.name, handler)}")
    return LoadError(file, EntryPoint(request.entry_point).explain(problem, Path(request.path)))


def _add_to_path(folders: list[str], entry: EntryPoint) -> None:
    for folder in folders:
        prefer_own_packages(Path(folder))
    add_package(folders, first=False, entry_module=entry.module)


def _import_file(path: str, shown_as: str) -> ModuleType:
    source = Path(path).read_bytes()
    code = compile(source, shown_as, "exec")
    if shown_as != path:
        # No file has this name, so tracebacks get its lines from here. Without a time, they stay.
        lines = [f"{line}\n" for line in importlib.util.decode_source(source).split("\n")]
        linecache.cache[shown_as] = (len(source), None, lines, shown_as)
    module = importlib.util.module_from_spec(single_file_spec(path))
    sys.modules[SINGLE_FILE_MODULE] = module
    exec(code, vars(module))
    return module
