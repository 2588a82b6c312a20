"""What pyproject.toml declares, in the standard tables or in a tool's own."""

from pathlib import Path

from . import poetry
from .files import Table, read_toml, reading
from .plan import PYTHON_VERSION, Plan
from .requirement import expand_root, line_for

NAME = "pyproject.toml"


class Pyproject:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        tables = read_toml(folder / NAME)
        with reading(NAME):
            tools = tables.get("tool", {})
            self.project: Table = {**tables.get("project", {})}
            self.build_system: Table = {**tables.get("build-system", {})}
            self.poetry: Table = {**tools.get("poetry", {})}
            self.pdm: Table = {**tools.get("pdm", {})}
            self.uv: Table = tools.get("uv", {}) | read_toml(folder / "uv.toml")
            self.name: str = self.project.get("name") or self.poetry.get("name", "")

    @property
    def has_static_dependencies(self) -> bool:
        if "dependencies" in self.poetry:
            return True
        return bool(self.project) and "dependencies" not in self.project.get("dynamic", ())

    def dependencies(self, locked: dict[str, str] | None = None) -> list[str]:
        """As a wheel would list them: optional ones have a marker that names their extra."""
        with reading(NAME):
            if "dependencies" not in self.project and self.poetry:
                return list(poetry.dependencies(self.poetry, self._folder, locked or {}))
            lines = self.project.get("dependencies", [])
            if not isinstance(lines, list):
                raise ValueError('project.dependencies must be a list, such as ["flask>=3"]')
            optional = [
                line_for(
                    line.partition(";")[0], "", (), [line.partition(";")[2], f"extra=={key!r}"]
                )
                for key, group in self.project.get("optional-dependencies", {}).items()
                for line in group
            ]
            return [expand_root(line, self._folder) for line in lines + optional]

    def plan(self, file: str, requirements: list[str]) -> Plan:
        """A plan with the indexes, constraints and overrides that the tools' tables give."""
        with reading(NAME):
            plan = Plan(file, requirements)
            self._add_indexes(plan)
            plan.constraints += self.uv.get("constraint-dependencies", [])
            plan.overrides += self.uv.get("override-dependencies", [])
            for name, version in self.pdm.get("resolution", {}).get("overrides", {}).items():
                plan.overrides.append(line_for(name, "==" * version[:1].isdigit() + version))
            for option in ("index-url", "extra-index-url", "find-links"):
                if value := self.uv.get(option):
                    plan.settings[option] = [value] if isinstance(value, str) else [*value]
            if self.uv.get("prerelease") == "allow":
                plan.settings["pre"] = ["1"]
            wanted = self.project.get("requires-python")
            plan.unmet_python = unmet(wanted or self.poetry.get("dependencies", {}).get("python"))
            return plan

    def _add_indexes(self, plan: Plan) -> None:
        # uv finds an explicit index through the package that names it.
        general = [index for index in self.uv.get("index", []) if not index.get("explicit")]
        for_poetry, for_pdm = self.poetry.get("source", []), self.pdm.get("source", [])
        defaults = [index for index in general if index.get("default")]
        defaults += [index for index in for_pdm if index["name"] == "pypi"]
        if len(named_indexes(for_poetry)) == len(for_poetry):  # PyPI is not among them.
            primary = ("primary", "default")
            defaults += [one for one in for_poetry if one.get("priority", "primary") in primary][
                -1:
            ]
        others = [index for index in [*general, *for_poetry, *for_pdm] if index not in defaults]
        plan.indexes = named_indexes(others + defaults)
        plan.replaces_pypi = bool(named_indexes(defaults))


def named_indexes(tables: list[Table]) -> list[str]:
    """PyPI is left out, so that a mirror of it applies."""
    return [
        f"{table['name']}={table['url']}" if "name" in table else table["url"]
        for table in tables
        if not is_pypi(table.get("url", "https://pypi.org/simple"))
    ]


def is_pypi(url: str) -> bool:
    host = url.partition("://")[2].partition("/")[0]
    return host in ("pypi.org", "pypi.python.org", "files.pythonhosted.org")


def unmet(python: str | None) -> str:
    """The constraint on Python's version, if the runtime does not meet it."""
    if not python:
        return ""
    any_patch = f"=={PYTHON_VERSION.rpartition('.')[0]}"
    is_met = any(PYTHON_VERSION in one or one == any_patch for one in poetry.ranges(python))
    return "" if is_met else python
