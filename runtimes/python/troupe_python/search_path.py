"""Makes a package importable as if it were installed, with its src/ folder and its .pth files.

Every start of bin/python runs this module, so it imports little.
"""

import os
import site
import sys
from importlib.machinery import ModuleSpec, PathFinder

RUNTIME_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
BUNDLED_FOLDER = os.path.join(RUNTIME_FOLDER, "site-packages")
APP_PACKAGES_FOLDER = os.path.join(BUNDLED_FOLDER, "for-apps")
# Holds the `troupe` module. It is not on the path, where it would come before a function's own.
MODULE_FOLDER = os.path.join(RUNTIME_FOLDER, "lib", "for-functions")
DEPENDENCIES_VARIABLE = "TROUPE_DEPENDENCIES"

# PyTorch's models end in .pth too.
MAX_PTH_BYTES = 64 * 1024


class FolderFinder:
    """A finder for `sys.meta_path` that takes some top-level modules from one folder."""

    def __init__(self, folder: str, modules: set[str]) -> None:
        self.folder = folder
        self._modules = modules

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self.folder]) if name in self._modules else None


_module_finder = FolderFinder(MODULE_FOLDER, {"troupe"})


def dependency_folders() -> list[str]:
    """Under `troupe dev`, what a build installed lies apart from the code."""
    folder = os.environ.get(DEPENDENCIES_VARIABLE, "")
    return [folder] if os.path.isdir(folder) else []


def add_package(folders: list[str], *, first: bool, entry_module: str = "") -> None:
    """`folders` begins with the user's code. They go to the start of the path, or to its end."""
    # PYTHONPATH may name a folder of the code, which arrived after Python had looked for it.
    for folder in sys.path:
        if sys.path_importer_cache.get(folder) is None:
            sys.path_importer_cache.pop(folder, None)
    if first:
        sys.path[:] = dict.fromkeys([*folders, *sys.path])
    else:
        append_to_path(folders)

    if folders and os.path.isdir(src := os.path.join(folders[0], "src")):
        append_to_path([src])
        # If `src` is itself imported, src/redis is `src.redis` and no copy of `redis`.
        if not (entry_module.startswith("src.") or os.path.exists(f"{src}/__init__.py")):
            sys.meta_path.insert(0, FolderFinder(src, _installed_copies(src, folders)))
    for folder in folders:
        for name in sorted(os.listdir(folder)):
            if name.endswith(".pth") and _is_path_file(os.path.join(folder, name)):
                site.addpackage(folder, name, set(sys.path))
    # It goes last, behind any finder that a .pth file has added.
    if _module_finder in sys.meta_path:
        sys.meta_path.remove(_module_finder)
    sys.meta_path.append(_module_finder)


def append_to_path(folders: list[str]) -> None:
    sys.path += [folder for folder in folders if folder not in sys.path]


def remove_from_path(folders: list[str]) -> None:
    sys.path[:] = [folder for folder in sys.path if folder not in folders]


def recorded_files(folder: str, dist_info: str) -> list[str]:
    """The files that a distribution installed, relative to `folder`."""
    try:
        with open(os.path.join(folder, dist_info, "RECORD"), errors="replace") as record:
            return [line.partition(",")[0] for line in record]
    except OSError:
        return []


def installed_names(folder: str) -> set[str]:
    """The files and folders at the top of `folder` that a build installed there."""
    dist_infos = [name for name in os.listdir(folder) if name.endswith(".dist-info")]
    return {file.partition("/")[0] for name in dist_infos for file in recorded_files(folder, name)}


def _installed_copies(src: str, folders: list[str]) -> set[str]:
    """The modules of `src` that a build has also installed."""
    sources = set(os.listdir(src)) - {"__pycache__"}
    return {
        name.removesuffix(".py")
        for folder in folders
        if not sources.isdisjoint(os.listdir(folder))
        for name in sources & installed_names(folder)
    }


def _is_path_file(path: str) -> bool:
    if os.path.basename(path).startswith("."):
        return False
    try:
        with open(path, encoding="utf-8") as file:
            text = file.read(MAX_PTH_BYTES)
    except (OSError, UnicodeError):
        return False
    return len(text) < MAX_PTH_BYTES and "\0" not in text
