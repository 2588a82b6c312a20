"""Turns the dependencies in Poetry's own tables into standard requirements."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from .files import Table
from .requirement import file_url, git_url, in_subdirectory, line_for

CLAUSE = re.compile(r"(\^|~=|~|[<>=!]=|[<>=])?\s*v?([\d*][\w.*+!-]*)")


def dependencies(poetry: Table, project: Path, locked: dict[str, str]) -> Iterator[str]:
    """The main group. `locked` has each package's version, by its name in lower case."""
    for name, given in poetry.get("dependencies", {}).items():
        if name.lower() == "python":
            continue
        for variant in given if isinstance(given, list) else [given]:
            table = {"version": variant} if isinstance(variant, str) else variant
            version = _url(table, project) or _one_range(table, locked.get(name.lower()))
            yield line_for(name, version, table.get("extras", ()), _markers(name, table, poetry))


def ranges(constraint: str) -> list[SpecifierSet]:
    """The alternatives of a constraint such as `^1.2 || >=3,<4`."""
    if CLAUSE.sub("", constraint).strip(" ,|"):
        raise ValueError(f"{constraint!r} is not a version constraint")
    return [
        SpecifierSet(",".join(_specifier(*clause) for clause in CLAUSE.findall(alternative)))
        for alternative in re.split(r"\|\|?", constraint)
    ]


def _specifier(operator: str, version: str) -> str:
    if version == "*":
        return ""
    if operator not in ("^", "~"):
        if operator in ("", "=", "==", "!="):
            return f"{'!=' if operator == '!=' else '=='}{version}"
        return operator + version.removesuffix(".*")
    version = version.removesuffix(".*")
    release = Version(version).release
    last = len(release) - 1
    # `^` keeps the first number that is not zero, and `~` keeps the first two.
    kept = next((i for i, n in enumerate(release) if n), last) if operator == "^" else min(1, last)
    return f">={version},<{'.'.join(map(str, [*release[:kept], release[kept] + 1]))}"


def _one_range(table: Table, locked: str | None) -> str:
    """A standard requirement has no alternatives, so this is the locked one, or else the last."""
    alternatives = ranges(table.get("version", "*"))
    fitting = [one for one in alternatives if locked and one.contains(locked, prereleases=True)]
    return str((fitting or alternatives)[-1])


def _url(table: Table, project: Path) -> str | None:
    if "git" in table:
        revision = table.get("rev") or table.get("tag") or table.get("branch")
        return git_url(table["git"], revision, table.get("subdirectory"))
    if path := table.get("path") or table.get("file"):
        return file_url(project, path)
    return in_subdirectory(table["url"], table.get("subdirectory")) if "url" in table else None


def _markers(name: str, table: Table, poetry: Table) -> Iterator[str]:
    yield table.get("markers", "")
    if "platform" in table:
        yield f"sys_platform == '{table['platform']}'"
    if "python" in table:
        yield " or ".join(filter(None, map(_python_marker, ranges(table["python"]))))
    if table.get("optional"):
        extras = [extra for extra, names in poetry.get("extras", {}).items() if name in names]
        yield " or ".join(f"extra == '{extra}'" for extra in extras or ["none"])


def _python_marker(versions: SpecifierSet) -> str:
    return " and ".join(
        f"python_{'full_' * (one.version.count('.') > 1)}version {one.operator} '{one.version}'"
        for one in sorted(versions, key=str)
    )
