"""Reads a requirements file however it was saved, and gives pip one that it can use."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# An editable install points into the source, which is gone when the function runs.
EDITABLE = re.compile(r"^[ \t]*(-e[ \t]*|--editable[= \t]+)", re.MULTILINE)


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return content.decode("utf-32", "replace")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    if b"\0" in content[:2]:
        return content.decode("utf-16-be" if content[0] == 0 else "utf-16-le", "replace")
    # Older code pages differ from UTF-8 only outside ASCII, and so only in comments.
    return content.decode("utf-8-sig", "replace")


@contextmanager
def readable_by_pip(file: Path) -> Iterator[Path]:
    """The file, or a copy with the same lines beside it, where its relative paths still hold."""
    content = file.read_bytes()
    usable = EDITABLE.sub("", _decode(content)).encode()
    if usable == content:
        yield file
        return
    copy = file.with_name(f".{file.name}")
    copy.write_bytes(usable)
    try:
        yield copy
    finally:
        copy.unlink()
