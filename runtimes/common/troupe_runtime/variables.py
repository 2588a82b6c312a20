"""A function's own variables, which come with the load call. No message may hold a value."""

import os

# This header marks a load call whose body has `variables`, and an answer that has set them.
VARIABLES_HEADER = "X-Troupe-Variables"

Variables = dict[bytes, bytes]


def parse_variables(given: object) -> Variables:
    """Raises ValueError for what a process's environment cannot hold."""
    if not isinstance(given, dict):
        raise ValueError("expected JSON with an object named variables")
    for name, value in given.items():
        if not name or "=" in name or "\0" in name:
            raise ValueError("a variable's name is empty, or holds '=' or a NUL byte")
        if not isinstance(value, str) or "\0" in value:
            raise ValueError(f"variable {name} must be text without a NUL byte")
    try:
        return {name.encode(): value.encode() for name, value in given.items()}
    except UnicodeEncodeError:
        raise ValueError("a variable holds a lone surrogate, which is not text") from None


def set_variables(variables: Variables) -> None:
    os.environb.update(variables)
