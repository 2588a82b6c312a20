"""Resource documents and code archives, with no more fields than a test asks for."""

import base64
import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path

from harness.api import Object
from harness.witness import Gate

PUPPET_SOURCE = Path(__file__).with_name("puppet_runtime.py")
PUPPET_COMMAND = ["/usr/bin/python3", "-I", "-S", "-c"]
IMAGES = {
    "python": "ghcr.io/fission/python-env",
    "nodejs": "ghcr.io/fission/node-env",
    "binary": "ghcr.io/fission/binary-env",
}
METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


def puppet(
    version: str = "1", load_gate: Gate | None = None, call_gate: Gate | None = None
) -> bytes:
    """Code for the puppet runtime."""
    gates = {"load_gate": load_gate and load_gate.url, "call_gate": call_gate and call_gate.url}
    return json.dumps({"version": version, **gates}).encode()


def failing_puppet(status: int) -> bytes:
    return json.dumps({"status": status}).encode()


def zipped(files: Mapping[str | zipfile.ZipInfo, str | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def literal(code: str | bytes) -> Object:
    content = code.encode() if isinstance(code, str) else code
    return {"type": "literal", "literal": base64.b64encode(content).decode()}


def digest(content: bytes) -> str:
    """The id under which a node stores `content`."""
    return hashlib.sha256(content).hexdigest()


def stored(archive_id: str) -> Object:
    return {
        "type": "url",
        "url": f"http://storagesvc/v1/archive?id={archive_id}",
        "checksum": {"type": "sha256", "sum": archive_id},
    }


def strategy(**execution: object) -> Object:
    """A value for a function's `InvokeStrategy`."""
    settings = {"ExecutorType": "poolmgr", **execution}
    return {"StrategyType": "execution", "ExecutionStrategy": settings}


def puppet_runtime(**variables: str) -> Object:
    """The source travels as an argument, so the worker needs no file of this machine."""
    container = {
        "command": PUPPET_COMMAND,
        "args": [PUPPET_SOURCE.read_text()],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
    }
    return {"image": "puppet", "container": container}


def environment(name: str, **spec: object) -> Object:
    """One of our runtimes if `name` is in IMAGES, and otherwise the puppet."""
    runtime = {"image": IMAGES[name]} if name in IMAGES else puppet_runtime()
    return _fission("Environment", name, {"version": 3, "runtime": runtime, "poolsize": 0, **spec})


def package(name: str, env: str = "puppet", **spec: object) -> Object:
    defaults = {"environment": {"name": env}, "deployment": literal(puppet())}
    return _fission("Package", name, {**defaults, **spec})


def function(name: str, env: str = "puppet", entry: str = "", **spec: object) -> Object:
    """A function that runs the package of the same name. Its field `env` is `variables` here."""
    if "variables" in spec:
        spec["env"] = spec.pop("variables")
    code: Object = {"packageref": {"name": name}}
    if entry:
        code["functionName"] = entry
    return _fission("Function", name, {"environment": {"name": env}, "package": code, **spec})


def trigger(name: str, function: str = "hello", **spec: object) -> Object:
    return _fission("HTTPTrigger", name, {"methods": ["GET"], **calling(function), **spec})


def timer(name: str, cron: str = "@every 1s", function: str = "hello", **spec: object) -> Object:
    return _fission("TimeTrigger", name, {"cron": cron, **calling(function), **spec})


def watch(name: str, namespace: str, function: str = "hello", **spec: object) -> Object:
    defaults = {"namespace": namespace, "type": "service", **calling(function)}
    return _fission("KubernetesWatchTrigger", name, {**defaults, **spec})


def canary(name: str, route: str, **spec: object) -> Object:
    """Moves the route from the function `old` to `new`."""
    functions = {"trigger": route, "oldfunction": "old", "newfunction": "new"}
    pace = {"weightincrement": 50, "duration": "1s", "failurethreshold": 10}
    return _fission("CanaryConfig", name, {**functions, **pace, **spec})


def weighted(**weights: int) -> Object:
    """A value for a trigger's `functionref`."""
    return {"type": "function-weights", "functionweights": weights}


def calling(function: str) -> Object:
    """The part of a trigger's spec that names its function."""
    return {"functionref": {"type": "name", "name": function}}


def secret(name: str, **values: str) -> Object:
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def config_map(name: str, **values: str) -> Object:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": values}


def labelled(resource: Object, **labels: str) -> Object:
    return {**resource, "metadata": {**resource["metadata"], "labels": labels}}


def _fission(kind: str, name: str, spec: Object) -> Object:
    return {"apiVersion": "fission.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
