"""uv.lock, and the sources that uv's tables give to a project without one."""

from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from .files import Table, read_toml, reading
from .installer import ask_uv
from .own_project import OwnProject
from .pins import Pin, by_name, check_current, install_exactly, out_of_date
from .pip_settings import has_mirror
from .plan import FROM_PYPROJECT, Plan
from .pyproject import NAME, is_pypi, named_indexes, unmet
from .requirement import applicable, name_in

EXPORT = "export --frozen --quiet --no-header --no-annotate --no-default-groups --no-editable"


def read_uv_lock(name: str, project: Path, own: OwnProject) -> Plan | None:
    if not own.pyproject.project and "workspace" not in own.pyproject.uv:
        return None  # `uv run` leaves an empty lock in another tool's project.
    lock = read_toml(project / name)
    plan = own.pyproject.plan(name, [])
    with reading(name):
        plan.unmet_python = plan.unmet_python or unmet(lock.get("requires-python"))
        packages = lock.get("package", [])
        _check_root(name, packages, own)
        plan.indexes[:0] = _other_indexes(packages, own)
        portable = {
            package["name"]
            for package in packages
            if any(_file_of(wheel).endswith("-none-any.whl") for wheel in package.get("wheels", ()))
        }

    exported = ask_uv([*EXPORT.split(), "--no-emit-project"], project)
    pins = []
    for line in exported.replace("\\\n", " ").splitlines():
        requirement = line.partition(" --hash")[0].strip()
        # A lock for another Python has no hashes for the compiled wheels of this one.
        keeps_hashes = name_in(line) in portable or not plan.unmet_python
        plan.requirements.append(line if keeps_hashes else requirement)
        if "==" in requirement.partition(";")[0]:
            for one in applicable([requirement]):
                pins.append(Pin(one.name, str(one.specifier).removeprefix("==")))

    # Folders and repositories are exported without a version.
    unversioned = [Pin(one["name"]) for one in packages if "registry" not in one.get("source", ())]
    overridden = set(map(name_in, plan.overrides))
    direct = [one for one in own.dependencies() if name_in(one) not in overridden]
    if plan.unmet_python:  # Such a lock rightly lacks what only this Python needs.
        direct = [one for one in direct if name_in(one) in by_name(pins)]
    check_current(name, NAME, applicable(direct), by_name(unversioned + pins), "uv lock")
    # The project's own overrides would replace the locked versions.
    plan.overrides = [line for line in plan.requirements if name_in(line) in overridden]
    return install_exactly(plan)


def use_sources(plan: Plan, project: Path, own: OwnProject) -> None:
    """Only uv can apply `tool.uv.sources`, so it gets the file itself."""
    with reading(NAME):
        sources = own.pyproject.uv.get("sources", {})
        if not sources:
            return
        plan.requirements = [FROM_PYPROJECT]
        plan.other_inputs.append(NAME)
        for given in sources.values():
            variants = given if isinstance(given, list) else [given]
            plan.other_inputs += [variant["path"] for variant in variants if "path" in variant]
        for pattern in own.pyproject.uv.get("workspace", {}).get("members", ()):
            plan.other_inputs += sorted(map(str, project.glob(pattern)))


def _check_root(name: str, packages: list[Table], own: OwnProject) -> None:
    """The lock repeats the project's requirements, which shows any that were added or removed."""
    if not own.pyproject.project:
        return
    wanted = canonicalize_name(own.pyproject.name)
    root = next((package for package in packages if package["name"] == wanted), None)
    if root is None:
        raise out_of_date(name, f"it is not for a project named {wanted}", "uv lock")
    if not own.pyproject.has_static_dependencies or "metadata" not in root:
        return
    locked = {one["name"] for one in root["metadata"].get("requires-dist", ())} - {wanted}
    with reading(NAME):
        names = [Requirement(line).name for line in own.pyproject.dependencies()]
    declared = set(map(canonicalize_name, names)) - {wanted}
    if added := ", ".join(sorted(declared - locked)):
        raise out_of_date(name, f"{NAME} requires {added}, but the lock lacks it", "uv lock")
    if removed := ", ".join(sorted(locked - declared)):
        raise out_of_date(name, f"{NAME} no longer requires {removed}", "uv lock")


def _other_indexes(packages: list[Table], own: OwnProject) -> list[str]:
    """The explicit indexes, and the one that locked the project, unless a mirror stands for it."""
    declared = own.pyproject.uv.get("index", [])
    used = {package.get("source", {}).get("registry", "").rstrip("/") for package in packages}
    explicit = [one for one in declared if one.get("explicit") and one["url"].rstrip("/") in used]
    unnamed = used - {index["url"].rstrip("/") for index in declared}
    implied = [url for url in sorted(unnamed) if "://" in url and not is_pypi(url)]
    return named_indexes(explicit) + ([] if has_mirror() else implied)


def _file_of(wheel: Table) -> str:
    return str(wheel.get("url") or wheel.get("path") or wheel.get("filename"))
