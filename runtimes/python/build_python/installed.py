"""Removes what ties installed packages to the folder, the time and the machine of their build."""

import csv
import re
from pathlib import Path

SHEBANG = b"#!/usr/bin/env python3\n"
# Installers wrap an interpreter's path in a shell command if it is long or has a space.
INTERPRETER = re.compile(rb"\A#!(/bin/sh\n'''exec' .*\n' '''|.*/python[\d.]*)\r?\n")


def make_movable(target: Path) -> None:
    (target / ".lock").unlink(missing_ok=True)
    for command in filter(Path.is_file, target.glob("bin/*")):
        content, count = INTERPRETER.subn(SHEBANG, command.read_bytes())
        if count:
            command.write_bytes(content)
    for about in target.glob("*.dist-info"):
        for name in ("uv_cache.json", "uv_build.json"):
            (about / name).unlink(missing_ok=True)
        origin = about / "direct_url.json"
        if origin.is_file() and b'"file://' in origin.read_bytes():
            origin.unlink()
        _update_record(about / "RECORD", target)


def _update_record(record: Path, target: Path) -> None:
    with record.open(newline="", encoding="utf-8") as stream:
        rows = [row for row in csv.reader(stream) if row]
    with record.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        for path, *rest in rows:
            path = path.removeprefix("../../")  # pip installs elsewhere first.
            if (target / path).exists():
                writer.writerow([path, "", ""] if path.startswith("bin/") else [path, *rest])
