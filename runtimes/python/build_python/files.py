"""Reads dependency files as people save them, and says where one is at fault."""

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from troupe_builder.commands import BuildError
from troupe_builder.tree import entries

Table = dict[str, Any]


def read_text(file: Path) -> str:
    content = file.read_bytes()
    # Windows code pages differ from UTF-8 only outside ASCII, and so only in comments.
    return content.decode(json.detect_encoding(content), "replace")


def read_toml(file: Path) -> Table:
    """A file that does not exist is empty."""
    try:
        return tomllib.loads(read_text(file)) if file.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        if found := re.fullmatch(r"(.*) \(at line (\d+), column \d+\)", str(error)):
            raise BuildError(f"{file.name}:{found[2]}: {found[1]}") from None
        raise BuildError(f"{file.name}: {error}") from None


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Blames the file `name` for values that are missing, or have the wrong type or syntax."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise BuildError(f"{name}:{error.lineno}: {error.msg}") from None
    except KeyError as error:
        raise BuildError(f"{name}: the key {error} is missing") from None
    except (TypeError, AttributeError) as error:
        raise BuildError(f"{name}: a value has the wrong type ({error})") from None
    except ValueError as error:
        raise BuildError(f"{name}: {error}") from None


def digest(path: Path) -> bytes:
    """Of a file's or folder's content, wherever it lies."""
    total = hashlib.sha256()
    for file in filter(Path.is_file, [path, *entries(path)]):
        total.update(os.fsencode(file.relative_to(path)) + b"\0")
        total.update(hashlib.sha256(file.read_bytes()).digest())
    return total.digest()
