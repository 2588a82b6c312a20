"""Pipenv's Pipfile and Pipfile.lock."""

import json
import os
from pathlib import Path

from packaging.markers import default_environment

from .files import Table, read_text, read_toml, reading
from .own_project import OwnProject
from .pins import Pin, by_name, check_current, install_exactly
from .plan import Plan
from .pyproject import named_indexes, unmet
from .requirement import applicable, file_url, git_url, line_for, local_path, with_hashes

NAME = "Pipfile"


def read_pipfile(name: str, project: Path, own: OwnProject) -> Plan:
    pipfile = read_toml(project / name)
    with reading(name):
        plan = _plan(name, pipfile.get("source", []), pipfile.get("requires", {}))
        if pipfile.get("pipenv", {}).get("allow_prereleases"):
            plan.settings["pre"] = ["1"]
    for line in pipfile_dependencies(project):
        if local_path(line, project) == project:
            plan.builds_project = own.is_required = True
            plan.requirements += own.dependencies(applicable([line])[0].extras)
        else:
            plan.requirements.append(line)
    return plan


def read_pipfile_lock(name: str, project: Path, own: OwnProject) -> Plan:
    with reading(name):
        lock = json.loads(read_text(project / name))
        plan = _plan(name, lock["_meta"].get("sources", []), lock["_meta"].get("requires", {}))
        pins = []
        for package, table in lock["default"].items():
            pins.append(Pin(package, table.get("version", "").lstrip("=")))
            line = _line(package, table, project)
            if local_path(line, project) == project:
                plan.builds_project = own.is_required = True
            else:
                # Pipenv records the hashes of a version's files for every Python.
                plan.requirements.append(with_hashes(line, table.get("hashes", ())))
    with reading(NAME):
        direct = [one for one in applicable(pipfile_dependencies(project)) if not one.url]
    check_current(name, NAME, direct, by_name(pins), "pipenv lock")
    return install_exactly(plan)


def pipfile_dependencies(project: Path) -> list[str]:
    with reading(NAME):
        return [
            _line(name, {"version": given} if isinstance(given, str) else given, project)
            for name, given in read_toml(project / NAME).get("packages", {}).items()
        ]


def _plan(name: str, sources: list[Table], requires: Table) -> Plan:
    indexes = list(map(os.path.expandvars, named_indexes(sources)))
    plan = Plan(name, [], indexes=indexes, builds_project=False)
    plan.replaces_pypi = 0 < len(indexes) == len(sources)
    plan.unmet_python = unmet(requires.get("python_full_version") or requires.get("python_version"))
    return plan


def _line(name: str, table: Table, project: Path) -> str:
    if "git" in table:
        version = git_url(table["git"], table.get("ref"), table.get("subdirectory"))
    elif place := table.get("path") or table.get("file"):
        version = place if "://" in place else file_url(project, place)
    else:
        version = table.get("version", "*").strip().removeprefix("*")
        version = "==" * version[:1].isdigit() + version
    markers = [f"{key} {table[key]}" for key in default_environment() if key in table]
    return line_for(name, version, table.get("extras", ()), [table.get("markers", ""), *markers])
