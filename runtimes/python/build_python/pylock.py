"""pylock.toml, the standard lock file.

uv reads it too, but would pass over a mirror, and refuses a lock for another Python.
"""

from pathlib import Path
from urllib.parse import unquote

from packaging.markers import Marker
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

from .files import Table, read_toml, reading
from .own_project import OwnProject
from .pins import Pin, by_name, check_current, install_exactly
from .plan import Plan
from .pyproject import NAME, is_pypi, unmet
from .requirement import applicable, file_url, git_url, in_subdirectory


def read_pylock(name: str, project: Path, own: OwnProject) -> Plan:
    lock = read_toml(project / name)
    plan = Plan(name, [])
    with reading(name):
        if not lock["lock-version"].startswith("1."):
            raise ValueError(f"lock-version is {lock['lock-version']}, but only 1.x is known")
        plan.unmet_python = unmet(lock.get("requires-python"))
        groups = frozenset(lock.get("default-groups", ())) - {"dev"}
        selection = {"extras": frozenset[str](), "dependency_groups": groups}
        packages = [
            package
            for package in lock.get("packages", [])
            if "marker" not in package or Marker(package["marker"]).evaluate(selection, "lock_file")
        ]
        pins = [_pin(package, project) for package in packages]
        indexes = {package["index"] for package in packages if "index" in package}
    plan.indexes = sorted(index for index in indexes if not is_pypi(index))
    plan.requirements = [pin.line(plan) for pin in pins if pin.url != project.as_uri()]
    if own.pyproject.has_static_dependencies and not plan.unmet_python:
        direct = applicable(own.dependencies())
        check_current(name, NAME, direct, by_name(pins), "uv export -o pylock.toml` or `pip lock .")
    return install_exactly(plan)


def _pin(package: Table, project: Path) -> Pin:
    pin = Pin(package["name"], package.get("version", ""))
    if vcs := package.get("vcs"):
        pin.url = git_url(_location(vcs, project), vcs["commit-id"], vcs.get("subdirectory"))
        return pin
    if direct := package.get("directory") or package.get("archive"):
        pin.url = in_subdirectory(_location(direct, project), direct.get("subdirectory"))
        files = [direct]
    else:
        files = [*package.get("wheels", ()), *filter(None, [package.get("sdist")])]
        usable = None if "index" in package else _best_file(files, project)
        if usable and not is_pypi(_location(usable, project)):
            pin.url, files = _location(usable, project), [usable]
    for file in files:
        for algorithm in sorted(file.get("hashes", ()), key=lambda name: name != "sha256")[:1]:
            pin.hashes[_location(file, project)] = f"{algorithm}:{file['hashes'][algorithm]}"
    return pin


def _location(file: Table, project: Path) -> str:
    return file_url(project, file["path"]) if "path" in file else str(file["url"])


def _best_file(files: list[Table], project: Path) -> Table | None:
    """The wheel that suits this machine best, or else the source archive."""
    named = {unquote(_location(file, project)).rpartition("/")[2]: file for file in files}
    wheels = {
        tag: file
        for name, file in named.items()
        if name.endswith(".whl")
        for tag in parse_wheel_filename(name)[3]
    }
    suitable = [wheels[tag] for tag in sys_tags() if tag in wheels]
    archives = [file for name, file in named.items() if not name.endswith(".whl")]
    return next(iter(suitable + archives), None)
