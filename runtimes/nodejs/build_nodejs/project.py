"""A folder with a package.json."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from troupe_builder.commands import BuildError
from troupe_runtime.file_format import explain_format

MANIFEST = "package.json"


@dataclass(frozen=True)
class Project:
    folder: Path
    manifest: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> Self:
        if explanation := explain_format(folder / MANIFEST):
            raise BuildError(f"{MANIFEST}: {explanation}")
        try:
            manifest = json.loads((folder / MANIFEST).read_text("utf-8-sig", "surrogateescape"))
        except json.JSONDecodeError as error:
            raise BuildError(f"{MANIFEST}:{error.lineno}: {error.msg}") from None
        if not isinstance(manifest, dict):
            raise BuildError(f"{MANIFEST}:1: expected an object")
        return cls(folder, manifest)

    def section(self, name: str) -> dict[str, str]:
        """A field such as `scripts`, without the entries that npm would ignore."""
        section = self.manifest.get(name)
        items = section.items() if isinstance(section, dict) else ()
        return {key: value for key, value in items if isinstance(value, str)}

    @property
    def scripts(self) -> dict[str, str]:
        return self.section("scripts")


def own_entries(root: Path) -> Iterator[Path]:
    """Everything below `root` in a fixed order, with each node_modules but not its content."""
    for folder, folders, files in os.walk(root):
        yield from (Path(folder, name) for name in sorted(folders + files))
        folders[:] = sorted(set(folders) - {"node_modules"})
