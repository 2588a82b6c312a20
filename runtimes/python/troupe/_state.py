"""Fission's state API."""

import json
import os
from urllib.parse import quote

from troupe._arguments import Duration, duration_text, encode, query_text
from troupe._context import check_request, current_stand_in
from troupe._errors import ResponseError, TroupeError
from troupe._listener import DEFAULT_TIMEOUT_SECONDS, Listener, Request, function_listener, perform
from troupe._steps import Steps
from troupe._values import Entry, Response

_KEYS_PER_PAGE = 1000


def get(key: str) -> Steps[Entry | None]:
    """None if the key is absent or has expired."""
    try:
        response = yield from _perform(Request(f"state.get of {key!r}", "GET", _target(key)))
    except ResponseError as error:
        if error.code == "not_found":
            return None
        raise
    return Entry(response.body, _version(response))


def put(
    key: str, value: object, *, ttl: Duration | None = None, if_version: int | None = None
) -> Steps[int]:
    """Stores bytes as they are and any other value as JSON, and returns the new version.

    Raises VersionConflictError unless the key has `if_version`, where 0 means that it is absent.
    """
    headers = _condition(if_version, lowest=0)
    if ttl is not None:
        headers["x-fission-state-ttl"] = duration_text("ttl", ttl)
    request = Request(f"state.set of {key!r}", "PUT", _target(key), headers, encode(value)[1])
    return _version((yield from _perform(request)))


def delete(key: str, *, if_version: int | None = None) -> Steps[None]:
    """Without `if_version`, an absent key is no error."""
    headers = _condition(if_version, lowest=1)
    yield from _perform(Request(f"state.delete of {key!r}", "DELETE", _target(key), headers))


def keys(prefix: str = "") -> Steps[list[str]]:
    """All keys that begin with `prefix`, in order."""
    found: list[str] = []
    cursor = None
    while True:
        query = query_text({"prefix": prefix, "limit": _KEYS_PER_PAGE, "cursor": cursor})
        page = (yield from _perform(Request("state.list", "GET", f"/v1/state{query}"))).json()
        found += page["keys"]
        if not (cursor := page.get("cursor")):
            return found


def _target(key: str) -> str:
    if not isinstance(key, str) or key in ("", ".", ".."):
        raise ValueError(f"a key must be text other than '', '.' and '..', not {key!r}")
    return f"/v1/state/{quote(key, safe='')}"


def _condition(version: int | None, lowest: int) -> dict[str, str]:
    if version is None:
        return {}
    if type(version) is not int or version < lowest:
        raise ValueError(f"if_version must be an integer from {lowest}, not {version!r}")
    return {"if-match": str(version)}


def _version(response: Response) -> int:
    return int(response.headers["x-fission-state-version"])


def _perform(request: Request) -> Steps[Response]:
    check_request(request.action)
    if current_stand_in.get():
        message = "troupe.testing has no key-value store. Replace troupe.state with a mock"
        raise TroupeError(message, "not_configured")
    try:
        url = os.environ["FISSION_STATE_URL"]
        with open(os.environ["FISSION_STATE_TOKEN_PATH"], "rb", buffering=0) as file:
            scope = json.loads(file.read())
    except (KeyError, OSError, ValueError):
        function_listener()  # Outside Troupe, its error is the one that helps.
        raise TroupeError(
            "this function has no state. Turn it on with 'troupe fn update --name NAME --state'",
            "not_configured",
        ) from None
    headers = {
        "x-fission-state-namespace": scope["namespace"],
        "x-fission-state-keyspace": scope["keyspace"],
        **request.headers,
    }
    scoped = request._replace(headers=headers, is_repeatable=request.method == "GET")
    return (yield from perform(Listener(url, scope["token"]), scoped, DEFAULT_TIMEOUT_SECONDS))
