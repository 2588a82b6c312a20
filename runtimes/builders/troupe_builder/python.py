"""The Python builder: the source, with its requirements installed beside it, and compiled."""

import py_compile
import shutil
import warnings
from contextlib import suppress
from pathlib import Path

from troupe_builder.commands import BIN, run
from troupe_builder.requirements import readable_by_pip
from troupe_builder.tree import copy_source, entries, project_folder

REQUIREMENTS = "requirements.txt"

PIP_DEFAULTS = {
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_NO_INPUT": "1",
    # It would compare with the machine's packages, which no function sees.
    "PIP_NO_WARN_CONFLICTS": "0",
    "PIP_PROGRESS_BAR": "off",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
    # For packages that are built from source. 1980 is the first year that a wheel can hold.
    "PYTHONHASHSEED": "0",
    "SOURCE_DATE_EPOCH": "315532800",
}


def build(source: Path, result: Path) -> None:
    # First, as pip leaves its working files in a requirement that is a folder of the source.
    copy_source(source, result)
    project = project_folder(source, REQUIREMENTS)
    if project is None:
        print(f"There is no {REQUIREMENTS}, so there is nothing to install")
    else:
        print(f"Installing {project / REQUIREMENTS}")
        _install(source / project, result / project)
    _compile(result)


def _install(project: Path, target: Path) -> None:
    with readable_by_pip(project / REQUIREMENTS) as file:
        options = ["--no-compile", "--requirement", file.name, "--target", str(target)]
        run("pip", [BIN / "pip3", "install", *options], project, PIP_DEFAULTS)
    for origin in target.glob("*.dist-info/direct_url.json"):
        if b'"file://' in origin.read_bytes():
            _forget_origin(origin)


def _forget_origin(origin: Path) -> None:
    """It names the source's folder, which is another in each build."""
    origin.unlink()
    record = origin.with_name("RECORD")
    lines = record.read_bytes().splitlines(keepends=True)
    record.write_bytes(b"".join(line for line in lines if b"/direct_url.json," not in line))


def _compile(result: Path) -> None:
    """A worker cannot write bytecode, so without this every cold start would compile again."""
    for stale in [entry for entry in entries(result) if entry.name == "__pycache__"]:
        shutil.rmtree(stale, ignore_errors=True)
    warnings.simplefilter("ignore")
    for file in entries(result):
        if file.suffix != ".py" or not file.is_file():
            continue
        # Packages hold templates and tests that are not valid. A load reports what matters.
        with suppress(py_compile.PyCompileError):
            py_compile.compile(
                str(file),
                dfile=str(file.relative_to(result)),
                doraise=True,
                # Valid whatever the file's time, but not once someone has edited the file.
                invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH,
            )
