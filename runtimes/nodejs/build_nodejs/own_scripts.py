"""Fails a build whose own scripts have a syntax error."""

import functools
import json
import re
from pathlib import Path

from troupe_builder.commands import BIN, output_of
from troupe_builder.syntax import SyntaxProblem, is_own_module, refuse_syntax_errors

from .project import MANIFEST, own_entries

_SUFFIXES = (".js", ".mjs", ".cjs")
_BROWSER_FOLDERS = ("bower_components", "client", "frontend", "www", "wwwroot")
_COMMAND = (BIN / "node", "--experimental-vm-modules", "--no-warnings", BIN.parent / "syntax.js")


def check_syntax(source: Path, result: Path) -> None:
    """Reads the source's scripts as the build has left them, since it may fill in placeholders."""
    own = [
        file
        for file in (entry.relative_to(source) for entry in own_entries(source))
        if file.suffix in _SUFFIXES
        and (result / file).is_file()
        and is_own_module(file, source, _BROWSER_FOLDERS)
        and not any(_uses_babel(source / folder) for folder in file.parents)
    ]
    if not own:
        return
    found = output_of("the syntax check", _COMMAND, result, stdin=json.dumps(list(map(str, own))))
    problems = [SyntaxProblem(Path(file), line, cause) for file, line, cause in json.loads(found)]
    for problem in problems:
        print(problem)
    refuse_syntax_errors(problems, result)


@functools.cache
def _uses_babel(folder: Path) -> bool:
    """Babel's plugins can give a script any syntax."""
    manifest = folder / MANIFEST
    has_section = manifest.is_file() and re.search(rb'"babel"\s*:\s*\{', manifest.read_bytes())
    return bool(has_section or [*folder.glob(".babelrc*"), *folder.glob("babel.config.*")])
