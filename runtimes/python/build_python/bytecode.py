"""Compiles modules. A worker cannot write bytecode, so each cold start would compile them again."""

import hashlib
import os
import py_compile
import shutil
import sys
import warnings
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

from troupe_builder.cache import cache_folder
from troupe_builder.syntax import SyntaxProblem
from troupe_builder.tree import entries
from troupe_runtime.file_format import explain_format


def compile_packages(folder: Path) -> None:
    for file in _modules(folder):
        # Packages hold templates and tests that do not compile.
        with suppress(py_compile.PyCompileError):
            _compile(file, folder, cache_from_source(str(file)))


def compile_source(root: Path) -> list[SyntaxProblem]:
    """Prints and returns the syntax errors."""
    problems = []
    cache = cache_folder("bytecode")
    unused = set(os.listdir(cache))
    for file in _modules(root):
        name = file.relative_to(root)
        key = hashlib.sha256(
            os.fsencode(f"{sys.version}\0{name}\0") + file.read_bytes()
        ).hexdigest()
        try:
            if key not in unused:
                _compile(file, root, str(cache / key))
        except py_compile.PyCompileError as error:
            line = getattr(error.exc_value, "lineno", None) or 1
            cause = getattr(error.exc_value, "msg", error.exc_value)
            cause = explain_format(file) or f"{error.exc_type_name}: {cause}"
            problems.append(SyntaxProblem(name, line, cause))
            print(problems[-1])
            continue
        unused.discard(key)
        compiled = Path(cache_from_source(str(file)))
        compiled.parent.mkdir(exist_ok=True)
        shutil.copyfile(cache / key, compiled)
    for key in unused:
        (cache / key).unlink()
    return problems


def _modules(root: Path) -> list[Path]:
    """Also removes the bytecode that is there."""
    for stale in [entry for entry in entries(root) if entry.name == "__pycache__"]:
        if stale.is_symlink() or stale.is_file():
            stale.unlink()
        else:
            shutil.rmtree(stale, ignore_errors=True)
    return [file for file in entries(root) if file.suffix == ".py" and file.is_file()]


def _compile(file: Path, root: Path, output: str) -> None:
    with warnings.catch_warnings(action="ignore"):
        py_compile.compile(
            str(file),
            output,
            dfile=str(file.relative_to(root)),
            doraise=True,
            # Valid whatever the file's time, but not once someone has edited the file.
            invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH,
        )
