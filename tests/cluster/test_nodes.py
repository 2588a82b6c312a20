"""What the nodes tell about themselves and each other."""

import json
import socket

from harness.client import with_query
from harness.waiting import settles


def role_of(node):
    return node.labels["troupe/group"]


def test_troupe_nodes_lists_roles_holders_versions_and_links(cluster):
    version = cluster.get("/_version").json()["Build"]["Version"]
    holders = {cluster.holder(role).name: [role] for role in ("pool", "triggers")}
    names = {node.name for node in cluster.nodes}

    heading, *rows = (line.split() for line in cluster.cli("nodes").stdout.splitlines())
    listed = json.loads(cluster.cli("nodes", "-o", "json").stdout)

    assert heading == ["NAME", "ROLES", "ACTIVE", "VERSION", "READY", "LINKS"]
    assert {row[0]: (row[1], row[-1]) for row in rows} == {
        node.name: (role_of(node), "7/7") for node in cluster.nodes
    }
    assert {row[0]: [row[2]] for row in rows if row[2] in ("pool", "triggers")} == holders
    assert {node["name"]: node["holds"] for node in listed if node["holds"]} == holders
    for node in listed:
        assert (node["version"], node["ready"]) == (version, True)
        assert {link["node"] for link in node["links"] if link["up"]} == names - {node["name"]}


def test_any_node_shows_and_restarts_the_actors_of_any_other(cluster, hello):
    router, holder = cluster.routers[0], cluster.holder("pool")
    names = {node.name for node in cluster.nodes}
    hello.call().ok()

    def hosts(api, kind, **query):
        actors = api.request("GET", with_query("/admin/actors", query)).ok().json()["actors"]
        return {actor["node"] for actor in actors if actor["kind"] == kind}

    for node in cluster.nodes:
        api = cluster.api_of(node.name)
        assert hosts(api, "supervisor") == {node.name}
        assert hosts(api, "supervisor", node=router.name) == {router.name}
        assert hosts(api, "supervisor", node="all") == names
        assert hosts(api, "pool-manager", node="all") == {holder.name}
        assert api.request("GET", "/admin/actors?node=nobody").status == 404

    query = {"kind": "function", "name": hello.qualified_name, "node": router.name}
    other = cluster.api_of(holder.name)
    other.request("POST", with_query("/admin/actors/restart", query)).ok()
    settles(lambda: cluster.actor("function", hello.qualified_name).get("restarts"), 1)


def test_any_node_gives_a_functions_log(cluster, hello):
    hello.call(do="say", text="heard everywhere").ok()

    def heard_by(node):
        log = cluster.api_of(node.name).request("GET", f"/admin/logs/{hello.qualified_name}")
        return "heard everywhere" in log.ok().text

    settles(lambda: [node.name for node in cluster.nodes if not heard_by(node)], [])


def test_only_routers_open_the_public_listener(cluster):
    def listens(node):
        with socket.socket() as probe:
            return probe.connect_ex((node.address, 8888)) == 0

    assert [node for node in cluster.nodes if listens(node)] == cluster.routers
