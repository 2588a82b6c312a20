"""`check`, `actors`, `nodes drain`, `nodes log-level` and `console`."""

import json
from urllib.parse import urlsplit

import pytest
import yaml

from harness import admin, resources
from harness.api import Api
from harness.client import request
from harness.stuck_store import stuck_store
from harness.waiting import eventually, settles

pytestmark = pytest.mark.local("the cluster suite has these commands across nodes")


def line_with(result, words):
    [line] = [line for line in result.stdout.splitlines() if words in line]
    return line


def test_check_names_a_pool_that_cannot_start_workers(own_space):
    space = own_space()
    runtime = {"image": "puppet", "container": {"command": ["/bin/false"]}}
    space.environments.create(resources.environment("puppet", runtime=runtime, poolsize=1))
    settles(lambda: space.environments.verdict("puppet", "Ready"), ("False", "StartFailed"))

    assert f"failed: pool {space.namespace}/puppet: " in space.cli("check", status=1).stdout


def test_check_names_broken_functions_and_triggers_that_are_not_ready(own_space):
    space = own_space()
    space.environments.create(resources.environment("puppet"))
    space.functions.create(resources.function("codeless"))
    space.timers.create(resources.timer("tick"))

    failed = space.cli("check", status=1)

    function = line_with(failed, f"failed: function {space.namespace}/codeless is broken: ")
    assert "Package 'codeless' does not exist" in function
    assert "'hello'" in line_with(failed, f"failed: timer {space.namespace}/tick is not ready: ")


def test_actors_prints_the_tree(own_space):
    # On the shared node, an earlier test's actors could end between the two counts.
    space = own_space()
    node, hello = space.installation, space.deploy()
    hello.call().ok()

    result = node.cli("actors")

    heading, *rows = result.stdout.splitlines()
    assert heading.split() == ["ACTOR", "STATE", "MAILBOX", "HANDLED", "RESTARTS"]
    assert len(rows) == len(node.actors())
    lineage = ["supervisor", "router", f"function {hello.qualified_name}"]
    depths = [next(row.index(name) for row in rows if name in row) for name in lineage]
    assert depths == sorted(set(depths))


def test_actors_filters_and_says_what_it_left_out(node, space, hello):
    hello.call().ok()

    def kinds(*flags):
        listed = node.cli("actors", "-o", "json", *flags).stdout
        assert len(yaml.safe_load(node.cli("actors", "-o", "yaml", *flags).stdout)) == len(
            json.loads(listed)
        )
        return [actor["kind"] for actor in json.loads(listed)]

    assert kinds("--kind", "router", "--kind", "store") == ["store", "router"]
    assert kinds("--search", f"{space.namespace}/") == ["pool", "function"]
    assert kinds("--node", "local", "--limit", 2) == ["supervisor", "store"]
    cut = node.cli("actors", "--limit", 2)
    assert "--limit" in cut.stdout + cut.stderr
    assert "nobody" in node.cli("actors", "--node", "nobody", status=1).stderr


def test_actors_marks_one_that_is_stuck(new_node):
    node = new_node().start()

    with stuck_store(node):
        eventually(lambda: "stuck" in line_with(node.cli("actors"), "store").lower(), "the mark")


def test_actors_restart_restarts_one(node, hello):
    hello.call().ok()
    name = hello.qualified_name

    node.cli("actors", "restart", "--kind", "function", "--name", name)

    settles(lambda: line_with(node.cli("actors", "--kind", "function"), name).split()[-1], "1")
    assert "--kind" in node.cli("actors", "restart", status=1).stderr
    assert "rooter" in node.cli("actors", "restart", "--kind", "rooter", status=1).stderr


def test_nodes_drain_ends_the_only_node_after_its_calls(own_space, witness):
    space, gate = own_space(), witness.gate()
    node = space.installation
    call = space.deploy().begin(visit=gate)
    gate.visit()
    assert "nobody" in node.cli("nodes", "drain", "--name", "nobody", status=1).stderr

    assert "local" in node.cli("nodes", "drain").stdout

    gate.open()
    assert call.read_response().status == 200
    node.wait()


def test_nodes_log_level_sets_the_level(new_node):
    node = new_node().start()

    assert "debug" in node.cli("nodes", "log-level", "--level", "debug").stdout

    assert "warn" in node.cli("nodes", "log-level", "--level", "loud", status=1).stderr
    assert admin.listed(node.api, "nodes")[0]["logLevel"] == "debug"


def session_in(node, *flags):
    result = node.cli("console", *flags)
    assert node.token not in result.stdout + result.stderr
    link = urlsplit(result.stdout.strip())
    assert f"{link.scheme}://{link.netloc}{link.path}" == f"{node.admin_url}/console/"
    return Api(node.admin_url, link.fragment.removeprefix("token="))


def test_console_prints_a_link_with_a_session_and_not_the_admin_token(node):
    session = session_in(node)

    assert request(node.admin_url, "GET", "/console/").status == 200
    assert session.request("GET", "/admin/overview").status == 200
    assert session.request("GET", "/api/v1/secrets").status == 403


def test_a_link_is_valid_for_as_long_as_asked(node):
    session = session_in(node, "--valid-for", "1s")

    settles(lambda: session.request("GET", "/admin/nodes").status, 401)
    for length in ("0s", "169h", "soon"):
        assert "--valid-for" in node.cli("console", "--valid-for", length, status=1).stderr
