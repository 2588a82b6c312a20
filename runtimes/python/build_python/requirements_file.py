"""Reads a requirements file and those that it includes, as pip does."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from troupe_builder.commands import BuildError

from .files import read_text
from .own_project import OwnProject
from .plan import Plan
from .requirement import local_path, name_in

OPTION = re.compile(r"(--[\w-]+|-\w)[=\s]*(.*)")
SHORT_OPTIONS = {"-r": "requirement", "-c": "constraint", "-i": "index-url", "-f": "find-links"}
EDITABLE = re.compile(r"(?:-e\s*|--editable[=\s]+)(.*)")


def read_requirements(name: str, project: Path, own: OwnProject) -> Plan:
    plan = Plan(name, [], is_for_pip=True, builds_project=False)
    _read(project / name, project, plan, plan.requirements, parents=())
    is_hashed = any("--hash" in line for line in plan.requirements)

    for line in [line for line in plan.requirements if local_path(line, project) == project]:
        plan.requirements.remove(line)
        plan.builds_project = own.is_required = True
        extras = re.findall(r"[\w.-]+", "".join(re.findall(r"\[(.*?)\]", line)))
        hashed = {name_in(line) for line in plan.requirements if "--hash" in line}
        plan.requirements += [one for one in own.dependencies(extras) if name_in(one) not in hashed]

    # For pip, one hash makes all of them necessary. Folders and repositories cannot have one.
    if is_hashed and not any(_is_unhashable(line, project) for line in plan.requirements):
        plan.settings["require-hashes"] = ["1"]
    return plan


def _read(
    file: Path, project: Path, plan: Plan, lines: list[str], parents: tuple[Path, ...]
) -> None:
    for number, line in _logical_lines(file):
        place = f"{os.path.relpath(file, project)}:{number}"
        if editable := EDITABLE.fullmatch(line):
            # An editable install points into the source, which is gone when the function runs.
            target = editable[1].strip("\"'")
            lines.append(target if re.match(r"[./]|.*:", target) else f"./{target}")
        elif not line.startswith("-"):
            lines.append(line)
        else:
            for option, value in _options(line, place):
                path = (file.parent / value).resolve()
                if option == "find-links" and path.exists():
                    value = str(path)
                if option not in ("requirement", "constraint"):
                    plan.settings.setdefault(option, []).append(value or "1")
                    continue
                into = plan.constraints if option == "constraint" else lines
                if "://" in value:
                    into.append(f"--{option} {value}")
                elif not path.is_file():
                    raise BuildError(f"{place}: {value} does not exist in the source")
                elif path in (*parents, file):
                    raise BuildError(f"{place}: {value} includes itself")
                else:
                    _read(path, project, plan, into, (*parents, file))


def _logical_lines(file: Path) -> Iterator[tuple[int, str]]:
    """With continuations joined, comments removed and `${VARIABLE}` expanded."""
    start, pending = 0, ""
    for number, line in enumerate([*read_text(file).splitlines(), ""], 1):
        start = start if pending else number
        if line.endswith("\\") and not line.lstrip().startswith("#"):
            pending += line[:-1]
            continue
        text, pending = re.sub(r"(^|\s)#.*", "", pending + line).strip(), ""
        text = re.sub(r"\$\{([A-Z0-9_]+)\}", lambda name: os.getenv(name[1]) or name[0], text)
        if text:
            yield start, text


def _options(line: str, place: str) -> Iterator[tuple[str, str]]:
    for part in re.split(r"\s+(?=--?[a-z])", line):
        found = OPTION.fullmatch(part)
        if not found or not (found[1].startswith("--") or found[1] in SHORT_OPTIONS):
            raise BuildError(f"{place}: {part.split()[0]} is not an option of requirements files")
        try:
            value = " ".join(shlex.split(found[2]))
        except ValueError as error:
            raise BuildError(f"{place}: {error}") from None
        yield SHORT_OPTIONS.get(found[1], found[1][2:]), value


def _is_unhashable(line: str, project: Path) -> bool:
    path = local_path(line, project)
    return path.is_dir() if path else "git+" in line
