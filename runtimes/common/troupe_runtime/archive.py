"""Looks into an unpacked zip, for an entry point that is not where its name says."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

MAX_NAMES_SHOWN = 10


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _top_level(root: Path) -> list[Path]:
    return sorted(entry for entry in root.iterdir() if _is_visible(entry.name))


def wrapping_folder(root: Path) -> Path | None:
    """The zip's only top-level folder, which Finder and Explorer add when they zip a folder."""
    entries = _top_level(root)
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else None


def describe_top_level(root: Path) -> str:
    names = [entry.name + "/" * entry.is_dir() for entry in _top_level(root)]
    if len(names) > MAX_NAMES_SHOWN:
        names[MAX_NAMES_SHOWN:] = [f"and {len(names) - MAX_NAMES_SHOWN} more"]
    return f"The zip's top level holds {', '.join(names) or 'nothing'}"


def visible_files(root: Path) -> Iterator[Path]:
    """Paths relative to `root`, without dot files and macOS's metadata."""
    for folder, folders, files in os.walk(root):
        folders[:] = filter(_is_visible, folders)
        for name in filter(_is_visible, files):
            yield Path(folder, name).relative_to(root)


def words_of(entry_point: str) -> list[str]:
    return re.findall(r"[\w-]+", entry_point.lower())


def likeliest_first(files: list[Path], entry_point: str) -> list[Path]:
    """Orders files by how likely it is that a misspelt entry point meant them."""
    words = words_of(entry_point)

    def rank(file: Path) -> tuple[int, int, bool, Path]:
        stem = file.stem.lower()
        mention = words.index(stem) if stem in words else len(words)
        return mention, len(file.parts), stem != "main", file

    return sorted(files, key=rank)
