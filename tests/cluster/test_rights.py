"""What the chart lets each role do, for one, several or all namespaces."""

import pytest

from guarded_edge import GuardedEdge
from harness import resources
from harness.cluster import NAME
from harness.pods import NODE
from harness.release import ROLES
from harness.space import Function
from harness.waiting import eventually, settles
from watched import Place

ENVIRONMENTS, PACKAGES, FUNCTIONS = POOLS_KINDS = [
    f"{kind}.fission.io" for kind in ("environments", "packages", "functions")
]
ROUTES, CANARIES = "httptriggers.fission.io", "canaryconfigs.fission.io"
TRIGGERS = [
    ROUTES,
    *(f"{kind}triggers.fission.io" for kind in ("time", "kuberneteswatch", "messagequeue")),
    CANARIES,
]
VERSIONS, ALIASES = "functionversions.fission.io", "functionaliases.fission.io"
KINDS = [*POOLS_KINDS, *TRIGGERS, VERSIONS, ALIASES, "secrets", "configmaps"]
READING = {("watch", kind) for kind in KINDS} | {("get", ROUTES), ("get", CANARIES)}
WATCHABLE = ["pods", "services", "replicationcontrollers", "jobs.batch"]
NEEDED = {
    "router": READING,
    "api": READING | {("update", VERSIONS), ("update", PACKAGES)},
    "triggers": READING
    | {("patch", f"{kind}/status") for kind in TRIGGERS}
    | {("update", kind) for kind in (ROUTES, VERSIONS, ALIASES, PACKAGES)}
    | {("watch", kind) for kind in WATCHABLE},
    "pool": READING
    | {("patch", f"{kind}/status") for kind in POOLS_KINDS}
    | {(verb, kind) for verb in ("create", "update", "delete") for kind in (PACKAGES, VERSIONS)}
    | {("update", f"{PACKAGES}/status"), ("patch", FUNCTIONS), ("update", FUNCTIONS)}
    | {("delete", ALIASES), ("update", f"{ALIASES}/status")}
    | {("watch", "pods"), ("create", "pods"), ("delete", "pods"), ("create", "deployments.apps")}
    | {("create", "persistentvolumeclaims")},
}
ALL_NEEDED = set().union(*NEEDED.values())
NEEDLESS = {
    *((verb, kind) for verb in ("create", "update", "delete") for kind in KINDS),
    ("patch", ENVIRONMENTS),
    ("patch", "secrets"),
    ("create", "services"),
    ("delete", "persistentvolumeclaims"),
    ("create", "jobs.batch"),
    ("create", "pods/exec"),
    ("create", "serviceaccounts/token"),
    ("create", "rolebindings.rbac.authorization.k8s.io"),
    ("create", "ingresses.networking.k8s.io"),
    ("update", "leases.coordination.k8s.io"),
}
CLUSTER_WIDE = {
    ("list", "nodes"),
    ("create", "namespaces"),
    ("patch", "customresourcedefinitions.apiextensions.k8s.io"),
    ("create", "clusterrolebindings.rbac.authorization.k8s.io"),
    ("impersonate", "users"),
}


def granted(cluster, role, rights, namespace="", name=""):
    account = f"system:serviceaccount:{NAME}:{cluster.nodes_of(role)[0].spec['serviceAccountName']}"
    return {right for right in rights if cluster.lab.allows(account, *right, namespace, name)}


@pytest.mark.parametrize("role", ROLES)
def test_for_all_namespaces_a_role_has_the_rights_that_it_needs_and_no_more(cluster, role):
    def may(*right, name=""):
        return bool(granted(cluster, role, {right}, NAME, name))

    assert granted(cluster, role, ALL_NEEDED | NEEDLESS, "default") == NEEDED[role]
    assert granted(cluster, role, CLUSTER_WIDE) == set()
    assert may("create", "ingresses.networking.k8s.io") == (role == "triggers")
    assert may("update", "configmaps") == (role == "triggers")
    for lease in ("pool", "triggers"):
        assert may("update", "leases.coordination.k8s.io", name=f"{NAME}-{lease}") == (
            role == lease
        )


def test_the_admin_token_opens_no_secret(cluster, space):
    space.secrets.create(resources.secret("login", password="open sesame"))

    refused = cluster.api.request("GET", f"{space.secrets.path}/login")

    assert refused.status == 403
    assert "--objects-api is off" in refused.text


def test_the_charts_roles_for_users_are_enough_for_the_cli(cluster, lab, space, hello, kubeconfigs):
    token = space.kubectl("create", "token", "default").strip()
    settings = {"KUBECONFIG": str(kubeconfigs.make({"token": token})), "TROUPE_NAMESPACE": NAME}
    binding = ["create", "rolebinding", space.namespace]
    binding += ["--serviceaccount", f"{space.namespace}:default"]

    def run(line, status=0):
        words = [*line.split(), "--name", "hello", "-n", space.namespace]
        return cluster.cli(*words, env=settings, status=status)

    space.kubectl(*binding, "--clusterrole", f"{NAME}.{NAME}-edit")
    assert "forbidden" in run("fn test", status=1).stderr
    lab.kubectl(*binding, "--role", f"{NAME}-connect", "-n", NAME)

    assert run("fn update --fntimeout 5").stderr == ""
    assert "worker" in run("fn test").stdout
    assert hello.workers()[0] in run("fn pods").stdout
    assert run("fn logs").stderr == ""
    for command in ("create --from-literal a=1", "update --from-literal a=2", "get", "delete"):
        assert run(f"secret {command}").stderr == ""

    user = f"system:serviceaccount:{space.namespace}:default"
    editing = {(verb, kind) for verb in ("list", "create", "update", "delete") for kind in KINDS}
    editing.add(("update", f"{PACKAGES}/status"))
    assert {right for right in editing if not lab.allows(user, *right, space.namespace)} == set()
    assert lab.allows(user, "get", "secrets", NAME, "fission-internal-auth")
    assert not lab.allows(user, "get", "secrets", NAME, f"{NAME}-link")


def test_a_node_runs_without_root(cluster):
    status = cluster.routers[0].process(NODE).status()

    assert (status["Uid"].split()[0], int(status["CapEff"], 16)) == ("65532", 0)
    assert status["NoNewPrivs"] == "1"


def check_nodes_for_some_namespaces(cluster, new_space, count, single, edge=None):
    served, other = [new_space() for _ in range(count)], new_space()
    values = edge.values if edge else {}
    cluster.install(namespaces=[space.namespace for space in served], singleNode=single, **values)
    assert (len(cluster.nodes) == 1) == single
    other.apply(
        resources.environment("puppet", poolsize=1),
        resources.package("hello"),
        resources.function("hello"),
        resources.trigger("hello", prefix=Function(other, "hello").path),
    )

    for space in served:
        space.deploy(requestsPerPod=30)
        space.watches.create(resources.watch("pods", space.namespace, type="pod"))
        space.route("exposed", relativeurl=space.path("/a"), createingress=True)
        space.cli("fn", "test", "--name", "hello", "-q", "do=say", "-q", "text=served")
        logs = ["fn", "logs", "--name", "hello"]
        settles(lambda: space.cli(*logs).stdout, "served\n")  # noqa: B023
        eventually(space.ingresses, "an Ingress")
        eventually(lambda: space.state("watch", "pods").get("delivered"), "an event")  # noqa: B023
        eventually(Place(space, space.watches.get("pods")).read, "a stored place")
        needed = ALL_NEEDED if single else NEEDED["pool"]
        assert granted(cluster, "pool", ALL_NEEDED | NEEDLESS, space.namespace) == needed

    assert (edge or cluster).get(Function(other, "hello").path).status == 404
    assert other.deployments.names() == []
    for role in ROLES:
        assert granted(cluster, role, ALL_NEEDED, other.namespace) == set()
        assert granted(cluster, role, ALL_NEEDED | CLUSTER_WIDE) == set()
        assert granted(cluster, role, {("list", "secrets"), ("get", "secrets")}, NAME) == set()
    if not edge:
        # A route that nobody serves is no rival.
        rival = ["--function", "hello", "--prefix", Function(other, "hello").path]
        assert served[0].cli("route", "create", "--name", "rival", *rival).stderr == ""
    other.clear()
    return served


@pytest.mark.exclusive
@pytest.mark.extended
def test_nodes_for_some_namespaces_serve_those_and_can_see_no_other(
    request, cluster, new_space, tmp_path
):
    # One test, with TLS and tokens too, since each change of the nodes takes as long as any case.
    request.addfinalizer(cluster.install)
    edge = GuardedEdge(cluster, tmp_path)

    check_nodes_for_some_namespaces(cluster, new_space, count=1, single=True)
    space, _ = check_nodes_for_some_namespaces(cluster, new_space, count=2, single=False, edge=edge)

    hello = Function(space, "hello")
    edge.check_tokens(hello)
    edge.check_proxies_and_bodies(hello)
    edge.check_ingress_backend(space, hello)
    edge.check_renewal(hello)
