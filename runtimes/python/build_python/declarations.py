"""Chooses the file that declares a project's dependencies, and lets no other go unnoticed."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from troupe_builder.commands import BuildError
from troupe_runtime.archive import wrapping_folder

from . import pipfile, pyproject
from .constraint_locks import read_pdm_lock, read_poetry_lock
from .files import read_text
from .own_project import OwnProject
from .plan import Plan
from .pylock import read_pylock
from .requirement import applicable, name_in
from .requirements_file import read_requirements
from .uv_lock import read_uv_lock, use_sources

PRODUCTION = ("production", "prod", "main", "base", "common", "requirements")
NEED_PYPROJECT = ("uv.lock", "poetry.lock", "pdm.lock")
CONDA_FILES = ("environment.y*ml", "conda.y*ml", "conda-lock.y*ml", "pixi.toml")
REQUIREMENTS_FILE = re.compile(r"requirements?([-_./].*)?\.(txt|in|pip)", re.IGNORECASE)
FOR_DEVELOPMENT = re.compile(r"dev|test|doc|lint|local|\bci\b", re.IGNORECASE)


def _read_project(name: str, project: Path, own: OwnProject) -> Plan | None:
    if name == pyproject.NAME and not (own.pyproject.project or own.pyproject.poetry):
        return None
    plan = own.pyproject.plan(name, own.dependencies())
    if not plan.requirements:
        return None
    use_sources(plan, project, own)
    return plan


# The first file that declares anything is the one that counts.
READERS: dict[str, Callable[[str, Path, OwnProject], Plan | None]] = {
    "requirements.txt": read_requirements,
    "uv.lock": read_uv_lock,
    "poetry.lock": read_poetry_lock,
    "pdm.lock": read_pdm_lock,
    "pylock.toml": read_pylock,
    "Pipfile.lock": pipfile.read_pipfile_lock,
    **{f"requirements/{stem}.txt": read_requirements for stem in PRODUCTION},
    **{f"requirements-{stem}.txt": read_requirements for stem in PRODUCTION[:2]},
    pyproject.NAME: _read_project,
    pipfile.NAME: pipfile.read_pipfile,
    "setup.py": _read_project,
    "setup.cfg": _read_project,
    "requirements.in": read_requirements,
}


def find_project(root: Path) -> Path:
    """The project's folder, relative to `root`: the top, or the one folder that was zipped."""
    inner = wrapping_folder(root)
    if inner and not _present(root) and (_present(inner) or any(_unreadable(inner))):
        return inner.relative_to(root)
    return Path()


def choose_plan(project: Path, own: OwnProject) -> Plan | None:
    for name in _present(project):
        if name in NEED_PYPROJECT and not (project / pyproject.NAME).is_file():
            continue
        plan = READERS[name](name, project, own)
        if plan and (plan.requirements or plan.builds_project):
            return plan
    for problem in _unreadable(project):
        raise BuildError(problem)
    return None


def check_passed_over(plan: Plan, project: Path, target: Path) -> None:
    """Another manifest is redundant only if all that it requires has been installed."""
    installed = {name_in(about.name.partition("-")[0]) for about in target.glob("*.dist-info")}
    manifests: dict[str, Callable[[], list[str]]] = {
        pyproject.NAME: lambda: pyproject.Pyproject(project).dependencies(),
        pipfile.NAME: lambda: pipfile.pipfile_dependencies(project),
    }
    for name, read in manifests.items():
        missing = []
        # A file that the build does not use need not be valid.
        with suppress(BuildError, ValueError):
            required = [one.name for one in applicable(read()) if not one.url]
            missing = [one for one in required if name_in(one) not in installed]
        if not missing or name == plan.file:
            continue
        problem = (
            f"{name} requires {', '.join(missing)}, but the build follows {plan.file}, which does"
            " not. Declare the dependencies in one file, and remove the other or leave it out"
            " with .troupeignore"
        )
        # A requirements.txt is often written for deployment, and may leave out what it likes.
        if plan.file != "requirements.txt":
            raise BuildError(problem)
        print(f"warning: {problem}")


def _present(folder: Path) -> list[str]:
    return [name for name in READERS if (folder / name).is_file()]


def _unreadable(project: Path) -> Iterator[str]:
    """What is wrong with each file that seems to declare dependencies, but cannot be followed."""
    way_out = "If the function does not need it, leave it out with .troupeignore"
    for name in NEED_PYPROJECT:
        if (project / name).is_file() and not (project / pyproject.NAME).is_file():
            yield f"{name} cannot be installed without its {pyproject.NAME}. Add that. {way_out}"
    for file in sorted(file for pattern in CONDA_FILES for file in project.glob(pattern)):
        if file.is_file() and re.search(r"^\s*\[?(pypi-)?dependencies[:\]]", read_text(file), re.M):
            yield (
                f"{file.name} lists conda packages, which a build cannot install. List their names"
                f" on PyPI in requirements.txt or {pyproject.NAME}. {way_out}"
            )
    for file in sorted([*project.iterdir(), *project.glob("requirements/*")]):
        name = str(file.relative_to(project))
        is_like = REQUIREMENTS_FILE.fullmatch(name) or re.fullmatch(r"pylock\..+\.toml", name)
        if is_like and name not in READERS and not FOR_DEVELOPMENT.search(name):
            usual = "pylock.toml" if name.endswith(".toml") else "requirements.txt"
            yield f"{name} is not a name that a build follows. Rename it to {usual}. {way_out}"
