"""Packages with a source, whose build does what the test's script says."""

from collections.abc import Mapping
from pathlib import Path
from textwrap import dedent
from zipfile import ZipInfo

import pytest

from harness import resources
from harness.api import Object
from harness.node import Node
from harness.space import Function, Space
from harness.waiting import eventually, settles
from harness.witness import Gate

BUILDER_IMAGES = {
    "python": "ghcr.io/fission/python-builder",
    "nodejs": "ghcr.io/fission/node-builder",
    "binary": "ghcr.io/fission/binary-builder",
}
COMMAND = "python3 -B -u build.py"
_HELPERS = Path(__file__).with_name("puppet_build.py")

decided_by_the_actor = pytest.mark.local("no pod has a say in this, and each build costs one")


def builder(image: str = "python", command: str = COMMAND, **variables: str) -> Object:
    """A value for an environment's `builder`."""
    env = [{"name": name, "value": value} for name, value in variables.items()]
    container = {"name": "builder", "env": env}
    return {"image": BUILDER_IMAGES[image], "command": command, "container": container}


def environment(name: str = "puppet", **spec: object) -> Object:
    """Runs the puppet, and builds what `source` makes."""
    return resources.environment(name, **{"builder": builder(), **spec})


def source(
    version: str = "1",
    script: str = "deliver()",
    gate: Gate | None = None,
    files: Mapping[str, str | bytes] | None = None,
) -> bytes:
    """Puppet code, and a build that prints its version, visits `gate` and runs `script`."""
    lines = [
        "import os, sys",
        "from puppet_build import *",
        f"print({announcement(version)!r})",
        f"visit({gate.url!r})" if gate else "",
        dedent(script),
    ]
    members: dict[str | ZipInfo, str | bytes] = {
        "build.py": "\n".join(lines),
        "code.json": resources.puppet(version),
        _HELPERS.name: _HELPERS.read_bytes(),
    }
    members.update((files or {}).items())
    return resources.zipped(members)


def announcement(version: str) -> str:
    return f"building version {version}."


class Package:
    def __init__(self, space: Space, name: str = "hello") -> None:
        self.space = space
        self.name = name
        self.function = Function(space, name)

    def create(self, code: bytes | Object, env: str = "puppet", **spec: object) -> "Package":
        """`code` is the source's content or an Archive object."""
        package = resources.package(self.name, env, source=_archive(code), **spec)
        if "deployment" not in spec:
            del package["spec"]["deployment"]
        self.space.packages.create(package)
        return self

    def expose(self, env: str = "puppet", entry: str = "") -> Function:
        """Creates `function` and a prefix route for it."""
        self.space.functions.create(resources.function(self.name, env, entry))
        self.space.route(self.name, self.name, prefix=self.function.path)
        return self.function

    def get(self) -> Object:
        return self.space.packages.get(self.name)

    def update(self, **spec: object) -> None:
        self.space.packages.patch(self.name, {"spec": spec})

    def replace_source(self, code: bytes | Object) -> None:
        path = "/spec/source"
        self.space.packages.patch(self.name, [{"op": "add", "path": path, "value": _archive(code)}])

    def overwrite(self, code: bytes) -> None:
        """Replaces the whole spec as applying a file does, which drops the build's result."""
        stored = self.get()
        stored["spec"] = {"environment": stored["spec"]["environment"], "source": _archive(code)}
        del stored["status"]
        self.space.packages.replace(stored)

    def status(self) -> str:
        return str(self.get().get("status", {}).get("buildstatus", ""))

    def log(self) -> str:
        return str(self.get()["status"].get("buildlog", ""))

    def result_id(self) -> str:
        return str(self.get()["spec"]["deployment"]["checksum"]["sum"])

    def succeeds(self, version: str | None = "1") -> "Package":
        """Waits for the build of that version of `source`, or with None for any build."""
        self._await("succeeded", announcement(version) if version else "")
        return self

    def serves(self, version: str) -> None:
        settles(lambda: self.function.describe()["version"], version)

    def fails(self, reason: str) -> str:
        """Waits for a failure whose reason holds these words, and returns the whole reason."""
        status = self._await("failed", reason)
        conditions = {condition["type"]: condition for condition in status["conditions"]}
        for kind in ("BuildSucceeded", "Ready"):
            verdict = conditions[kind]["status"], conditions[kind]["reason"]
            assert verdict == ("False", "BuildFailed"), conditions
        message = str(conditions["BuildSucceeded"]["message"])
        assert reason in message, status
        assert status["buildlog"].splitlines()[-1] == f"troupe: {message}", status
        return message

    def outlast_a_build(self) -> None:
        """Returns once a build that was asked for after this moment has ended."""
        sentinel = Package(self.space, "sentinel").create(source("sentinel"))
        sentinel.succeeds("sentinel")
        self.space.packages.delete(sentinel.name)

    def _await(self, outcome: str, words: str) -> Object:
        """The words tell the outcome of this build from that of the one before."""
        status: Object = {}

        def reached() -> bool:
            status.clear()
            status.update(self.get().get("status", {}))
            return status.get("buildstatus") == outcome and words in status.get("buildlog", "")

        try:
            eventually(reached, f"the status {outcome} with {words!r} in the log")
        except AssertionError as failure:
            raise AssertionError(f"{failure}; last saw {status}") from None
        return status


def build(
    space: Space, code: bytes | Object | None = None, name: str = "hello", **spec: object
) -> Package:
    """Creates a package with a source, and its environment if missing."""
    if "puppet" not in space.environments.names():
        space.environments.create(environment())
    return Package(space, name).create(code or source(), "puppet", **spec)


def serving(space: Space, code: bytes | Object | None = None) -> Package:
    """A package that has built version 1, with its function."""
    package = build(space, code).succeeds()
    package.expose()
    return package


def restarted(space: Space, kill: bool = False) -> Space:
    """The same namespace after a restart of its node, which then has other ports."""
    node = space.installation
    assert isinstance(node, Node)
    if kill:
        node.kill()
    else:
        node.stop()
    return Space(node.start(), space.namespace)


def _archive(code: bytes | Object) -> Object:
    return code if isinstance(code, dict) else resources.literal(code)
