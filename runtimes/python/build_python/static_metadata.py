"""Writes the .dist-info folder and the commands that pyproject.toml describes."""

import re
from pathlib import Path

from packaging.version import Version

from .files import reading
from .installed import SHEBANG
from .pyproject import NAME, Pyproject

REFERENCE = re.compile(r"\s*([\w.]+)\s*:\s*(\w+)([\w.]*)\s*(\[.*\])?\s*")


def write_metadata(pyproject: Pyproject, folder: Path) -> None:
    if not pyproject.name:
        return
    with reading(NAME):
        declared = pyproject.poetry | pyproject.project
        if not re.fullmatch(r"[\w .-]+", pyproject.name):
            raise ValueError(f"the name {pyproject.name!r} may hold only letters, digits and .-_")
        version = Version(declared.get("version", "0.0.0"))
        fields = {"Metadata-Version": "2.1", "Name": pyproject.name, "Version": version}
        fields["Summary"] = " ".join(declared.get("description", "").split())
        groups = _entry_points(pyproject)
        about = f"{re.sub(r'[-_. ]+', '_', pyproject.name).lower()}-{version}.dist-info"
        files = {
            f"{about}/METADATA": "".join(f"{key}: {value}\n" for key, value in fields.items()),
            f"{about}/entry_points.txt": "".join(
                f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in points.items())
                for group, points in groups.items()
            ),
        }
        for name, reference in (groups["console_scripts"] | groups["gui_scripts"]).items():
            files[f"bin/{name}"] = _script(name, reference)
    files[f"{about}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{about}/RECORD"])
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
        (folder / name).chmod(0o755 if name.startswith("bin/") else 0o644)


def _entry_points(pyproject: Pyproject) -> dict[str, dict[str, str]]:
    project, poetry = pyproject.project, pyproject.poetry
    scripts = {
        name: given if isinstance(given, str) else given.get("callable") or given["reference"]
        for name, given in poetry.get("scripts", {}).items()
        if isinstance(given, str) or given.get("type") != "file"
    }
    return {
        **poetry.get("plugins", {}),
        **project.get("entry-points", {}),
        "console_scripts": scripts | project.get("scripts", {}),
        "gui_scripts": project.get("gui-scripts", {}),
    }


def _script(name: str, reference: str) -> str:
    found = REFERENCE.fullmatch(reference)
    if not found or not re.fullmatch(r"\w[\w.+-]*", name):
        raise ValueError(f'write the script {name} as NAME = "module:function"')
    module, imported, rest = found.group(1, 2, 3)
    return (
        f"{SHEBANG.decode()}import sys\n\nfrom {module} import {imported}\n\n"
        f'if __name__ == "__main__":\n    sys.exit({imported}{rest}())\n'
    )
