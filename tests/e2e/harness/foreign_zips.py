"""Zips laid out as the archivers of Windows and macOS do it, which `zipfile` cannot imitate."""

import stat
import struct
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

_DOS, _UNIX = 0, 3
_DOS_ARCHIVE_BIT = 0x20
_HAS_DESCRIPTOR, _IS_UTF8 = 0x8, 0x800
_DEFLATED = 8
_VERSION = 20
_TIME_AND_DATE = (0, 0x21)
_APPLE_DOUBLE = b"\0\5\x16\7\0\2\0\0Mac OS X        \0\0"


@dataclass
class _Entry:
    name: bytes
    content: bytes
    system: int
    attributes: int
    flags: int = 0


def as_explorer(files: Mapping[str, bytes]) -> bytes:
    """No modes and no entries for folders. Names are in the DOS code page, with no flag."""
    return _pack(
        _Entry(name.encode("cp437"), content, _DOS, _DOS_ARCHIVE_BIT)
        for name, content in files.items()
    )


def as_powershell(files: Mapping[str, bytes]) -> bytes:
    """Compress-Archive of Windows PowerShell 5: backslashes, and names flagged as UTF-8."""
    return _pack(
        _Entry(name.replace("/", "\\").encode(), content, _DOS, 0, _IS_UTF8)
        for name, content in files.items()
    )


def as_finder(files: Mapping[str, bytes], modes: Mapping[str, int]) -> bytes:
    """UTF-8 with no flag, sizes that follow the data, and a shadow of each file in __MACOSX.

    A link's content is its target.
    """
    entries: dict[str, _Entry] = {}

    def add(name: str, content: bytes, mode: int) -> None:
        flags = _HAS_DESCRIPTOR if stat.S_ISREG(mode) else 0
        entries[name] = _Entry(name.encode(), content, _UNIX, mode << 16 | 0x4000, flags)

    for name, content in files.items():
        path = PurePosixPath(name)
        shadow = "__MACOSX" / path.with_name(f"._{path.name}")
        for folder in (*reversed(path.parents[:-1]), *reversed(shadow.parents[:-1])):
            add(f"{folder}/", b"", stat.S_IFDIR | 0o755)
        add(name, content, modes.get(name, stat.S_IFREG | 0o644))
        add(str(shadow), _APPLE_DOUBLE, stat.S_IFREG | 0o644)
    return _pack(entries.values())


def _pack(entries: Iterable[_Entry]) -> bytes:
    body = b""
    records = []
    for entry in entries:
        deflated = entry.content and not stat.S_ISLNK(entry.attributes >> 16)
        data = zlib.compress(entry.content, wbits=-15) if deflated else entry.content
        method = _DEFLATED if deflated else 0
        start = struct.pack("<5H", _VERSION, entry.flags, method, *_TIME_AND_DATE)
        sums = struct.pack("<3I", zlib.crc32(entry.content), len(data), len(entry.content))
        lengths = struct.pack("<2H", len(entry.name), 0)
        place = struct.pack("<3H2I", 0, 0, 0, entry.attributes, len(body))
        maker = bytes([_VERSION, entry.system])
        records.append(b"PK\1\2" + maker + start + sums + lengths + place + entry.name)
        if entry.flags & _HAS_DESCRIPTOR:
            body += b"PK\3\4" + start + bytes(12) + lengths + entry.name + data + b"PK\7\x08" + sums
        else:
            body += b"PK\3\4" + start + sums + lengths + entry.name + data
    directory = b"".join(records)
    end = struct.pack("<4H2IH", 0, 0, len(records), len(records), len(directory), len(body), 0)
    return body + directory + b"PK\5\6" + end
