"""Reads and writes single lines of a requirements file."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ARCHIVES = (".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz")
NAME_BEFORE_URL = re.compile(r"^[\w.-]+\s*(\[[^\]]*\])?\s*@\s*")


def line_for(
    name: str, version_or_url: str, extras: Iterable[str] = (), markers: Iterable[str] = ()
) -> str:
    listed = ",".join(extras)
    separator = " @ " if "://" in version_or_url else ""
    line = f"{name}{f'[{listed}]' if listed else ''}{separator}{version_or_url}"
    marker = " and ".join(f"({marker})" for marker in markers if marker)
    return f"{line} ; {marker}" if marker else line


def with_hashes(line: str, hashes: Iterable[str]) -> str:
    return " ".join([line, *(f"--hash={value}" for value in hashes)])


def file_url(project: Path, path: str) -> str:
    return (project / path).resolve().as_uri()


def git_url(repository: str, revision: str | None, subdirectory: str | None) -> str:
    url = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", repository.removeprefix("git+"))
    return in_subdirectory(f"git+{url}@{revision}" if revision else f"git+{url}", subdirectory)


def in_subdirectory(url: str, subdirectory: str | None) -> str:
    return f"{url}#subdirectory={subdirectory}" if subdirectory else url


def expand_root(line: str, project: Path) -> str:
    """Replaces PDM's and Hatch's names for the project's folder."""
    return re.sub(r"file:///?\$\{PROJECT_ROOT\}|\{root:uri\}", project.as_uri(), line)


def local_path(line: str, project: Path) -> Path | None:
    """The file or folder that a line installs, if it names one."""
    place = NAME_BEFORE_URL.sub("", expand_root(line, project))
    place = re.split(r"\s*;|\s+--|#|\[[\w\s,.-]*\]", place)[0].strip()
    if place.startswith("file:"):
        return (project / unquote(re.sub(r"^file:(//(localhost)?)?", "", place))).resolve()
    is_archive = place.endswith(ARCHIVES) and os.path.isfile(project / place)
    is_path = place.startswith(".") or "/" in place or is_archive
    return (project / place).resolve() if is_path and "://" not in place else None


def name_in(line: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", line.strip())[0])


def applicable(lines: Iterable[str], extras: Iterable[str] = ()) -> list[Requirement]:
    """The requirements that hold on this machine, without their markers."""
    environments = [{"extra": extra} for extra in ["", *extras]]
    found = []
    for requirement in map(Requirement, lines):
        if requirement.marker is None or any(map(requirement.marker.evaluate, environments)):
            requirement.marker = None
            found.append(requirement)
    return found
