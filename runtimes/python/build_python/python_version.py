"""Lets the user's own packages be installed although they ask for another Python.

`uv init` and its like write down whichever version the author had, and few projects need it.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .files import read_text
from .plan import PYTHON_VERSION
from .pyproject import NAME, unmet

# The standard key, and Poetry's.
CONSTRAINT = re.compile(
    r"""^((?:requires-)?python\s*=\s*["'])([<>=~^]*\s*\d[^"']*)""", re.MULTILINE
)


@contextmanager
def any_python_for(folders: Iterable[Path]) -> Iterator[None]:
    """Edits each folder's pyproject.toml for a while, since uv has no option for this."""

    def relax(found: re.Match[str]) -> str:
        return f"{found[1]}>={PYTHON_VERSION}" if unmet(found[2]) else found[0]

    with ExitStack() as restore:
        for file in filter(Path.is_file, (folder / NAME for folder in folders)):
            text = read_text(file)
            if (relaxed := CONSTRAINT.sub(relax, text)) != text:
                restore.callback(file.write_bytes, file.read_bytes())
                file.write_bytes(relaxed.encode())
        yield
