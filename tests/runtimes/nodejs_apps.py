"""Loads Node.js apps, with the frameworks in the repository's node_modules."""

import json

from runtime_process import REPOSITORY, write_code

# What the router adds to a call of https://shop.example/shop/... from 203.0.113.7.
ROUTED = {
    "X-Forwarded-Host": "shop.example",
    "X-Forwarded-Proto": "https",
    "X-Forwarded-For": "198.51.100.1, 203.0.113.7",
}


def routed(path, **headers):
    return ROUTED | {"X-Fission-Full-Url": f"/shop{path}"} | headers


def try_load(runtime, code, handler="", entry_point="", *, frameworks=True, **fields):
    write_code(runtime.code_path, code)
    if frameworks:
        (runtime.volume / "node_modules").symlink_to(REPOSITORY / "node_modules")
    body = {"filepath": str(runtime.code_path), "functionName": entry_point, **fields}
    headers = {"X-Troupe-Handler": handler} if handler else {}
    body |= {"handler": handler} if handler else {}
    connection = runtime.connect()
    return connection, connection.call("POST", "/v2/specialize", json.dumps(body), headers)


def load(runtime, code, handler="", entry_point="", **options):
    """Returns the load's connection, which carries the first call."""
    connection, answer = try_load(runtime, code, handler, entry_point, **options)
    assert answer.status == 202, answer.text
    assert answer.headers["X-Troupe-Handler"] == (handler or None)
    return connection


def load_error(runtime, code, handler="", entry_point="", **options):
    _, answer = try_load(runtime, code, handler, entry_point, **options)
    assert answer.status == 500
    return answer.text.removeprefix(str(runtime.code_path))
