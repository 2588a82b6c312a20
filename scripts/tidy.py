"""Runs clang-tidy in parallel, skipping the files that have already passed as they are.

A pass is remembered under a digest of all that decides it: the tool's version, its configuration,
the flags, and the contents of the file and of the project's headers that it includes. The clone's
location is left out, so clones share their results.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATABASE = ROOT / "build" / "lint" / "compile_commands.json"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "troupe" / "clang-tidy"

CLANG_TIDY = "clang-tidy-22"
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
INCLUDE_FOLDER_FLAGS = ("-I", "-iquote", "-isystem")


@dataclass(frozen=True)
class Unit:
    """A source file and how it is compiled."""

    source: Path
    directory: Path
    flags: tuple[str, ...]

    def command(self) -> list[str]:
        options = ["--quiet", "--warnings-as-errors=*"]
        # GCC 12's own stable_sort uses something deprecated. The compiler still reports our uses.
        tolerance = [
            "-Wno-deprecated-declarations",
            "-Wno-unknown-warning-option",
            "-Wno-ignored-optimization-argument",
        ]
        return [CLANG_TIDY, *options, str(self.source), "--", *self.flags, *tolerance]

    @functools.cached_property
    def files(self) -> set[Path]:
        """The source and the project's headers that it can reach, whatever any #if decides."""
        folders = [self.directory / name for name in flag_values(self.flags, INCLUDE_FOLDER_FLAGS)]
        found: set[Path] = set()
        pending = [self.source]
        while pending:
            file = pending.pop()
            if file not in found:
                found.add(file)
                for name in included_names(file):
                    pending += project_files(name, (file.parent, *folders))
        return found

    @functools.cached_property
    def receipt(self) -> Path:
        """The file whose existence says that exactly this unit has passed."""
        configs = {folder / ".clang-tidy" for file in self.files for folder in file.parents}
        inputs = self.files | {config for config in configs if is_project_file(config)}
        contents = [(str(file), content_digest(file)) for file in sorted(inputs)]
        identity = repr((tool_version(), self.command(), contents)).replace(str(ROOT), "")
        return CACHE / hashlib.sha256(identity.encode()).hexdigest()


def is_project_file(path: Path) -> bool:
    return path.is_relative_to(ROOT) and path.is_file()


@functools.cache
def project_files(name: str, folders: tuple[Path, ...]) -> list[Path]:
    candidates = ((folder / name).resolve() for folder in folders)
    return [path for path in candidates if is_project_file(path)]


@functools.cache
def included_names(file: Path) -> list[str]:
    return [name.decode() for name in INCLUDE.findall(file.read_bytes())]


@functools.cache
def content_digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    # The lines after the first describe this machine's CPU.
    return subprocess.check_output([CLANG_TIDY, "--version"], text=True).splitlines()[0]


def flag_values(flags: tuple[str, ...], names: tuple[str, ...]) -> Iterator[str]:
    """Yields the values of the named flags, in both the `-Ifolder` and `-I folder` forms."""
    remaining = iter(flags)
    for flag in remaining:
        for name in names:
            if flag.startswith(name):
                yield flag.removeprefix(name) or next(remaining)


def analysis_flags(command: str) -> Iterator[str]:
    """Drops the compiler, its input and output, and GCC's precompiled header, unreadable here."""
    remaining = iter(shlex.split(command)[1:])
    for flag in remaining:
        if flag in ("-o", "-c"):
            next(remaining)
        elif flag == "-include":
            header = next(remaining)
            if "cmake_pch" not in header:
                yield from (flag, header)
        elif flag not in ("-Winvalid-pch", "-fpch-preprocess"):
            yield flag


def project_units() -> list[Unit]:
    units = {}
    for entry in json.loads(DATABASE.read_text()):
        directory = Path(entry["directory"])
        source = (directory / entry["file"]).resolve()
        if is_project_file(source) and not source.is_relative_to(DATABASE.parent):
            units[source] = Unit(source, directory, tuple(analysis_flags(entry["command"])))
    return list(units.values())


def check(unit: Unit) -> tuple[bool, str]:
    """Returns whether the unit passed, and what to tell the user."""
    started = time.monotonic()
    result = subprocess.run(unit.command(), cwd=unit.directory, capture_output=True, text=True)
    heading = f"{unit.source.relative_to(ROOT)} ({time.monotonic() - started:.0f} s)"
    if result.returncode != 0:
        return False, f"FAILED {heading}\n{result.stdout}{result.stderr}"
    # A file edited since its digest was taken may have passed only in its new form.
    if all(content_digest(file) == content_digest.__wrapped__(file) for file in unit.files):
        unit.receipt.touch()
    return True, f"ok {heading}"


def check_all(units: list[Unit]) -> bool:
    stale = [unit for unit in units if not unit.receipt.exists()]
    print(f"clang-tidy: {len(stale)} to check, {len(units) - len(stale)} unchanged", flush=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    all_passed = True
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for done, future in enumerate(as_completed(pool.submit(check, unit) for unit in stale), 1):
            passed, report = future.result()
            all_passed &= passed
            print(f"[{done}/{len(stale)}] {report}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return all_passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", nargs="*", type=Path, help="sources, or headers to check through their includers"
    )
    wanted = {file.resolve() for file in parser.parse_args().files}

    units = [unit for unit in project_units() if not wanted or unit.files & wanted]
    unreachable = wanted.difference(*(unit.files for unit in units))
    for file in sorted(unreachable):
        print(f"{file}: no CMake target compiles or includes it, so it cannot be checked")
    return 0 if check_all(units) and not unreachable else 1


if __name__ == "__main__":
    sys.exit(main())
