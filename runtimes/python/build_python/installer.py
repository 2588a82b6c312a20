"""Carries out a plan with uv, or takes its result from the cache."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from troupe_builder.cache import cached
from troupe_builder.commands import BIN, BuildError, output_of, run

from .bytecode import compile_packages
from .files import digest
from .installed import make_movable
from .pip_settings import combined, for_pip, for_uv, has_mirror
from .plan import FROM_PYPROJECT, PYTHON_VERSION, Plan
from .python_version import any_python_for
from .requirement import ARCHIVES, local_path

DEFAULTS = {
    "UV_NO_CACHE": "1",
    "UV_NO_PROGRESS": "1",
    "UV_NO_WRAP": "1",
    "UV_LINK_MODE": "copy",
    "UV_SYSTEM_CERTS": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_NO_INPUT": "1",
    # pip would report conflicts with the machine's packages, which no function sees.
    "PIP_NO_WARN_CONFLICTS": "0",
    "PIP_PROGRESS_BAR": "off",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
    # For packages that are built from source. 1980 is the first year that a wheel can hold.
    "PYTHONHASHSEED": "0",
    "SOURCE_DATE_EPOCH": "315532800",
}
# uv's own settings in pyproject.toml may demand another version of uv, or of Python.
UV_OPTIONS = ["--no-config", "--python", sys.executable]
FILE_OPTIONS = ("find-links", "constraint", "build-constraint", "requirement")


def install_dependencies(plan: Plan, project: Path) -> Path:
    """A folder that holds them, compiled and ready to be moved."""
    if plan.unmet_python:
        print(
            f"warning: the project asks for Python {plan.unmet_python}, but the runtime has"
            f" {PYTHON_VERSION}, so the dependencies are installed for that. Most code runs"
            " unchanged; code that uses what only another Python has fails when it is loaded"
        )
    try:
        return cached("packages", _inputs(plan, project), lambda to: install(plan, project, to))
    except BuildError as error:
        if not plan.unmet_python:
            raise
        raise BuildError(
            f"{error}. If a package above needs another Python, make the project ask for"
            f" {PYTHON_VERSION.rpartition('.')[0]} instead of {plan.unmet_python}, allow a version"
            f" of the package that runs there{', and lock again' if plan.is_locked else ''}",
            error.status,
        ) from None


def install(
    plan: Plan,
    project: Path,
    target: Path,
    defaults: Mapping[str, str] | None = None,
    tidy: Callable[[Path], None] = lambda _: None,
) -> None:
    defaults = DEFAULTS | dict(defaults or {})
    with tempfile.TemporaryDirectory() as folder, any_python_for(_local_paths(plan, project)):
        options = ["--target", str(target), *_write_lists(plan, Path(folder))]
        try:
            _run_uv(plan, project, options, defaults)
        except BuildError as error:
            # A requirements file means what pip makes of it. pip has more options than uv, and
            # tolerates more faults in packages, indexes and certificates.
            # But pip would look on PyPI for what only uv has been told to find elsewhere.
            has_own_index = any(name.startswith("UV_") and "INDEX" in name for name in os.environ)
            if not plan.is_for_pip or has_own_index or error.status > 128:
                raise
            print(f"{error}, so pip takes over")
            shutil.rmtree(target)
            command = [str(BIN / "pip3"), "install", "--no-compile", *options]
            run("pip", command, project, defaults, overrides=for_pip(combined(plan.settings)))
    tidy(target)
    make_movable(target)
    compile_packages(target)


def _run_uv(plan: Plan, project: Path, options: list[str], defaults: dict[str, str]) -> None:
    uv = for_uv(combined(plan.settings), project)
    if uv.unknown:
        problem = f"uv has nothing like pip's --{', --'.join(uv.unknown)}"
        if plan.is_for_pip:
            raise BuildError(problem)
        print(f"warning: {problem}, and ignores it")
    command = [str(BIN / "uv"), "pip", "install", "--no-editable", *UV_OPTIONS]
    command += [*options, *uv.options]
    overrides = uv.variables | _project_indexes(plan)
    run("uv", command, project, defaults | _index_defaults(plan), overrides=overrides)


def ask_uv(arguments: list[str], project: Path) -> str:
    return output_of("uv", [BIN / "uv", *arguments, *UV_OPTIONS], project, DEFAULTS)


def installer_inputs(project: Path) -> list[bytes]:
    """What decides the result of any installation. A new builder has a new fingerprint."""
    stamp = BIN.parent / ".fingerprint"
    variables = sorted(item for item in os.environ.items() if item[0].startswith(("PIP_", "UV_")))
    texts = [sys.version, os.uname().machine, repr(variables), repr(sorted(combined({}).items()))]
    return [digest(stamp), *(_without_folder(text, project) for text in texts)]


def _inputs(plan: Plan, project: Path) -> Iterator[bytes]:
    yield from installer_inputs(project)
    yield _without_folder(repr(plan), project)
    for path in _local_paths(plan, project):
        if path == project:  # As with `--find-links .`, where only archives count.
            yield from (digest(one) for one in sorted(path.glob("*")) if one.suffix in ARCHIVES)
        else:
            yield digest(path)


def _local_paths(plan: Plan, project: Path) -> list[Path]:
    """The files and folders of the source that the installer reads."""
    settings = combined(plan.settings)
    named = [*plan.other_inputs, *(one for key in FILE_OPTIONS for one in settings.get(key, ()))]
    paths = [local_path(line, project) for line in plan.requirements + plan.overrides]
    paths += [local_path(name, project) or project / name for name in named]
    return [path for path in paths if path and path.is_relative_to(project)]


def _without_folder(text: str, project: Path) -> bytes:
    """The source lies in another folder in each build."""
    return os.fsencode(text.replace(project.as_uri(), "").replace(str(project), ""))


def _write_lists(plan: Plan, folder: Path) -> Iterator[str]:
    lists = {"requirement": plan.requirements, "constraint": plan.constraints}
    for option, lines in (lists | {"override": plan.overrides}).items():
        if lines == [FROM_PYPROJECT]:
            yield from FROM_PYPROJECT.split()
        elif lines:
            file = folder / f"{option}s.txt"
            file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
            yield from (f"--{option}", str(file))


def _project_indexes(plan: Plan) -> dict[str, str]:
    indexes = [*os.environ.get("UV_INDEX", "").split(), *plan.indexes]
    variables = {}
    if plan.replaces_pypi and not has_mirror():
        variables["UV_DEFAULT_INDEX"] = indexes.pop()
    return variables | ({"UV_INDEX": " ".join(indexes)} if indexes else {})


def _index_defaults(plan: Plan) -> dict[str, str]:
    variables = {}
    # uv takes a package from the first index that has it, whereas pip compares all, and a lock's
    # version may be on any.
    if plan.is_for_pip or plan.is_locked:
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"):
        variables["SSL_CERT_FILE"] = bundle  # pip trusts these.
    return variables
