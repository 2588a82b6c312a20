"""Ids that have to be the same in each attempt of a run, and differ between runs."""

from typing import Any

from troupe._runs.operations import Child, Step

_MAX_PREFIX_BYTES = 400


def step_key(turn: dict[str, Any], step: Step) -> str:
    return _digest(turn["call"], step.label, step.name)[:32]


def child_id(turn: dict[str, Any], child: Child) -> str:
    """A retry gets the same id, so that a failed child resumes, unless its input has changed."""
    prefix = f"{turn['key']}.{child.label}".encode()[-_MAX_PREFIX_BYTES:].decode(errors="ignore")
    suffix = _digest(turn["call"], child.record.get("renewal", ""), child.input_text)[:8]
    return f"{prefix}.{suffix}"


def _digest(*parts: str) -> str:
    import hashlib  # Slow to import, and most runs need no such id.

    return hashlib.sha256("/".join(parts).encode()).hexdigest()
