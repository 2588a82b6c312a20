"""Walks and copies a build's source, and checks the links in its result."""

import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from troupe_builder.commands import BuildError
from troupe_runtime.archive import wrapping_folder


def project_folder(root: Path, manifest: str) -> Path | None:
    """Where `manifest` is, relative to `root`: at the top, or in the one folder that was zipped."""
    for folder in filter(None, [root, wrapping_folder(root)]):
        if (folder / manifest).is_file():
            return folder.relative_to(root)
    return None


def entries(root: Path) -> Iterator[Path]:
    """Everything below `root`, in the same order on every file system."""
    for folder, folders, files in os.walk(root):
        folders.sort()
        yield from (Path(folder, name) for name in sorted(folders + files))


def copy_source(source: Path, result: Path) -> None:
    if not source.is_dir():
        _copy_file(source, result)
        return
    result.mkdir(exist_ok=True)
    for entry in entries(source):
        copy = result / entry.relative_to(source)
        if entry.is_symlink():
            copy.symlink_to(entry.readlink())
        elif entry.is_dir():
            copy.mkdir(exist_ok=True)
        else:
            _copy_file(entry, copy)


def _copy_file(file: Path, copy: Path) -> None:
    shutil.copyfile(file, copy)
    copy.chmod(0o755 if file.stat().st_mode & stat.S_IXUSR else 0o644)


def keep_links_inside(result: Path, source: Path) -> None:
    """The result is unpacked elsewhere, where only a relative link that stays inside it works."""
    for link in filter(Path.is_symlink, entries(result)):
        target = Path(os.path.realpath(link))
        if target.is_relative_to(source):
            target = result / target.relative_to(source)
        name, text = link.relative_to(result), link.readlink()
        if not target.is_relative_to(result):
            raise BuildError(
                f"{name} is a link to {text}, which is outside the package. Copy the file instead"
            )
        if text.is_absolute() or Path(os.path.normpath(name.parent / text)).parts[:1] == ("..",):
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))
