"""Functions of the executors `newdeploy` and `container`."""

import random
import socket
from collections.abc import Sequence
from pathlib import Path

from harness import resources
from harness.api import Object
from harness.cluster_space import ClusterSpace
from harness.space import Function, Space
from harness.waiting import eventually

SERVER_SOURCE = Path(__file__).with_name("container_server.py")
# The lab has this image, and one machine runs only the command.
IMAGE = "localhost/python-env:lab"


def scale(least: int, most: int, executor: str = "newdeploy") -> Object:
    """A value for a function's `InvokeStrategy`."""
    return resources.strategy(ExecutorType=executor, MinScale=least, MaxScale=most)


def await_workers(function: Function, count: int, without: Sequence[str] = ()) -> list[str]:
    """Returns the function's workers once there are that many, none of them in `without`."""

    def wanted() -> list[str]:
        names = sorted(function.workers())
        return names if len(names) == count and set(names).isdisjoint(without) else []

    return eventually(wanted, f"{count} workers of {function.name} other than {without}")


def free_port() -> int:
    """One below the kernel's range for outgoing connections, which might take it meanwhile."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


def podspec(
    *arguments: str,
    name: str = "hello",
    port: int = 0,
    env: Sequence[Object] = (),
    **fields: object,
) -> Object:
    """Runs the describing server with these arguments, unless `fields` say otherwise.

    Its source travels in a variable: like a program in a file, it is not on the command line.
    """
    container = {
        "name": name,
        "image": IMAGE,
        "command": resources.PUPPET_COMMAND,
        "args": ["import os; exec(os.environ['SOURCE'])", *arguments],
        "env": [{"name": "SOURCE", "value": SERVER_SOURCE.read_text()}, *env],
        "ports": [{"containerPort": port or free_port()}],
        **fields,
    }
    return {"containers": [{k: v for k, v in container.items() if v is not None}]}


def deploy_container(space: Space, name: str = "hello", **spec: object) -> Function:
    """Creates a container function, by default with no standing worker, and a prefix route."""
    defaults = {"InvokeStrategy": scale(0, 1, "container"), "podspec": podspec(name=name)}
    # As Fission writes the references that such a function does not have.
    unset = {"environment": {"name": "", "namespace": ""}, "package": {"packageref": {}}}
    resource = {**resources.function(name), "spec": {**unset, **defaults, **spec}}
    created = space.functions.create(resource)
    if isinstance(space, ClusterSpace):
        space.cluster.await_effect(created)
    function = Function(space, name)
    space.route(name, name, prefix=function.path, methods=resources.METHODS)
    return function
