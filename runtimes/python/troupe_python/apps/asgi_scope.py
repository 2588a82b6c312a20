"""Makes an ASGI scope describe the request as its client made it."""

import functools
import sys
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from troupe_python.apps.public_request import client_of, mount_point, origin_of

Scope = dict[str, Any]
Headers = dict[bytes, bytes]

# Before this version, Starlette routes by the whole of `path`, so it must not hold `root_path`.
STARLETTE_STRIPS_ROOT_PATH = (0, 33)
# For a trigger's call on a Unix socket, which has no address. Code counts on there being one.
LOCAL_CLIENT = ("127.0.0.1", 0)


class ScopeAdapter:
    """Make it once the app is imported."""

    def __init__(self) -> None:
        version = getattr(sys.modules.get("starlette"), "__version__", None)
        is_old = version and tuple(map(int, version.split(".")[:2])) < STARLETTE_STRIPS_ROOT_PATH
        self._path_has_root = not is_old

    def adapt(self, scope: Scope, by_name: Headers) -> None:
        headers = scope["headers"]
        get = by_name.get
        given_host = get(b"host")
        host, scope["server"], is_secure = _origin(
            get(b"x-forwarded-host", b""), given_host or b"", get(b"x-forwarded-proto", b"")
        )
        if is_secure:
            scope["scheme"] = "https" if scope["type"] == "http" else "wss"
        if host != given_host:
            _replace(headers, b"host", host)
        _set_client(scope, get)

        prefix, public = get(b"x-forwarded-prefix", b""), get(b"x-fission-full-url", b"")
        path = scope["raw_path"]
        if not prefix and public.partition(b"?")[0] == path:
            return
        mount = mount_point(_text(prefix), _text(public), _text(path)).encode("latin-1")
        scope["root_path"] = root = unquote(mount)
        if self._path_has_root:
            scope["path"] = root + scope["path"]
            scope["raw_path"] = mount + path
        if prefix:
            _replace(headers, b"x-forwarded-prefix", mount)


def note_client(scope: Scope, by_name: Headers) -> None:
    _set_client(scope, by_name.get)


def _set_client(scope: Scope, get: Callable[[bytes, bytes], bytes]) -> None:
    client = _client(get(b"x-fission-client-address", b""), get(b"x-forwarded-for", b""))
    scope["client"] = client or scope["client"] or LOCAL_CLIENT


@functools.lru_cache(maxsize=64)
def _origin(
    forwarded_host: bytes, host: bytes, proto: bytes
) -> tuple[bytes, tuple[str, int], bool]:
    origin = origin_of(_text(forwarded_host), _text(host), _text(proto))
    return origin.host.encode("latin-1"), (origin.name, origin.port), origin.scheme == "https"


@functools.lru_cache(maxsize=256)
def _client(client_address: bytes, forwarded_for: bytes) -> tuple[str, int] | None:
    address = client_of(_text(client_address), _text(forwarded_for))
    return (address, 0) if address else None


def _replace(headers: list[tuple[bytes, bytes]], name: bytes, value: bytes) -> None:
    for index, field in enumerate(headers):
        if field[0] == name:
            headers[index] = name, value
            return
    headers.append((name, value))


def _text(value: bytes) -> str:
    return value.decode("latin-1")
