"""What to install, in the one form that every kind of dependency file is read into."""

import platform
from dataclasses import dataclass, field

PYTHON_VERSION = platform.python_version()
# As a plan's only requirement, this has uv read that file itself.
FROM_PYPROJECT = "--requirement pyproject.toml"

# pip's long options without their dashes, such as `index-url`, and each one's values.
PipSettings = dict[str, list[str]]


@dataclass
class Plan:
    file: str
    # These three hold lines of a requirements file.
    requirements: list[str]
    constraints: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    # Indexes to use beside the default one, as `URL` or `NAME=URL`.
    indexes: list[str] = field(default_factory=list)
    replaces_pypi: bool = False  # Whether the last of them is the default one, unless a mirror is.
    settings: PipSettings = field(default_factory=dict)
    # Files and folders that decide what is installed, although no line names them.
    other_inputs: list[str] = field(default_factory=list)
    is_for_pip: bool = False
    is_locked: bool = False
    # Whether the project's own build backend may run.
    builds_project: bool = True
    # The versions of Python that the project asks for, if the runtime's is not among them.
    unmet_python: str = ""
