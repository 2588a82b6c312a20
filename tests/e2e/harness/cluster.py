"""Troupe's nodes in the lab, as one installation."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.api import Api, Object
from harness.client import with_query
from harness.installation import Installation
from harness.lab import CONTEXT, ClusterApi, Lab
from harness.pods import NODE, Pod
from harness.release import ROLES, Release, replicas
from harness.waiting import eventually, settles

# The release, and the namespace that it is in.
NAME = "troupe"
# The actors that only the holder of a role runs.
_ROLE_OF = {
    **dict.fromkeys(("launcher", "pool-manager", "pool"), "pool"),
    **dict.fromkeys(("ingress", "triggers", "positions", "canary"), "triggers"),
    **dict.fromkeys(("timer", "watch", "queue"), "triggers"),
}


class Cluster(Installation):
    """Calls go to one of its routers, and other requests to its API node.

    Without the value `objectsApi`, tests write to the API server, as kubectl does.
    """

    def __init__(self, name: str = NAME, **values: object) -> None:
        self.lab = Lab()
        self.release = Release(self.lab, name)
        self.witness_host = self.lab.host
        self.cli_settings = {"KUBECONFIG": str(self.lab.kubeconfig), "TROUPE_KUBE_CONTEXT": CONTEXT}
        self.ingresses = self.lab.collection("ingresses", name)
        self.nodes: list[Pod] = []
        self._values = values

    @property
    def api(self) -> Api:
        return ClusterApi(self.admin_url, self.token)

    @property
    def router_api(self) -> Api:
        return self.api_of(self.routers[0].name)

    @property
    def objects(self) -> Api:
        return self.api if self._values.get("objectsApi") else self.lab

    @property
    def isolates_workers(self) -> bool:
        return True

    @property
    def routers(self) -> list[Pod]:
        return self.nodes_of("router")

    @property
    def router_urls(self) -> list[str]:
        return [router.url for router in self.routers]

    def nodes_of(self, role: str) -> list[Pod]:
        return [node for node in self.nodes if f"role.troupe/{role}" in node.labels]

    def holder(self, role: str) -> Pod:
        if len(self.nodes) == 1:
            # With SQLite's ledger, a single node takes no Lease.
            return Pod(self.release.pods.get(self.nodes[0].name))
        name = eventually(lambda: self.release.holder(role), f"a holder of the role {role}")
        return Pod(self.release.pods.get(name))

    def create_namespace(self, name: str) -> None:
        self.lab.create_namespace(name)

    def begin_upgrade(self, **values: object) -> None:
        """These values replace those that it was made with, until the next upgrade."""
        self.release.apply(self._values | values)

    def install(self, **values: object) -> None:
        self.begin_upgrade(**values)
        self.connect()

    def connect(self) -> None:
        """Waits until all nodes are ready and linked, and talks to those from now on."""
        self.nodes = self.release.await_nodes()
        self.url = self.routers[0].url
        self.admin_url = self.nodes_of("api")[0].admin_url
        self.token = self.release.secret("keys")["admin-token"]
        whole = {node.name: len(self.nodes) - 1 for node in self.nodes}
        settles(self._links_and_holds, (whole, ["pool", "triggers"]))

    def described_nodes(self) -> dict[str, Object]:
        nodes = self.api.request("GET", "/admin/nodes").ok().json()["nodes"]
        return {node["name"]: node for node in nodes}

    def actors(self, node: str = "all") -> list[Object]:
        return super().actors(node)

    def api_of(self, node: str) -> Api:
        """A node's own admin listener. For any other name, that of the API node."""
        urls = {each.name: each.admin_url for each in self.nodes}
        return Api(urls.get(node, self.admin_url), self.token)

    def actor(self, kind: str, name: str | None = None, node: str = "") -> Object:
        """By default that of the role's holder, or else that of the router which tests call."""
        usual = self.holder(_ROLE_OF[kind]) if kind in _ROLE_OF else self.routers[0]
        return super().actor(kind, name, node or usual.name)

    def assert_survived(self) -> None:
        """Fails if a node has been restarted or replaced since `connect`."""
        assert _lives(self.release.nodes()) == _lives(self.nodes), self.log(previous=True)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.begin_upgrade(**replicas(**dict.fromkeys(ROLES, 0)))
        try:
            settles(self.release.nodes, [])
            yield
        finally:
            self.install()

    def await_restart(self, node: Pod) -> None:
        """Returns once Kubernetes has started a killed node again, and it has rejoined."""
        restarts = node.restarts(NODE) + 1
        settles(lambda: Pod(self.release.pods.get(node.name)).restarts(NODE), restarts)
        self.connect()

    def await_effect(self, resource: Object) -> None:
        """Waits, as the CLI does, until the nodes have acted on what the API server stored."""
        metadata = resource["metadata"]
        query = {"kind": resource["kind"].lower() + "s", "version": metadata["resourceVersion"]}
        query |= {"namespace": metadata["namespace"], "name": metadata["name"]}
        self.api.request("GET", with_query("/admin/sync", query)).ok()

    def log(self, previous: bool = False) -> str:
        """The end of each node's log, or of the one before its last restart."""

        def of(node: Pod) -> str:
            path = f"{self.release.pods.path}/{node.name}/log"
            query = {"tailLines": 30, "previous": previous}
            return f"== {node.name}\n{self.lab.request('GET', with_query(path, query)).text}"

        return "\n".join(map(of, self.release.nodes()))

    def _links_and_holds(self) -> tuple[dict[str, int], list[str]]:
        nodes = self.described_nodes()
        links = {k: sum(link["up"] for link in v.get("links", [])) for k, v in nodes.items()}
        return links, sorted(role for node in nodes.values() for role in node.get("holds", []))


def _lives(nodes: list[Pod]) -> dict[str, int]:
    return {node.name: node.restarts(NODE) for node in nodes}
