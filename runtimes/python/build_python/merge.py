"""Copies installed packages beside the user's files, none of which they may replace or hide."""

import os
from pathlib import Path


def merge(installed: Path, target: Path, into_packages: bool = False) -> None:
    """`into_packages` lets files join the user's packages, as their compiled modules must."""
    for kept in _merge(installed, target, into_packages):
        name = kept.relative_to(target)
        print(f"warning: the source has its own {name}, so a dependency's is left out")


def _merge(installed: Path, target: Path, into_packages: bool) -> list[Path]:
    """Returns the user's files that kept something out."""
    kept = []
    own = set(os.listdir(target))
    for entry in sorted(installed.iterdir()):
        place = target / entry.name
        # Python prefers a package, and then a compiled module, to a module of the same name.
        is_preferred = entry.suffix == ".so" or (entry / "__init__.py").is_file()
        module = f"{entry.name.partition('.')[0]}.py"
        if is_preferred and module in own and not into_packages:
            kept.append(target / module)
        elif entry.name not in own:
            _copy(str(entry), str(place))
        elif entry.is_dir() and _is_open(place, into_packages):
            kept += _merge(entry, place, into_packages)
        elif entry.suffix != ".pyc":
            kept.append(place)
    return kept


def _is_open(place: Path, into_packages: bool) -> bool:
    """Whether a folder may be shared, as bin/ and namespace packages are."""
    if place.is_symlink() or not place.is_dir():
        return False
    return into_packages or not (place / "__init__.py").exists()


def _copy(original: str, copy: str) -> None:
    """Not a hard link, through which a build script's edit would reach the cache."""
    if os.path.isdir(original):
        os.mkdir(copy)
        for name in os.listdir(original):
            _copy(f"{original}/{name}", f"{copy}/{name}")
        return
    reader = os.open(original, os.O_RDONLY)
    try:
        status = os.fstat(reader)
        mode = 0o755 if status.st_mode & 0o100 else 0o644
        writer = os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            # shutil takes twice as long, and a framework has thousands of files.
            left = status.st_size
            while left and (sent := os.sendfile(writer, reader, None, left)):
                left -= sent
        finally:
            os.close(writer)
    finally:
        os.close(reader)
