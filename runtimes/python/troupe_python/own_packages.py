"""Lets the packages that pip installed into a function's code win over the runtime's copies.

The code's folder stays last on the path, as in Fission, so a stray `six.py` or `json.py` replaces
nothing. Whatever the runtime has imported by now, such as Flask, cannot be replaced.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

import flask

EXTENSION = re.compile(r"(\.cpython-[^/]*\.so|\.pyd)$")
MODULE = re.compile(r"\w+(?=/|\.py$|\.[^/]*\bso$)")


def _distributions(folder: str | Path) -> dict[str, str]:
    """The `.dist-info` folders, by their package's normalised name."""
    entries = (entry for entry in os.listdir(folder) if entry.endswith(".dist-info"))
    return {_normalise(entry.partition("-")[0]): entry for entry in entries}


def _normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


SHIPPED = _distributions(Path(flask.__file__).parents[1]).keys()


class _OwnPackages:
    """A finder for `sys.meta_path`."""

    def __init__(self, folder: Path, packages: dict[str, set[str]]) -> None:
        self._folder = folder
        self._packages = packages
        self._modules = {module for modules in packages.values() for module in modules}

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(self._folder)]) if name in self._modules else None

    def find_distributions(self, context: Any) -> Iterable[object]:
        """So that `importlib.metadata.version` names the copy in use."""
        from importlib.metadata import MetadataPathFinder

        if _normalise(context.name or "") not in self._packages:
            return []
        only_here = type(context)(name=context.name, path=[str(self._folder)])
        return MetadataPathFinder().find_distributions(only_here)


def prefer_own_packages(folder: Path) -> None:
    if packages := dict(_usable_copies(folder)):
        sys.meta_path.insert(0, _OwnPackages(folder, packages))


def _usable_copies(folder: Path) -> Iterator[tuple[str, set[str]]]:
    """Each package's name and top-level modules."""
    for name, entry in _distributions(folder).items():
        record = folder / entry / "RECORD"
        if name not in SHIPPED or not record.is_file():
            continue
        files = [line.partition(",")[0] for line in record.read_text(errors="replace").splitlines()]
        modules = {match[0] for match in map(MODULE.match, files) if match} - {"__pycache__"}
        if modules.isdisjoint(sys.modules) and not any(map(_is_for_another_python, files)):
            yield name, modules


def _is_for_another_python(file: str) -> bool:
    """As in a zip that was made on a Mac, or by Fission's builder."""
    match = EXTENSION.search(file)
    return match is not None and match[0] not in EXTENSION_SUFFIXES
