"""A client for the admin listener, or for a Kubernetes API server."""

import json
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from harness.client import Response, connection_to, request, with_query

Object = dict[str, Any]

# In an order in which they can be deleted without leaving a reference dangling.
_TRIGGERS = ("messagequeuetriggers", "timetriggers", "kuberneteswatchtriggers", "httptriggers")
FISSION = ("canaryconfigs", *_TRIGGERS, "functions", "packages", "environments")
HISTORY = ("functionaliases", "functionversions")
PLURALS = (*FISSION, "secrets", "configmaps")
# Where each kind is served, unless that is /api/v1.
_GROUPS = {
    **dict.fromkeys((*FISSION, *HISTORY), "fission.io"),
    "deployments": "apps",
    "jobs": "batch",
    "leases": "coordination.k8s.io",
    "ingresses": "networking.k8s.io",
    "customresourcedefinitions": "apiextensions.k8s.io",
    "subjectaccessreviews": "authorization.k8s.io",
}


class RefusedError(Exception):
    def __init__(self, response: Response) -> None:
        super().__init__(response)
        self.response = response


def refusal(action: Callable[..., object], *arguments: object, **options: object) -> Object:
    """Runs an API call that must fail, and returns its Status object."""
    try:
        accepted = action(*arguments, **options)
    except RefusedError as refused:
        response = refused.response
    else:
        raise AssertionError(f"the request was accepted: {accepted}")
    status: Object = response.json()
    assert (status["kind"], status["status"]) == ("Status", "Failure"), response
    assert status["code"] == response.status, response
    return status


class Api:
    def __init__(self, url: str, token: str, tls: ssl.SSLContext | None = None) -> None:
        self.url = url
        self.tls = tls
        self.authorization = {"Authorization": f"Bearer {token}"}

    def request(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        fields = {**self.authorization, **(headers or {})}
        return request(self.url, method, target, body, fields, self.tls)

    def send(
        self, method: str, target: str, document: object, content_type: str = "application/json"
    ) -> Response:
        body = json.dumps(document).encode()
        return self.request(method, target, body, {"Content-Type": content_type})

    @contextmanager
    def stream(self, target: str) -> Iterator[Iterator[Object]]:
        """Yields the JSON lines of an answer as they arrive."""
        with closing(connection_to(self.url, self.tls)) as connection:
            connection.request("GET", target, headers=self.authorization)
            with connection.getresponse() as answer:
                assert answer.status == 200, answer.read()
                yield (json.loads(line) for line in answer)

    def upload(self, content: bytes) -> str:
        headers = {"Content-Type": "application/octet-stream", "X-File-Size": str(len(content))}
        return str(self.request("POST", "/v1/archive", content, headers).ok().json()["id"])

    def archive_ids(self) -> list[str]:
        return list(self.request("GET", "/v1/archive").ok().json())

    def collection(self, plural: str, namespace: str | None = None) -> "Collection":
        group = f"/apis/{_GROUPS[plural]}/v1" if plural in _GROUPS else "/api/v1"
        scope = f"/namespaces/{namespace}" if namespace else ""
        return Collection(self, f"{group}{scope}/{plural}")


class Collection:
    """The objects of one kind. A request that is refused raises `RefusedError`."""

    def __init__(self, api: Api, path: str) -> None:
        self.api = api
        self.path = path

    def create(self, resource: Object, **query: object) -> Object:
        return _accepted(self.api.send("POST", with_query(self.path, query), resource), 201)

    def get(self, name: str) -> Object:
        return _accepted(self.api.request("GET", f"{self.path}/{name}"))

    def page(self, **query: object) -> Object:
        return _accepted(self.api.request("GET", with_query(self.path, query)))

    def items(self, **query: object) -> list[Object]:
        return list(self.page(**query)["items"])

    def names(self, **query: object) -> list[str]:
        return [item["metadata"]["name"] for item in self.items(**query)]

    def replace(self, resource: Object, subresource: str = "", **query: object) -> Object:
        target = with_query(f"{self.path}/{resource['metadata']['name']}{subresource}", query)
        return _accepted(self.api.send("PUT", target, resource))

    def patch(self, name: str, patch: Object | list[Object], **query: object) -> Object:
        """Applies a dictionary as a merge patch, and a list as a JSON patch."""
        dialect = "json" if isinstance(patch, list) else "merge"
        target = with_query(f"{self.path}/{name}", query)
        return _accepted(self.api.send("PATCH", target, patch, f"application/{dialect}-patch+json"))

    def delete(self, name: str, **query: object) -> Object:
        return _accepted(self.api.request("DELETE", with_query(f"{self.path}/{name}", query)))

    @contextmanager
    def watch(self, **query: object) -> Iterator[Iterator[Object]]:
        with self.api.stream(with_query(self.path, {"watch": "true", **query})) as events:
            yield events

    def condition(self, name: str, kind: str) -> Object:
        """The object's condition of that type, or an empty dictionary."""
        conditions = self.get(name).get("status", {}).get("conditions", [])
        return next((condition for condition in conditions if condition["type"] == kind), {})

    def verdict(self, name: str, kind: str) -> tuple[str | None, str | None]:
        condition = self.condition(name, kind)
        return condition.get("status"), condition.get("reason")


def _accepted(response: Response, status: int = 200) -> Object:
    if response.status != status:
        raise RefusedError(response)
    document: Object = response.json()
    return document
