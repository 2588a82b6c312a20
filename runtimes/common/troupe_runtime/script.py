"""Runs scripts as people save them: with any line ends, a byte order mark, or no execute bit."""

import codecs
import os
import re
import shutil
from pathlib import Path

ELF_MAGIC = b"\x7fELF"
FIRST_LINE_BYTES = 256
QUOTED = re.compile(rb"'[^']*'|\"[^\"]*\"")
# Matches a CRLF, or a whole here-document that opens and closes with LF and so keeps its CRLFs.
CRLF_OR_HERE_DOCUMENT = re.compile(
    rb"\r\n|<<-?[ \t]*['\"\\]?(\w+)\b[^\r\n]*\n(?:(?!\t*\1\r\n).*\n)*?\t*\1$", re.MULTILINE
)

# Fission's `sh` is BusyBox, whose `[[`, `source` and `echo -e` bash has and Debian's dash lacks.
SHELL = shutil.which("bash") or "/bin/sh"


def _first_line(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.readline(FIRST_LINE_BYTES).removeprefix(codecs.BOM_UTF8)


def has_shebang(file: Path) -> bool:
    return _first_line(file).startswith(b"#!")


def is_script(file: Path) -> bool:
    return file.suffix == ".sh" or has_shebang(file)


def is_elf(file: Path) -> bool:
    return _first_line(file).startswith(ELF_MAGIC)


def lacks_execute_bit(file: Path) -> bool:
    return is_elf(file) and not os.access(file, os.X_OK)


def text_of(file: Path) -> bytes:
    """The file's content; nothing if it is an executable or carries a binary payload."""
    content = b"" if is_elf(file) else file.read_bytes()
    return b"" if b"\0" in content else content


def repaired(text: bytes) -> bytes:
    text = text.removeprefix(codecs.BOM_UTF8)
    if b"\r" not in text:
        return text
    text = CRLF_OR_HERE_DOCUMENT.sub(lambda found: found[0] if found[1] else b"\n", text)
    # A lone CR ends a line only in a file without line feeds that has a CR outside quotes.
    if b"\n" not in text.rstrip(b"\n") and b"\r" in QUOTED.sub(b"", text):
        return text.replace(b"\r", b"\n")
    return text


def needs_repair(file: Path) -> bool:
    text = text_of(file)
    return repaired(text) != text


def interpreter_of(file: Path) -> list[str]:
    """The command that runs `file`. The kernel reads `#!` only if the execute bit is set."""
    if is_elf(file):
        return []
    line = os.fsdecode(_first_line(file))
    words = line[2:].strip().split(maxsplit=1) if line.startswith("#!") else []
    if not words:
        return [SHELL]
    name = os.path.basename(words[0])
    if name in ("sh", "ash"):
        return [SHELL, *words[1:]]
    if name == "env" and words[1:] in (["sh"], ["ash"], ["bash"]):
        return [SHELL]
    found = shutil.which(words[0]) or shutil.which(name)
    if found is None:
        raise OSError(f"its interpreter {words[0]} is not installed")
    return [found, *words[1:]]
