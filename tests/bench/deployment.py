"""Putting environments and functions on a node, and finding their workers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from bench.languages import Language
from bench.processes import await_quiet
from harness import resources
from harness.api import Object
from harness.node import Node
from harness.waiting import eventually

NAMESPACE = "default"
POOL_SIZE = 3
WRITERS = 8

Result = TypeVar("Result")


def in_parallel(action: Callable[[int], Result], count: int) -> list[Result]:
    with ThreadPoolExecutor(WRITERS) as writers:
        return list(writers.map(action, range(count)))


def add_environment(node: Node, language: Language) -> str:
    _create(node, resources.environment(language.runtime, poolsize=POOL_SIZE))
    return language.runtime


def add_function(node: Node, name: str, environment: str, code: str, **settings: object) -> str:
    """Creates a function with a package and a route of its own, and returns the route's path."""
    _create(node, resources.package(name, environment, deployment=resources.literal(code)))
    function = resources.function(name, environment, InvokeStrategy=resources.strategy())
    function["spec"] |= settings
    _create(node, function)
    _create(node, resources.trigger(name, name, relativeurl=f"/{name}", methods=["GET", "POST"]))
    return f"/{name}"


def add_backend(node: Node, name: str, command: list[str]) -> str:
    """Deploys a custom command as a function with one roomy worker, and returns its path."""
    runtime = {"image": name, "container": {"command": command}}
    _create(node, resources.environment(name, runtime=runtime))
    return add_backend_function(node, name, name)


def add_backend_function(node: Node, name: str, backend: str, **settings: int) -> str:
    """Another function that runs a backend's command, in a worker of its own."""
    roomy = {"concurrency": 1, "requestsPerPod": 1000, "functionTimeout": 300}
    return add_function(node, name, backend, "unused", **roomy, **settings)


def worker_pids(node: Node, function: str) -> list[int]:
    loaded = node.state("pool-manager")["workers"]
    names = {worker["name"] for worker in loaded if worker["function"] == f"{NAMESPACE}/{function}"}
    return [w["pid"] for w in node.state("launcher")["workers"] if w["name"] in names]


def settle(node: Node, environment: str) -> None:
    """Waits until the pool is full, and neither the node nor a worker is still at work."""
    pool = f"{NAMESPACE}/{environment}"
    eventually(lambda: node.state("pool", pool).get("ready") == POOL_SIZE, "a full pool")
    await_quiet([node.pid, *(worker["pid"] for worker in node.state("launcher")["workers"])])


def greets(node: Node, path: str) -> bool:
    answer = node.get(path)
    return (answer.status, answer.body) == (200, b"hello")


def _create(node: Node, resource: Object) -> None:
    node.api.collection(f"{resource['kind'].lower()}s", NAMESPACE).create(resource)
