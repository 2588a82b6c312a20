"""Runs a project's build script, or compiles its TypeScript, and records each source's script."""

import json
import os
import re
from pathlib import Path

from troupe_builder.commands import BIN, BuildError, output_of

from .lent_module import lending_module
from .managers import Manager
from .project import MANIFEST, Project, own_entries

# typescript.js writes this file too, and the runtime reads it.
_RECORD = ".troupe-compiled.json"
_SCRIPT_VARIABLE = "TROUPE_BUILD_SCRIPT"
_SCRIPT_SUFFIXES = [".js", ".mjs", ".cjs"]
_TYPESCRIPT = re.compile(r"(?<!\.d)\.([cm]?ts|tsx)$")


def compile_code(project: Project, manager: Manager, result: Path) -> None:
    script = os.environ.get(_SCRIPT_VARIABLE, "build")
    if script and script not in project.scripts and _SCRIPT_VARIABLE in os.environ:
        raise BuildError(f"{MANIFEST} has no script '{script}', which {_SCRIPT_VARIABLE} names")
    written: set[Path] = set()
    if script in project.scripts:
        with lending_module(project.folder, result):
            written = _run_build_script(manager, script, result)
    if written:
        _record_outputs(project, written, result)
    else:
        compile_typescript(result)


def compile_typescript(result: Path) -> None:
    sources, scripts = _sources(result), _scripts(result)
    # A project that brings its compiled code keeps it.
    if not sources or any(source.with_suffix(".js") in scripts for source in sources):
        return
    print("Compiling TypeScript")
    try:
        command = (BIN / "node", BIN.parent / "typescript.js", ".")
        if errors := output_of("the TypeScript compiler", command, result):
            print(errors, end="", flush=True)
            raise BuildError(errors.splitlines()[0])
    except BuildError:
        has_settings = any(entry.name == "tsconfig.json" for entry in own_entries(result))
        if has_settings or all(".config." in script.name for script in scripts):
            raise
        print("The project is JavaScript, so its TypeScript files are left as they are")


def _run_build_script(manager: Manager, script: str, result: Path) -> set[Path]:
    """Returns the JavaScript files that it wrote."""
    before = _scripts(result)
    try:
        manager.run_script(script)
    except BuildError as error:
        advice = f"To build without it, give the builder an empty {_SCRIPT_VARIABLE}"
        raise BuildError(f"{error}. {advice}", error.status) from None
    return {file for file, time in _scripts(result).items() if before.get(file) != time}


def _record_outputs(project: Project, written: set[Path], result: Path) -> None:
    """Compilers keep a source's path below their output folder, with or without its `src`."""
    folders = sorted({file.relative_to(project.folder).parts[0] for file in written})
    outputs = {}
    for source in _sources(project.folder):
        parts = source.relative_to(project.folder).parts
        tails = (
            [parts, parts[1:]] if parts[0] in ("src", "source", "lib") and parts[1:] else [parts]
        )
        places = [source] + [project.folder.joinpath(to, *tail) for tail in tails for to in folders]
        candidates = (place.with_suffix(suffix) for place in places for suffix in _SCRIPT_SUFFIXES)
        if output := next((file for file in candidates if file in written), None):
            outputs[str(source.relative_to(result))] = str(output.relative_to(result))
    if outputs:
        (result / _RECORD).write_text(json.dumps(outputs))


def _sources(root: Path) -> list[Path]:
    return [entry for entry in own_entries(root) if _TYPESCRIPT.search(entry.name)]


def _scripts(root: Path) -> dict[Path, int]:
    """The project's JavaScript files, and when each last changed."""
    files = (entry for entry in own_entries(root) if entry.suffix in _SCRIPT_SUFFIXES)
    return {file: file.lstat().st_ctime_ns for file in files}
