"""The admin endpoint and its commands, across nodes."""

import json
import signal
import zipfile
from urllib.parse import urlsplit

import pytest

from callers import Callers
from harness import admin, resources
from harness.admin import act, details, listed, view
from harness.api import Api
from harness.client import request
from harness.lab import CONTEXT
from harness.pods import NODE
from harness.terminal import on_terminal
from harness.waiting import eventually, settles

ON_EVERY_NODE = ["supervisor", "store", "watcher", "peers", "membership"]


def names_of(nodes):
    return {node.name for node in nodes}


def call_each_router(cluster, function, **orders):
    return [function.begin_at(url, **orders).read_response() for url in cluster.router_urls]


def test_any_node_adds_up_what_all_routers_saw_of_a_function(cluster, space):
    function = space.deploy(concurrency=1, requestsPerPod=30)
    call_each_router(cluster, function)
    failed = call_each_router(cluster, function, status=503)
    [pod] = space.pods_of(function)
    admin.details_after(function, 6)
    routers = [router.name for router in cluster.routers]
    request_ids = [response.headers["X-Fission-Request-ID"] for response in failed]

    for node in cluster.nodes:
        api = cluster.api_of(node.name)
        shown = view(api, f"functions/{function.qualified_name}")
        [row] = listed(api, "functions", namespace=space.namespace)

        assert (shown["gaps"], shown["state"]) == ([], "failing"), node
        assert (row["calls"], row["errors"], row["workers"], row["coldStarts"]) == (6, 3, 1, 1)
        shares = {each["node"]: each["calls"] for each in shown["routers"] if each["calls"]}
        assert shares == dict.fromkeys(routers, 2)
        failures = {each["requestId"]: each["node"] for each in shown["failures"]}
        assert failures == dict(zip(request_ids, routers, strict=True))
        [worker], [start] = shown["workerList"], shown["recentColdStarts"]
        assert worker["name"] == start["worker"] == pod.name
        assert pod.address in worker["address"]
        assert min(start["waitingMs"], start["fetchingMs"], start["loadingMs"]) > 0
        assert view(api, "overview")["nodes"] == len(cluster.nodes)


def test_any_node_lists_routes_pools_and_triggers(cluster, space, triggers):
    mine = {"search": f"{space.namespace}/"}

    for node in cluster.nodes:
        api = cluster.api_of(node.name)
        running = listed(api, "triggers", **mine)

        assert admin.names(api, "routes", **mine) == ["triggered"], node
        pools = [pool["node"] for pool in listed(api, "pools", **mine)]
        assert pools == [cluster.holder("pool").name]
        kinds = {each["kind"]: each["running"] for each in running}
        assert kinds == {"timer": True, "watch": True, "queue": True}


def test_the_trees_of_all_nodes_follow_their_roles_and_page_as_one_list(cluster):
    def branches(**query):
        page = view(cluster.router_api, "actors", node="all", depth=1, **query)
        return [(actor["node"], actor["kind"]) for actor in page["actors"]], page["total"]

    whole, total = branches()

    expected = {node.name: list(ON_EVERY_NODE) for node in cluster.nodes}
    expected[cluster.holder("pool").name] += ["launcher", "builder", "releaser", "pool-manager"]
    for node in cluster.routers + cluster.nodes_of("triggers") + cluster.nodes_of("api"):
        expected[node.name] += ["router"]
    expected[cluster.holder("triggers").name] += ["triggers", "canary", "ingress"]
    assert whole == [(name, kind) for name in sorted(expected) for kind in expected[name]]
    for offset in range(0, total, 13):
        assert branches(limit=13, offset=offset) == (whole[offset : offset + 13], len(whole))
    tree = cluster.cli("actors").stdout
    assert [name for name in expected if name not in tree] == []


def test_recycling_through_any_node_fails_no_call_at_any_router(cluster, space):
    function = space.deploy(concurrency=1, requestsPerPod=30)
    through = cluster.api_of(cluster.routers[0].name)

    with Callers(cluster.router_urls, function.path) as callers:
        callers.await_answers()
        [old] = function.workers()
        assert act(through, f"functions/{function.qualified_name}/recycle") == {"workers": 1}
        settles(lambda: old in function.workers(), False)
        callers.await_answers()

    assert len(callers.workers) == 2
    settles(lambda: [pod.name for pod in space.pods_of(function)], function.workers())


def test_the_commands_need_only_a_kubeconfig(cluster, space, tmp_path):
    space.secrets.create(resources.secret("login", password="open-sesame-4711"))
    cluster.await_effect(space.secrets.get("login"))
    function = space.deploy(secrets=space.references("login"))
    function.call(do="say", text="printed open-sesame-4711").ok()
    admin.await_logged(function, "printed")

    space.cli("wait", "fn/hello", "route/hello")
    assert function.workers()[0] in space.cli("fn", "describe", "--name", "hello").stdout
    assert "hello" in space.cli("top").stdout
    actors = json.loads(cluster.cli("actors", "--kind", "supervisor", "-o", "json").stdout)
    assert {actor["node"] for actor in actors} == names_of(cluster.nodes)
    assert "--name" in cluster.cli("nodes", "drain", status=1).stderr

    path = space.cli("support", "dump", "--output", tmp_path).stdout.strip()
    with zipfile.ZipFile(path) as archive:
        dumped = "".join(archive.read(name).decode() for name in archive.namelist())
    assert "printed " in dumped
    assert [text for text in ("open-sesame-4711", cluster.token) if text in dumped] == []


def test_console_forwards_a_port_and_its_session_is_good_on_every_node(cluster):
    with on_terminal(cluster, "console", "--kube-context", CONTEXT) as command:
        command.read_until("http://")
        link = urlsplit("http://" + command.read_until("\n").strip())
        url, token = f"http://{link.netloc}", link.fragment.removeprefix("token=")

        assert link.hostname == "127.0.0.1"
        assert request(url, "GET", link.path).status == 200
        for address in (url, *(node.admin_url for node in cluster.nodes)):
            assert len(listed(Api(address, token), "nodes")) == len(cluster.nodes)
        command.type("\x03")
        assert command.wait() == -signal.SIGINT


@pytest.mark.exclusive
def test_the_log_level_is_set_on_one_node_or_on_all(cluster):
    def levels():
        return {node["name"]: node["logLevel"] for node in listed(cluster.api, "nodes")}

    router, everyone = cluster.routers[0].name, names_of(cluster.nodes)

    cluster.cli("nodes", "log-level", "--level", "debug", "--name", router)
    assert levels() == dict.fromkeys(everyone, "info") | {router: "debug"}

    cluster.cli("nodes", "log-level", "--level", "info")
    assert levels() == dict.fromkeys(everyone, "info")


@pytest.mark.exclusive
@pytest.mark.extended
def test_a_silent_node_is_a_gap_and_the_views_answer_without_it(cluster, space):
    function = space.deploy(concurrency=1, requestsPerPod=30)
    call_each_router(cluster, function)
    admin.details_after(function, 3)
    silent = cluster.routers[-1]

    with silent.process(NODE).paused():
        shown = details(function)
        nodes = listed(cluster.api, "nodes")
        roots = listed(cluster.api, "actors", node="all", kind="supervisor")
    cluster.connect()

    assert ({gap["node"] for gap in shown["gaps"]}, shown["calls"]) == ({silent.name}, 2)
    assert [node["name"] for node in nodes if "error" in node] == [silent.name]
    assert [root["node"] for root in roots if "error" in root] == [silent.name]
    settles(lambda: details(function)["gaps"], [])


@pytest.mark.exclusive
@pytest.mark.extended
def test_a_drained_pool_node_hands_over_its_role_and_fails_no_call(cluster, space):
    function = space.deploy(concurrency=1, requestsPerPod=30)
    drained = cluster.holder("pool")

    with Callers(cluster.router_urls, function.path) as callers:
        callers.await_answers()
        cluster.cli("nodes", "drain", "--name", drained.name)
        eventually(lambda: cluster.holder("pool").name != drained.name, "the standby to take over")
        cluster.await_restart(drained)
        callers.await_answers()

    assert len(callers.workers) == 1
    [status] = cluster.release.pods.get(drained.name)["status"]["containerStatuses"]
    assert status["lastState"]["terminated"]["exitCode"] == 0


@pytest.mark.exclusive
def test_restarting_the_actors_that_only_a_cluster_has_loses_no_call_or_event(
    cluster, space, triggers
):
    function = space.deploy(concurrency=1, requestsPerPod=30)
    actors = [
        ("watch", f"{space.namespace}/services", "triggers"),
        ("ingress", "ingress", "triggers"),
        ("launcher", "launcher", "pool"),
        ("membership", "membership", "pool"),
    ]

    with Callers(cluster.router_urls, function.path) as callers:
        callers.await_answers()
        for kind, name, role in actors:
            admin.restart(cluster, kind, name, cluster.holder(role).name)
            cluster.connect()
            callers.await_answers()
        triggers.give_work()
        triggers.await_work_done()

    assert len(callers.workers) == 1
    # A pod that nobody knows, or a lease that cannot be recalled, would stay.
    function.update(idletimeout=0)
    settles(lambda: space.pods_of(function), [])
