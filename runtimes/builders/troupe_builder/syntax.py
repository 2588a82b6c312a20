"""Decides which syntax errors fail a build: those in modules that the function may load."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from troupe_builder.commands import BuildError
from troupe_runtime.archive import wrapping_folder

CHECK_VARIABLE = "TROUPE_SYNTAX_CHECK"

# Folders of other people's code, and of files that are no part of the running function. A doubtful
# name belongs here, since the load still finds an error in what the function imports.
_OTHER_FOLDER = re.compile(
    r"\..*|__MACOSX|node_modules|(site|dist)-packages|venv|_?vendor(ed)?|(third|3rd)[-_]?party"
    r"|extern(als?)?|deps|contrib|data(sets?)?|resources|notebooks|legacy|archived?|.*\{\{.*\}\}.*"
    r"|(__)?(tests?|fixtures?|mocks?)(__)?|spec|test[-_]?data|examples?|samples?|docs?"
    r"|scripts|templates?|skeletons?|stubs|static|public|assets",
    re.IGNORECASE,
)
_OTHER_FILE = re.compile(r"^\.|^test_|[._](test|spec|min|tmpl|tpl)\.|template", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{\{[\s#/>-]*[\w.][^{}]*\}\}|\{%.*%\}|<%.*%>")


class SyntaxProblem(NamedTuple):
    file: Path  # Relative to the source's root.
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}"


def own_parts(file: Path, root: Path) -> tuple[str, ...]:
    """`file` is relative to `root`. The name of a folder that wraps the project means nothing."""
    return file.parts[1:] if wrapping_folder(root) else file.parts


def is_own_module(file: Path, root: Path, other_folders: Collection[str] = ()) -> bool:
    *folders, name = own_parts(file, root)
    return not _OTHER_FILE.search(name) and not any(
        _OTHER_FOLDER.fullmatch(folder) or folder in other_folders for folder in folders
    )


def refuse_syntax_errors(problems: Iterable[SyntaxProblem], root: Path) -> None:
    """`problems` are those of the function's own modules."""
    fatal = [problem for problem in problems if not _is_template(problem, root)]
    if fatal and os.environ.get(CHECK_VARIABLE) != "false":
        print(
            "If the function never loads such a file, leave it out with .troupeignore, or give the"
            f" builder {CHECK_VARIABLE}=false",
            flush=True,
        )
        raise BuildError(str(fatal[0]))


def _is_template(problem: SyntaxProblem, root: Path) -> bool:
    lines = (root / problem.file).read_text(errors="replace").split("\n")
    return any(map(_PLACEHOLDER.search, lines[problem.line - 1 : problem.line]))
