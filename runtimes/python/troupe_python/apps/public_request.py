"""Works out, from the router's headers, the request as its client made it."""

import functools
from typing import NamedTuple
from urllib.parse import unquote
from wsgiref.types import WSGIEnvironment

from troupe_runtime.http_server import TARGET_KEY


class Origin(NamedTuple):
    scheme: str
    host: str  # As in a Host header.
    name: str
    port: int


@functools.lru_cache(maxsize=64)
def origin_of(forwarded_host: str, host: str, forwarded_proto: str) -> Origin:
    scheme = "https" if _first(forwarded_proto).lower() in ("https", "wss") else "http"
    host = _first(forwarded_host) or host or "localhost"
    name, colon, port = host.rpartition(":")
    if colon and port.isascii() and port.isdigit() and len(port) <= len("65535"):
        return Origin(scheme, host, name, int(port))
    return Origin(scheme, host, host, 443 if scheme == "https" else 80)


def client_of(client_address: str, forwarded_for: str) -> str:
    return client_address or forwarded_for.rpartition(",")[2].strip()


def mount_point(forwarded_prefix: str, full_url: str, path: str) -> str:
    """What the proxies and the route have taken off the front of `path`. All are still escaped."""
    public = full_url.partition("?")[0]
    if public.endswith(path):
        stripped = public[: len(public) - len(path)]
    elif path == "/":
        stripped = public
    else:
        # The two may escape differently, so this compares as many segments as `path` has.
        stripped = public.rsplit("/", path.count("/"))[0]
        if unquote(public[len(stripped) :]) != unquote(path):
            stripped = ""
    if forwarded_prefix:
        stripped = _first(forwarded_prefix).rstrip("/") + stripped
    return stripped.rstrip("/")


def read_environ(environ: WSGIEnvironment) -> tuple[Origin, str, str]:
    """The origin, the client's address and the mount point."""
    get = environ.get
    origin = origin_of(
        get("HTTP_X_FORWARDED_HOST", ""), get("HTTP_HOST", ""), get("HTTP_X_FORWARDED_PROTO", "")
    )
    client = client_of(get("HTTP_X_FISSION_CLIENT_ADDRESS", ""), get("HTTP_X_FORWARDED_FOR", ""))
    path = environ[TARGET_KEY].partition("?")[0]
    mount = mount_point(
        get("HTTP_X_FORWARDED_PREFIX", ""), get("HTTP_X_FISSION_FULL_URL", ""), path
    )
    return origin, client or environ["REMOTE_ADDR"], mount


def _first(values: str) -> str:
    return values.partition(",")[0].strip()
