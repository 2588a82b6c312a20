"""Tells a source's own modules from the other files that end in .py."""

from pathlib import Path

from troupe_builder.syntax import is_own_module, own_parts

_WHEELS = "*.dist-info/RECORD"
_EGGS = "*.egg-info/top_level.txt"


def is_own(file: Path, root: Path) -> bool:
    """`file` is relative to `root`."""
    *folders, _ = own_parts(file, root)
    can_be_imported = all(map(str.isidentifier, [*folders, file.stem]))
    return can_be_imported and is_own_module(file, root) and not _is_installed(file, root)


def _is_installed(file: Path, root: Path) -> bool:
    """Whether `pip install --target` put the file there, or a virtual environment holds it."""
    for folder in file.parents:
        top = file.relative_to(folder).parts[0]
        if (root / folder / "pyvenv.cfg").is_file():
            return True
        if any(line.startswith((f"{top}/", f"{top},")) for line in _lines(root / folder, _WHEELS)):
            return True
        # At the top, and in src/, an egg's record is the project's own.
        is_library_folder = own_parts(folder, root) not in ((), ("src",))
        if is_library_folder and top.removesuffix(".py") in _lines(root / folder, _EGGS):
            return True
    return False


def _lines(folder: Path, pattern: str) -> list[str]:
    texts = (file.read_text(errors="replace") for file in folder.glob(pattern))
    return [line for text in texts for line in text.splitlines()]
