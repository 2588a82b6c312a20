"""Lets a build script's compiler or bundler find the `troupe` module, which no project installs."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from troupe_builder.commands import BIN

from .project import MANIFEST

_MODULE = BIN.parent / "node_modules/troupe"


@contextmanager
def lending_module(project: Path, result: Path) -> Iterator[None]:
    """The copy is taken back, since it would win over that of a later runtime."""
    packages = project / "node_modules"
    has_own = any(os.path.lexists(folder / "node_modules/troupe") for folder in (project, result))
    if has_own or packages.is_symlink() or packages.is_file():
        yield
        return
    had_packages, copy = packages.exists(), packages / "troupe"
    shutil.copytree(_MODULE, copy)
    yield
    with suppress(OSError):
        # The script may have installed a package of that name itself.
        if (copy / MANIFEST).read_bytes() == (_MODULE / MANIFEST).read_bytes():
            shutil.rmtree(copy)
        if not had_packages:
            packages.rmdir()
