"""What a test may know about Troupe without knowing where it runs."""

import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from harness import binary
from harness.api import Api, Object
from harness.client import Response, request, with_query


class Installation:
    """A node or a cluster. A subclass starts it and fills in these attributes."""

    url: str
    admin_url: str
    token: str
    cli_settings: Mapping[str, str]
    # An address of this machine that the installation's workers can reach.
    witness_host = "127.0.0.1"

    @property
    def api(self) -> Api:
        return Api(self.admin_url, self.token)

    @property
    def router_api(self) -> Api:
        """The admin listener of the node that `url` belongs to."""
        return self.api

    @property
    def objects(self) -> Api:
        """Where tests read and write objects."""
        return self.api

    @property
    def isolates_workers(self) -> bool:
        return bool(self.state("launcher")["namespaces"])

    def api_of(self, node: str) -> Api:
        return self.api

    def create_namespace(self, name: str) -> None:
        """On one machine a namespace needs no creating."""

    def request(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        return request(self.url, method, target, body, headers)

    def get(self, target: str, headers: Mapping[str, str] | None = None) -> Response:
        return self.request("GET", target, headers=headers)

    def cli(
        self, *arguments: object, status: int | None = 0, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        return binary.run(arguments, {**self.cli_settings, **(env or {})}, status)

    @contextmanager
    def running_cli(self, *arguments: object) -> Iterator[subprocess.Popen[str]]:
        """Runs a command in the background with its output on a pipe, and kills it afterwards."""
        with subprocess.Popen(
            [str(binary.BINARY), *map(str, arguments)],
            env=binary.environment(self.cli_settings),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        ) as command:
            try:
                yield command
            finally:
                command.kill()

    def actors(self, node: str = "") -> list[Object]:
        target = with_query("/admin/actors", {"node": node} if node else {})
        return list(self.api_of(node).request("GET", target).ok().json()["actors"])

    def actor(self, kind: str, name: str | None = None, node: str = "") -> Object:
        """The actor's entry in /admin/actors, or an empty dictionary if there is none."""
        wanted = (kind, name or kind)
        return next((a for a in self.actors(node) if (a["kind"], a["name"]) == wanted), {})

    def state(self, kind: str, name: str | None = None, node: str = "") -> Object:
        return dict(self.actor(kind, name, node).get("state") or {})
