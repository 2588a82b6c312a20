"""Tells the lines that the function's author wrote from those of libraries."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

from troupe_python.search_path import installed_names
from troupe_runtime.archive import wrapping_folder

Place = tuple[str, int]  # A file and a line.


def places_of(frames: Iterable[tuple[FrameType, int]]) -> list[Place]:
    return [(frame.f_code.co_filename, line) for frame, line in frames]


class OwnCode:
    def __init__(self, path: str, file_name: str = "") -> None:
        """`path` is a folder, or the name that a single file was compiled under."""
        self._path = path
        self._file_name = file_name

    def innermost(self, places: list[Place]) -> Place | None:
        """`places` begins with the outermost."""
        inside = [place for place in places if self._holds(place[0])]
        # A build installs libraries among the user's files, and the user's line says more.
        return next(reversed(self.written(inside) or inside), None)

    def written(self, places: list[Place]) -> list[Place]:
        """Those of `places` that are in the package, and that no build has installed."""
        return [
            (file, line)
            for file, line in places
            if self._holds(file) and not f"{file}/".startswith(self._installed)
        ]

    def show(self, place: Place) -> str:
        """Names the file as its author does."""
        file, line = place
        if file == self._path:
            return f"{self._file_name or os.path.basename(file)}:{line}"
        return f"{os.path.relpath(file, self._path)}:{line}"

    def _holds(self, file: str) -> bool:
        return f"{file}/".startswith(os.path.join(self._path, ""))

    @functools.cached_property
    def _installed(self) -> tuple[str, ...]:
        """Paths that end in a slash. A build installs inside the folder that wraps a project."""
        if not os.path.isdir(self._path):
            return ()
        folders = filter(None, [self._path, wrapping_folder(Path(self._path))])
        return tuple(
            os.path.join(folder, name, "")
            for folder in map(str, folders)
            for name in installed_names(folder)
        )


_loaded = OwnCode(os.devnull)


def loaded_code() -> OwnCode:
    return _loaded


def set_loaded_code(path: str, file_name: str = "") -> None:
    global _loaded
    _loaded = OwnCode(path, file_name)
