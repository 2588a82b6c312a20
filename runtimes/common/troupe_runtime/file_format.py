"""Recognises files that people give as code, but that no interpreter reads."""

import json
import re
from pathlib import Path

HEAD_BYTES = 512
# Maps a regular expression for a file's first bytes to a message. Node.js reads this table too.
FORMATS: dict[str, str] = json.loads(Path(__file__).with_name("file_formats.json").read_bytes())


def explain_format(file: Path) -> str | None:
    """A message that names the file's format and what to change, or None if it may be code."""
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
    for signature, message in FORMATS.items():
        if re.match(signature.encode(), head, re.DOTALL):
            return message
    return None
