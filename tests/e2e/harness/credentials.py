"""API keys, and what a test of a guarded route looks at."""

import re
from datetime import UTC, datetime

from harness.api import Collection
from harness.client import Response
from harness.space import Function, Space, received_headers

API_KEY = {"type": "apiKey"}
PUBLIC = {"type": "public"}


def new_key(space: Space, name: str = "partner", *flags: object) -> str:
    return space.cli("apikey", "create", "--name", name, *flags).stdout.strip()


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def expire(secrets: Collection, name: str) -> None:
    """Moves the end of the credential in that Secret to this moment."""
    secrets.patch(name, {"stringData": {"expires": f"{datetime.now(UTC):%FT%TZ}"}})


def guard(function: Function, **spec: object) -> None:
    """Changes the route that the function was deployed with."""
    function.space.triggers.patch(function.name, {"spec": spec})


def call(function: Function, headers: dict[str, str] | None = None) -> Response:
    return function.space.installation.get(function.path, headers)


def identity(response: Response) -> list[tuple[str, str]]:
    """Every header that a puppet got and could take for a part of the caller's identity."""
    headers = received_headers(response).items()
    return [(k, v) for k, v in headers if re.match("x.troupe.auth.", k, re.IGNORECASE)]


def was_asked_for(function: Function) -> bool:
    """Whether any call has come as far as to ask for a worker."""
    return bool(function.state() or function.workers())
