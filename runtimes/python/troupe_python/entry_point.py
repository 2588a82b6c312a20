"""Reads an entry point, and explains one that names nothing."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from troupe_runtime.archive import (
    describe_top_level,
    likeliest_first,
    visible_files,
    words_of,
    wrapping_folder,
)

PUBLIC_FUNCTION = re.compile(r"^(?:async +)?def +([^\W_]\w*)", re.MULTILINE)


def module_file(folder: Path, module: str) -> Path | None:
    base = folder.joinpath(*module.split("."))
    return next(filter(os.path.isfile, [base / "__init__.py", Path(f"{base}.py")]), None)


def find_module(folder: Path, module: str) -> Path | None:
    """The source of one of the package's modules, without importing anything."""
    return module_file(folder, module) or module_file(folder / "src", module)


class EntryPoint(NamedTuple):
    text: str  # `module.function`; either part defaults to `main`.

    @property
    def module(self) -> str:
        return self.text.rpartition(".")[0] or "main"

    @property
    def function(self) -> str:
        return self.text.rpartition(".")[2] or "main"

    def import_folder(self, root: Path) -> Path:
        inner = wrapping_folder(root)
        is_inside = inner and not module_file(root, self.module) and module_file(inner, self.module)
        return inner if inner and is_inside else root

    def explain(self, problem: str, code: Path) -> str:
        quoted = f"entry point '{self.text}'" if self.text else "default entry point 'main.main'"
        if not code.is_dir():
            sentences, form = [], "For a single file, write the function's name"
            example = self._likeliest_function(code)
        else:
            sentences, form = [describe_top_level(code)], "Write MODULE.FUNCTION, without .py"
            example = self._likeliest_entry_point(code)
        advice = f"{form}, such as '{example}'" if example else form
        return ". ".join([f"{quoted}: {problem}", *sentences, advice])

    def _likeliest_entry_point(self, root: Path) -> str | None:
        inner = wrapping_folder(root)
        # A module's name cannot spell a folder such as `app-1.0`.
        root = inner if inner and "." in inner.name else root
        sources = [file for file in visible_files(root) if file.suffix == ".py"]
        for file in likeliest_first(sources, self.text):
            parts = file.with_suffix("").parts
            if "." not in "".join(parts) and (function := self._likeliest_function(root / file)):
                return ".".join([*parts, function]).replace(".__init__.", ".")
        return None

    def _likeliest_function(self, file: Path) -> str | None:
        names: list[str] = PUBLIC_FUNCTION.findall(file.read_text("utf-8-sig", errors="replace"))
        words = words_of(self.text)
        return min(
            names, key=lambda name: (name.lower() not in words, name != "main"), default=None
        )
