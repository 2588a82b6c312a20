"""Lets the packages that pip installed into a function's code win over the runtime's copies.

The code's folder stays last on the path, as in Fission, so a stray `six.py` or `json.py` replaces
nothing. Whatever the runtime has imported by now, such as Flask, cannot be replaced.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from troupe_python.search_path import BUNDLED_FOLDER, FolderFinder, recorded_files

EXTENSION = re.compile(r"(\.cpython-[^/]*\.so|\.pyd)$")
MODULE = re.compile(r"\w+(?=/|\.py$|\.[^/]*\bso$)")


def distributions(folder: str | Path) -> dict[str, str]:
    """The `.dist-info` folders, by their package's normalised name."""
    entries = (entry for entry in os.listdir(folder) if entry.endswith(".dist-info"))
    return {_normalise(entry.partition("-")[0]): entry for entry in entries}


def _normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


BUNDLED = distributions(BUNDLED_FOLDER)


class _OwnPackages(FolderFinder):
    def __init__(self, folder: Path, packages: dict[str, set[str]]) -> None:
        super().__init__(str(folder), {name for names in packages.values() for name in names})
        self._packages = packages

    def find_distributions(self, context: Any) -> Iterable[object]:
        """So that `importlib.metadata.version` names the copy in use."""
        from importlib.metadata import MetadataPathFinder

        if _normalise(context.name or "") not in self._packages:
            return []
        only_here = type(context)(name=context.name, path=[self.folder])
        return MetadataPathFinder().find_distributions(only_here)


def top_level_modules(files: list[str]) -> set[str]:
    return {match[0] for match in map(MODULE.match, files) if match} - {"__pycache__"}


def is_imported_from_runtime(name: str) -> bool:
    module = sys.modules.get(name)
    # A namespace package has a path but no file.
    places = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", ())]
    return any(place.startswith(BUNDLED_FOLDER) for place in places)


def prefer_own_packages(folder: Path) -> None:
    if packages := dict(_usable_copies(folder)):
        sys.meta_path.insert(0, _OwnPackages(folder, packages))


def _usable_copies(folder: Path) -> Iterator[tuple[str, set[str]]]:
    """Each package's name and top-level modules. Logs the versions that cannot be used."""
    for name, entry in distributions(folder).items():
        if name not in BUNDLED:
            continue
        files = recorded_files(str(folder), entry)
        modules = top_level_modules(files)
        if not files:
            _report_unused(name, entry, "its RECORD file is missing. Install it with pip")
        elif any(map(is_imported_from_runtime, modules)):
            cause = "it is imported before the function. Pin that version, or use your own image"
            _report_unused(name, entry, cause)
        elif any(map(_is_for_another_python, files)):
            cause = "the copy is compiled for another Python or platform. Install it with a builder"
            _report_unused(name, entry, cause)
        else:
            yield name, modules


def _report_unused(name: str, entry: str, cause: str) -> None:
    own, bundled = version_of(entry), version_of(BUNDLED[name])
    if own != bundled:
        print(
            f"the package's {name} {own} is ignored and the runtime's {bundled} is used: {cause}",
            file=sys.stderr,
        )


def version_of(entry: str) -> str:
    return entry.removesuffix(".dist-info").partition("-")[2]


def _is_for_another_python(file: str) -> bool:
    """Whether `file` is an extension module for another platform or version of Python."""
    match = EXTENSION.search(file)
    return match is not None and match[0] not in EXTENSION_SUFFIXES
