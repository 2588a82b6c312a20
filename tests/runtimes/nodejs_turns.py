"""Gives the Node.js runtime a turn as the node does, and reads the changes in its answer."""

import base64
import json


def turn(kind="call", fields=None, **parts):
    """The headers of a turn. `fields` has values, which the header holds as JSON texts."""
    texts = {name: json.dumps(value) for name, value in (fields or {}).items()}
    header = {"type": kind, "key": "k é", "version": "7", "timeout": 60, "complete": True}
    encoded = base64.b64encode(json.dumps(header | {"fields": texts} | parts).encode())
    return {"X-Troupe-Turn": encoded.decode(), "X-Fission-Request-ID": "request-1"}


def changes_of(answer):
    [encoded] = answer.headers.get_all("X-Troupe-Changes") or ["e30="]
    return json.loads(base64.b64decode(encoded, validate=True))


def values_set(changes):
    return {name: json.loads(text) for name, text in changes.get("set", {}).items()}
