"""poetry.lock and pdm.lock.

Their older forms do not say which packages are for development, or for which platform. So the
project's own dependencies are what is installed, and the lock constrains every version.
"""

from collections.abc import Callable
from pathlib import Path

from packaging.markers import Marker
from packaging.utils import canonicalize_name
from packaging.version import Version

from .files import Table, read_toml, reading
from .own_project import OwnProject
from .pins import Pin, by_name, check_current
from .plan import Plan
from .pyproject import NAME, unmet
from .requirement import applicable, expand_root, file_url, git_url, in_subdirectory


def read_poetry_lock(name: str, project: Path, own: OwnProject) -> Plan:
    lock = read_toml(project / name)

    def pin(package: Table) -> Pin:
        source = package.get("source", {})
        url, subdirectory = source.get("url", ""), source.get("subdirectory")
        match source.get("type"):
            case "git":
                url = git_url(url, source["resolved_reference"], subdirectory)
            case "directory" | "file":
                url = file_url(project, url)
            case "url":
                url = in_subdirectory(url, subdirectory)
            case _:
                url = ""
        return Pin(package["name"], package["version"], url, _hashes(package, lock))

    def fits(package: Table) -> tuple[bool, ...]:
        markers = package.get("markers", "")
        marker = markers.get("main", "") if isinstance(markers, dict) else markers
        is_main = "main" in package.get("groups", ["main"])
        return is_main, _holds(marker), not unmet(package.get("python-versions"))

    return _plan(name, lock, own, pin, fits, "poetry lock")


def read_pdm_lock(name: str, project: Path, own: OwnProject) -> Plan:
    lock = read_toml(project / name)

    def pin(package: Table) -> Pin:
        url = expand_root(package.get("url", ""), project)
        if "git" in package:
            url = git_url(package["git"], package["revision"], package.get("subdirectory"))
        elif "path" in package:
            url = file_url(project, package["path"])
        return Pin(package["name"], package.get("version", ""), url, _hashes(package, lock))

    def fits(package: Table) -> tuple[bool, ...]:
        return _holds(package.get("marker", "")), not unmet(package.get("requires_python"))

    return _plan(name, lock, own, pin, fits, "pdm lock")


def _plan(
    name: str,
    lock: Table,
    own: OwnProject,
    pin: Callable[[Table], Pin],
    fits: Callable[[Table], tuple[bool, ...]],
    command: str,
) -> Plan:
    with reading(name):
        packages = lock.get("package", [])
        packages.sort(key=lambda package: (fits(package), Version(package.get("version", "0"))))
        candidates = [pin(package) for package in packages]
    versions = {name: pin.version for name, pin in by_name(candidates).items()}
    direct = applicable(own.dependencies(locked=versions))
    pins = by_name(candidates)
    # Of a package's several versions, the project's own requirement has the last word.
    for requirement in direct:
        key = canonicalize_name(requirement.name)
        same = [one for one in candidates if canonicalize_name(one.name) == key]
        pins |= by_name(one for one in same if one.satisfies(requirement))
    check_current(name, NAME, direct, pins, command)

    plan = own.pyproject.plan(name, [])
    plan.is_locked = True
    for requirement in direct:
        key = canonicalize_name(requirement.name)
        plan.requirements.append(pins[key].line(plan, sorted(requirement.extras)))
    for other in sorted(pins.keys() - {canonicalize_name(one.name) for one in direct}):
        # A constraint cannot replace the branch in a dependent's URL with the locked commit.
        (plan.overrides if pins[other].url else plan.constraints).append(pins[other].line(plan))
    return plan


def _holds(marker: str) -> bool:
    return not marker or Marker(marker).evaluate({"extra": ""})


def _hashes(package: Table, lock: Table) -> dict[str, str]:
    # Older locks keep the files apart, under `NAME` for Poetry and `NAME VERSION` for PDM.
    apart, name = lock.get("metadata", {}).get("files", {}), package["name"]
    files = package.get("files") or apart.get(name) or apart.get(f"{name} {package.get('version')}")
    return {file.get("file") or file["url"]: file["hash"] for file in files or ()}
