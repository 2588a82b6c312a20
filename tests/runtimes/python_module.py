"""The installed `troupe` module in the tests' own process, and the node's side of a turn."""

import base64
import importlib
import json
import sys

from runtime_process import INSTALLED

MODULE_FOLDER = INSTALLED / "python/lib/for-functions"
sys.path.append(str(MODULE_FOLDER))

troupe = importlib.import_module("troupe")
Node = importlib.import_module("troupe.testing").Node


def turn(fields=None, **details):
    """The request's headers. Without `fields`, the function has to read its state."""
    texts = {name: json.dumps(value) for name, value in (fields or {}).items()}
    given = {"type": "call", "key": "ké y", "version": "7", "timeout": 60, "fields": texts}
    given |= {"complete": fields is not None, **details}
    return {"X-Troupe-Turn": base64.b64encode(json.dumps(given).encode()).decode()}


def changes_of(answer):
    header = answer.headers["X-Troupe-Changes"]
    return header and json.loads(base64.b64decode(header, validate=True))
