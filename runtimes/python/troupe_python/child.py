"""Lets a Python process that a function starts, or a `server` command, see the package."""

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

from troupe_python.search_path import (
    APP_PACKAGES_FOLDER,
    BUNDLED_FOLDER,
    RUNTIME_FOLDER,
    add_package,
    append_to_path,
    dependency_folders,
    remove_from_path,
)

SINGLE_FILE_MODULE = "mod"
# What a worker tells its children: its package's folders, and the path of single-file code.
FOLDERS_VARIABLE = "TROUPE_PYTHON_FOLDERS"
FILE_VARIABLE = "TROUPE_PYTHON_FILE"

_is_prepared = False


def share_with_children(folders: list[str], single_file: str = "") -> None:
    """Does in the worker what activating a virtual environment would."""
    commands = [os.path.join(folder, "bin") for folder in [*folders, RUNTIME_FOLDER]]
    path = [*filter(os.path.isdir, commands), *os.environ.get("PATH", os.defpath).split(os.pathsep)]
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys(path))
    os.environ[FOLDERS_VARIABLE] = os.pathsep.join(folders)
    if single_file:
        os.environ[FILE_VARIABLE] = single_file
    sys.executable = os.path.join(RUNTIME_FOLDER, "bin", "python")


def single_file_spec(path: str) -> ModuleSpec:
    spec = ModuleSpec(SINGLE_FILE_MODULE, SourceFileLoader(SINGLE_FILE_MODULE, path), origin=path)
    spec.has_location = True
    return spec


class _SingleFileFinder:
    """Unpickling a function of single-file code imports its module, whose file has no suffix."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return single_file_spec(os.environ[FILE_VARIABLE]) if name == SINGLE_FILE_MODULE else None


def prepare_child() -> None:
    """Runs as the child starts. `site` reads a virtual environment's .pth files twice."""
    global _is_prepared
    if _is_prepared:
        return
    _is_prepared = True

    if FOLDERS_VARIABLE in os.environ:
        # multiprocessing hands down the worker's path, where the package may come last.
        bundled = [BUNDLED_FOLDER, APP_PACKAGES_FOLDER]
        remove_from_path(bundled)
        add_package(_folders_in(FOLDERS_VARIABLE), first=False)
        append_to_path(bundled)
        if FILE_VARIABLE in os.environ:
            sys.meta_path.append(_SingleFileFinder())
    elif not sys.flags.ignore_environment:
        add_package([*_folders_in("PYTHONPATH"), *dependency_folders()], first=False)


def _folders_in(variable: str) -> list[str]:
    names = os.environ.get(variable, "").split(os.pathsep)
    return [os.path.abspath(name) for name in names if os.path.isdir(name)]
