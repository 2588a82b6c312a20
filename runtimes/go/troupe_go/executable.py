"""Finds what the Go builder made in a deployment, or says what is there instead."""

import os
import shutil
import tempfile
from pathlib import Path

from troupe_runtime.archive import describe_top_level, visible_files, wrapping_folder
from troupe_runtime.file_format import explain_format
from troupe_runtime.protocol import LoadError
from troupe_runtime.script import is_elf

NAME = "troupe-handlers"
SHARED_OBJECT = b"\3\0"  # An ELF file's type, at byte 16.
BUILD_IT = (
    "Give the source with --src, in an environment that has --builder ghcr.io/fission/go-builder"
)


def find_executable(path: str) -> Path:
    code = Path(path)
    if not code.exists():
        raise LoadError(path, "no such file or folder")
    if not code.is_dir():
        raise LoadError(path, explain_format(code) or _explain(code, "this file"))
    for folder in filter(None, [code, wrapping_folder(code)]):
        if (folder / NAME).is_file():
            return _runnable(folder / NAME)
    files = sorted(visible_files(code))
    programs = [file for file in files if (code / file).is_file() and is_elf(code / file)]
    for file in programs + [file for file in files if file.suffix == ".go"]:
        raise LoadError(path, _explain(code / file, str(file)))
    raise LoadError(path, f"this is not a Go build. {describe_top_level(code)}. {BUILD_IT}")


def _explain(file: Path, name: str) -> str:
    if not is_elf(file):
        return f"{name} is not compiled, and Go needs a build. {BUILD_IT}"
    with file.open("rb") as stream:
        head = stream.read(4096)
    # A position-independent program has the same type, but names its loader.
    if head[16:18] == SHARED_OBJECT and b"/ld-" not in head:
        return (
            f"{name} is a Go plugin, as Fission's builder makes, and only the server that it was"
            f" built for can load it. Run 'troupe pkg rebuild' if the package has its source."
            f" Otherwise: {BUILD_IT}"
        )
    command = "./server" if name == "this file" else f"./{name}"
    return (
        f"{name} is a program with its own main. If it listens on $PORT, run it with"
        f" --handler server --run {command}. To have a handler called instead, remove `func main`"
    )


def _runnable(file: Path) -> Path:
    """Some archivers drop the execute bit, and the code is read-only."""
    if os.access(file, os.X_OK):
        return file
    copy = Path(shutil.copyfile(file, Path(tempfile.mkdtemp(), NAME)))
    copy.chmod(0o700)
    return copy
