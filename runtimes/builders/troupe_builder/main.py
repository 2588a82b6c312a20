"""The commands in a builder's `bin` folder."""

import importlib
import os
import sys
from pathlib import Path
from types import ModuleType

from troupe_builder.commands import BuildError, run_script
from troupe_builder.tree import copy_source, keep_links_inside


def main(command: str, arguments: list[str]) -> None:
    """`command` is `serve`, `run-script`, or the name of the runtime to build for."""
    if command == "serve":
        from troupe_builder.server import serve  # Slow to import, and no build needs it.

        serve(arguments)
    # File modes in the result must not depend on the node's umask.
    os.umask(0o022)
    try:
        _build(command, arguments)
    except (BuildError, OSError) as error:
        print(f"build: {error}", file=sys.stderr)
        sys.exit(error.status if isinstance(error, BuildError) else 1)


def _build(command: str, arguments: list[str]) -> None:
    source, result = _path_in("SRC_PKG"), _path_in("DEPLOY_PKG")
    if command == "run-script":
        if not arguments:
            raise BuildError("usage: run-script FILE [ARGUMENT...]")
        run_script(Path(arguments[0]), arguments[1:], Path.cwd())
    else:
        _run_builder(importlib.import_module(f"build_{command}"), source, result, arguments)
    keep_links_inside(result, source)


def _run_builder(builder: ModuleType, source: Path, result: Path, arguments: list[str]) -> None:
    """A builder that also takes single files and arguments has `build_any` for `build`."""
    if hasattr(builder, "build_any"):
        builder.build_any(source, result, arguments)
    elif source.is_dir():
        builder.build(source, result)
    else:
        print("The source is a single file, so there is nothing to install")
        copy_source(source, result)


def _path_in(variable: str) -> Path:
    if not os.environ.get(variable):
        raise BuildError(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()
