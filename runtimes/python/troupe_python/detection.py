"""Decides, before any of the code runs, whether a load without a handler format is an app's.

An app is imported with its own libraries and working folder, so the choice comes first. It is made
only where the code could not load in Fission's form.
"""

import re
from pathlib import Path

from troupe_python.entry_point import EntryPoint, find_module
from troupe_runtime.protocol import LoadRequest

PLAIN_FUNCTION = re.compile(rb"^(?:async )?def (\w+)\((?:request\b[^,)]*)?\)", re.MULTILINE)


def shows_an_app(request: LoadRequest) -> bool:
    code, entry = Path(request.path), EntryPoint(request.entry_point)
    file = find_module(entry.import_folder(code), entry.module) if code.is_dir() else code
    if file and _defines_plain_function(file, entry.function):
        return False

    from troupe_python.apps.entry_point import names_an_app

    return names_an_app(request, file)


def _defines_plain_function(file: Path, name: str) -> bool:
    """Spares most functions the parsing of their source."""
    try:
        source = file.read_bytes()
    except OSError:
        return True  # The import reports it.
    return any(found.decode() == name for found in PLAIN_FUNCTION.findall(source))
