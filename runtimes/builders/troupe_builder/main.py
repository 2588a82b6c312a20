"""The commands in a builder's `bin` folder."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from troupe_builder import binary, nodejs, python
from troupe_builder.commands import BuildError, run_script
from troupe_builder.tree import copy_source, keep_links_inside

BUILDERS: dict[str, Callable[[Path, Path], None]] = {
    "python": python.build,
    "nodejs": nodejs.build,
    "binary": binary.build,
}


def main(command: str, arguments: list[str]) -> None:
    if command == "serve":
        from troupe_builder.server import serve  # Slow to import, and no build needs it.

        serve(arguments)
    # Equal sources give equal modes, whoever started the node.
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
    elif source.is_dir():
        BUILDERS[command](source, result)
    else:
        print("The source is a single file, so there is nothing to install")
        copy_source(source, result)
    keep_links_inside(result, source)


def _path_in(variable: str) -> Path:
    if not os.environ.get(variable):
        raise BuildError(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()
