"""A test's own namespace, with the paths below `/<namespace>`, and the functions in it."""

import secrets
import subprocess
from collections.abc import Mapping
from email.message import Message

from harness import resources
from harness.api import PLURALS, Api, Object
from harness.client import Response, with_query
from harness.installation import Installation
from harness.waiting import settles
from harness.wire import Wire, head
from harness.witness import Gate


class Space:
    def __init__(self, installation: Installation, namespace: str | None = None) -> None:
        self.installation = installation
        self.namespace = namespace or f"test-{secrets.token_hex(4)}"
        installation.create_namespace(self.namespace)
        objects = installation.objects
        self.environments = objects.collection("environments", self.namespace)
        self.packages = objects.collection("packages", self.namespace)
        self.functions = objects.collection("functions", self.namespace)
        self.triggers = objects.collection("httptriggers", self.namespace)
        self.timers = objects.collection("timetriggers", self.namespace)
        self.watches = objects.collection("kuberneteswatchtriggers", self.namespace)
        self.canaries = objects.collection("canaryconfigs", self.namespace)
        self.secrets = objects.collection("secrets", self.namespace)
        self.config_maps = objects.collection("configmaps", self.namespace)
        self._wires: list[Wire] = []

    @property
    def api(self) -> Api:
        return self.installation.api

    def path(self, tail: str) -> str:
        return f"/{self.namespace}{tail}"

    def get(self, tail: str, headers: Mapping[str, str] | None = None) -> Response:
        return self.installation.get(self.path(tail), headers)

    def connect(self, url: str = "") -> Wire:
        """A connection to a public listener, closed with the space at the latest."""
        self._wires.append(Wire(url or self.installation.url))
        return self._wires[-1]

    def cli(self, *arguments: object, status: int | None = 0) -> subprocess.CompletedProcess[str]:
        return self.installation.cli(*arguments, "--namespace", self.namespace, status=status)

    def references(self, *names: str) -> list[Object]:
        return [{"namespace": self.namespace, "name": name} for name in names]

    def deploy(
        self,
        name: str = "hello",
        code: str | bytes | Object | None = None,
        env: str = "puppet",
        entry: str = "",
        **spec: object,
    ) -> "Function":
        """Creates a package, a function, a prefix route for it, and its environment if missing.

        `code` is a file's content or an Archive object.
        """
        if env not in self.environments.names():
            self.environments.create(resources.environment(env))
        code = resources.puppet() if code is None else code
        archive = code if isinstance(code, dict) else resources.literal(code)
        self.packages.create(resources.package(name, env, deployment=archive))
        self.functions.create(resources.function(name, env, entry, **spec))
        function = Function(self, name)
        self.route(name, name, prefix=function.path, methods=resources.METHODS)
        return function

    def route(self, name: str, function: str = "hello", **spec: object) -> Object:
        return self.triggers.create(resources.trigger(name, function, **spec))

    def state(self, kind: str, name: str) -> Object:
        """That of the actor for one of its objects, or an empty dictionary."""
        return self.installation.state(kind, f"{self.namespace}/{name}")

    def outlast_idle_timeout(self, seconds: int) -> None:
        """Returns once a worker that was used after this moment has been reaped for idleness."""
        sentinel = self.deploy(f"sentinel-{secrets.token_hex(2)}", idletimeout=seconds)
        sentinel.call().ok()
        settles(sentinel.workers, [])

    def hang_up(self) -> None:
        for wire in self._wires:
            wire.close()

    def clear(self) -> None:
        for plural in PLURALS:
            collection = self.installation.objects.collection(plural, self.namespace)
            for name in collection.names():
                collection.delete(name)


class Function:
    """A deployed function. Keyword arguments are the puppet's orders, sent as the query."""

    def __init__(self, space: Space, name: str) -> None:
        self.space = space
        self.name = name
        self.qualified_name = f"{space.namespace}/{name}"
        self.path = space.path(f"/fn/{name}")

    def target(self, **orders: object) -> str:
        query = {k: v.url if isinstance(v, Gate) else v for k, v in orders.items()}
        return with_query(self.path, query)

    def call(self, body: bytes | None = None, **orders: object) -> Response:
        method = "GET" if body is None else "POST"
        return self.space.installation.request(method, self.target(**orders), body)

    def begin(self, **orders: object) -> Wire:
        """Sends a call, and leaves reading the answer to the test."""
        return self.begin_at(self.space.installation.url, **orders)

    def begin_at(self, url: str, **orders: object) -> Wire:
        return self.space.connect(url).send(head("GET", self.target(**orders)))

    def describe(self, **orders: object) -> Object:
        return dict(self.call(None, **orders).ok().json())

    def worker(self) -> str:
        """Makes a call, and returns the identity of the puppet that served it."""
        return str(self.describe()["worker"])

    def update(self, **spec: object) -> None:
        self.space.functions.patch(self.name, {"spec": spec})

    def replace_code(self, code: str | bytes) -> None:
        self.space.packages.patch(self.name, {"spec": {"deployment": resources.literal(code)}})

    def state(self, node: str = "") -> Object:
        return self.space.installation.state("function", self.qualified_name, node)

    def workers(self) -> list[str]:
        """The names of the workers that have loaded it, as the pool manager knows them."""
        loaded = self.space.installation.state("pool-manager")["workers"]
        return [worker["name"] for worker in loaded if worker["function"] == self.qualified_name]

    def slots_in_use(self) -> int:
        return sum(lease["inUse"] for lease in self.state()["leases"])

    def wait_for_queue(self, length: int) -> None:
        settles(lambda: self.state().get("waiting"), length)


def received_headers(response: Response) -> Message:
    """The request headers that a puppet reports, looked up without regard to case."""
    headers = Message()
    for name, value in response.ok().json()["headers"]:
        headers[name] = value
    return headers


def received_path(response: Response) -> str:
    return str(response.ok().json()["target"].partition("?")[0])


def served_by(response: Response) -> str:
    return str(received_headers(response)["X-Fission-Function-Name"])
