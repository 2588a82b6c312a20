"""Tokens for the API with less than the admin token's rights, and the log of changes."""

import json
import os
import re
from contextlib import suppress

import pytest

from harness import binary, inventory, openapi, resources
from harness.api import HISTORY, PLURALS, Api, RefusedError, refusal
from harness.credentials import API_KEY, bearer, call, expire, guard, new_key
from harness.projects import write_files
from harness.queues import queue_trigger
from harness.waiting import eventually

pytestmark = pytest.mark.local("on a cluster, Kubernetes' roles do this")

SYSTEM = "troupe-system"
WRITES = ("POST", "PUT", "PATCH", "DELETE")
ADMIN_OPERATIONS = [(verb, path) for verb, path in openapi.OPERATIONS if path.startswith("/admin/")]
# They tell nothing of any namespace's objects.
OPEN_TO_EVERY_TOKEN = {"/admin/installation", "/admin/runtime"}


class Holder:
    """Someone who has an API token, and no access to the data folder."""

    def __init__(self, node, name, *rights):
        self.name = name
        self.token = node.cli("apitoken", "create", "--name", name, *rights).stdout.strip()
        self.api = Api(node.admin_url, self.token)
        self.settings = {"TROUPE_SERVER": node.admin_url, "TROUPE_TOKEN": self.token}

    def cli(self, *arguments, status=0):
        return binary.run(arguments, self.settings, status)

    def status(self, method, target):
        return self.api.send(method, target, {}).status


@pytest.fixture
def new_holder(node, space):
    tokens = node.api.collection("secrets", SYSTEM)
    made = []

    def make(*rights):
        made.append(Holder(node, f"{space.namespace}-{len(made)}", *rights))
        return made[-1]

    yield make
    for holder in made:
        with suppress(RefusedError):
            tokens.delete(f"apitoken-{holder.name}")


@pytest.fixture
def team(space, new_holder):
    """Its commands need no `--namespace`."""
    holder = new_holder("--namespace", space.namespace, "--route", space.path(""))
    holder.settings["FISSION_DEFAULT_NAMESPACE"] = space.namespace
    return holder


def admin_target(template, namespace):
    path = template.format(namespace=namespace, name="hello")
    return f"{path}?namespace={namespace}&name=hello"


def audit_lines(node, holder):
    return re.findall(rf"audit: (.*) by the token '{holder.name}': (\d+)", node.log())


def test_a_namespaces_token_deploys_and_runs_an_app(space, team, tmp_path):
    space.environments.create(resources.environment("python"))
    code = "def main():\n    print('was called')\n    return 'hi'\n"
    # Too large to be stored in its package, so that it is uploaded as an archive.
    shop = write_files(tmp_path / "shop", {"shop.py": code})
    (shop / "data").write_bytes(os.urandom(300_000))

    team.cli("deploy", shop, "--prefix", space.path(""), "--access", "apikey")
    key = team.cli("apikey", "create", "--name", "partner").stdout.strip()

    assert space.packages.get("shop")["spec"]["deployment"]["type"] == "url"
    assert space.get("/", bearer(key)).text == "hi"
    assert team.cli("fn", "test", "--name", "shop").stdout == "hi"
    eventually(lambda: "was called" in team.cli("fn", "logs", "--name", "shop").stdout, "the line")
    for command in ("describe", "versions", "recycle"):
        team.cli("fn", command, "--name", "shop")
    team.cli("dump", "--namespace", space.namespace, "--file", tmp_path / "dump.zip")
    team.cli("destroy", shop)
    assert space.functions.names() == []


def test_a_namespaces_token_applies_specs(space, team, repo):
    hello = repo.add_puppet()

    team.cli("spec", "apply", "--wait")
    hello.call().ok()

    team.cli("spec", "destroy")
    assert inventory.objects(space) == {}


@pytest.mark.extended
def test_a_namespaces_token_builds_and_rolls_back(space, team, repo):
    shop = repo.add_python("source")
    for greeting in ("first", "second"):
        repo.write("shop/app.py", f"def main():\n    return '{greeting}'\n")
        team.cli("spec", "apply", "--wait")
        assert shop.call().text == greeting

    team.cli("pkg", "info", "--name", "shop")
    team.cli("fn", "rollback", "--name", "shop")

    assert shop.call().text == "first"


def test_a_namespaces_token_reaches_nothing_outside(node, space, new_space, team):
    other = new_space()
    other.deploy()
    other.secrets.create(resources.secret("hello", password="x"))
    outside = [(verb, admin_target(path, other.namespace)) for verb, path in ADMIN_OPERATIONS]
    outside += [(verb, path) for verb, path in ADMIN_OPERATIONS if "{" not in path]
    for plural in (*PLURALS, *HISTORY):
        for namespace in (other.namespace, SYSTEM, None):
            path = node.api.collection(plural, namespace).path
            outside += [("GET", path), ("GET", f"{path}?watch=true"), ("POST", path)]
            outside += [(verb, f"{path}/hello") for verb in ("GET", *WRITES)]
    for prefix in ("/admin/call", "/admin/load", "/fission-function"):
        outside.append(("POST", f"{prefix}/{other.namespace}/hello"))
    outside += [("GET", "/v1/archive"), ("DELETE", f"/v1/archive?id={'0' * 64}")]
    outside.append(("POST", "/v1/console-session"))

    allowed = {target for verb, target in outside if team.status(verb, target) != 403}

    assert {target.partition("?")[0] for target in allowed} == OPEN_TO_EVERY_TOKEN


def test_naming_its_own_namespace_shows_a_token_no_other(space, new_space, team, hello):
    other = new_space()
    other.deploy().call(status=500)
    own, foreign = space.namespace, other.namespace
    allowed = set()

    for verb, template in ADMIN_OPERATIONS:
        # With both, in case the check and the handler read different ones.
        target = admin_target(template, own).replace("?", f"?namespace={foreign}&")
        answer = team.api.request(verb, target)
        assert foreign not in answer.text, template
        if answer.status != 403:
            allowed.add(template.removeprefix("/admin/").partition("/{")[0])
    for target in (
        f"/admin/history?namespace={own}",
        f"{space.functions.path}/../../{foreign}/functions",
        f"{space.functions.path}/..%2F..%2F{foreign}%2Ffunctions%2Fhello",
        f"{space.functions.path}?fieldSelector=metadata.namespace={foreign}",
    ):
        answer = team.api.request("GET", target)
        assert answer.status >= 400 or foreign not in answer.text, target

    assert allowed == {
        *("functions", "routes", "triggers", "history", "logs", "builds", "sync"),
        *("installation", "runtime", "backlogs", "ledger/export", "ledger/import"),
        *(f"stored-calls/{action}" for action in ("list", "show", "cancel")),
        *(f"dlq/{action}" for action in ("list", "show", "redrive", "purge")),
        *(f"keys/{action}" for action in ("list", "show", "holdings", "delete")),
        *(f"runs/{action}" for action in ("list", "show", "signal", "cancel", "retry")),
    }
    assert team.api.request("GET", f"/admin/call/{hello.qualified_name}").status == 200


def test_a_namespaces_objects_cannot_use_anothers(space, new_space, team, hello):
    other = new_space()
    other.secrets.create(resources.secret("db", password="x"))
    functions = team.api.collection("functions", space.namespace)
    stray = resources.function("stray")
    stray["metadata"]["namespace"] = other.namespace
    theirs = {"namespace": other.namespace}

    refusal(functions.create, stray)
    for change in (
        {"metadata": theirs},
        {"spec": {"secrets": other.references("db")}},
        {"spec": {"configmaps": other.references("db")}},
        {"spec": {"package": {"packageref": theirs}}},
        {"spec": {"environment": theirs}},
    ):
        assert "namespace" in refusal(functions.patch, hello.name, change)["message"]


def test_a_namespaces_token_takes_no_call_from_anothers_route(space, new_space, team, hello):
    shop = new_space().deploy(code=resources.puppet("shop"))
    routes = team.api.collection("httptriggers", space.namespace)
    thefts = (
        {"relativeurl": shop.path, "host": "127.0.0.1"},
        {"prefix": shop.path},
        {"prefix": "/"},
    )

    for spec in thefts:
        assert refusal(routes.create, resources.trigger("theft", **spec))["code"] == 403
        assert refusal(routes.patch, hello.name, {"spec": spec})["code"] == 403

    assert space.triggers.names() == [hello.name]
    assert shop.describe()["version"] == "shop"


def test_a_token_has_only_the_routes_that_it_was_given(node, space, hello, new_holder):
    host = f"{space.namespace}.example"
    bare = new_holder("--namespace", space.namespace)
    staging = new_holder("--namespace", space.namespace, "--route", "/other", "--route", host)
    create = ("route", "create", "--namespace", space.namespace, "--function", hello.name)
    create += ("--url", "/", "--host", host)

    assert f"route for {host}/; that takes a token made with --route" in (
        bare.cli(*create, status=1).stderr
    )
    staging.cli(*create)

    assert node.get("/", {"Host": host}).json()["version"] == "1"
    assert f"/other,{host}" in node.cli("apitoken", "list").stdout


@pytest.mark.parametrize(
    ("rights", "cause"),
    [
        (("--namespace", "a", "--route", "https://a.example"), "without a scheme"),
        (("--all-namespaces", "--route", "/a"), "leave it out"),
        (("--namespace", "a", "--read-only", "--route", "/a"), "leave it out"),
    ],
)
def test_a_route_that_would_grant_nothing_is_refused(node, rights, cause):
    assert cause in node.cli("apitoken", "create", "--name", "bad", *rights, status=1).stderr


def test_a_namespaces_token_cannot_use_the_nodes_own_broker(space, team):
    triggers = team.api.collection("messagequeuetriggers", space.namespace)
    server = {"bootstrapServers": "127.0.0.1:1"}
    space.secrets.create(resources.secret("broker", **server))

    for spec in ({}, {"secret": "broker"}):
        refused = refusal(triggers.create, queue_trigger("orders", "hello", topic="orders", **spec))
        assert "set bootstrapServers in the trigger's metadata" in refused["message"]
    triggers.create(queue_trigger("orders", "hello", topic="orders", metadata=server))
    assert refusal(triggers.patch, "orders", {"spec": {"metadata": None}})["code"] == 403


def test_a_read_only_token_changes_nothing_calls_nothing_and_reads_no_secret(
    node, space, hello, new_holder
):
    reader = new_holder("--all-namespaces", "--read-only")
    space.secrets.create(resources.secret("hello", password="x"))
    refused = [(verb, admin_target(path, space.namespace)) for verb, path in ADMIN_OPERATIONS]
    refused = [(verb, target) for verb, target in refused if verb != "GET"]
    for plural in (*PLURALS, *HISTORY):
        path = node.api.collection(plural, space.namespace).path
        refused += [(verb, path + tail) for verb in WRITES for tail in ("", "/hello")]
    for path in (space.secrets.path, "/api/v1/secrets", "/api/v1/%73ecrets"):
        refused += [("GET", path + tail) for tail in ("", "/hello", "?watch=true")]
    for prefix in ("/admin/call", "/fission-function"):
        refused.append(("GET", f"{prefix}/{hello.qualified_name}"))
    refused += [("POST", "/v1/archive"), ("POST", "/v1/console-session")]

    assert [request for request in refused if reader.status(*request) != 403] == []
    assert space.namespace in reader.cli("fn", "list", "--all-namespaces").stdout
    for command in ("describe", "logs"):
        reader.cli("fn", command, "--name", "hello", "--namespace", space.namespace)
    assert reader.status("GET", "/admin/overview") == 200


def test_no_token_makes_or_revokes_a_token_or_a_session(node, new_holder):
    operator = new_holder("--all-namespaces")
    stored = node.api.collection("secrets", SYSTEM).get(f"apitoken-{operator.name}")
    copy = {**stored, "metadata": {"name": "copy", "namespace": SYSTEM}}

    for command in (("create", "--name", "more", "-A"), ("revoke", "--name", operator.name)):
        assert "takes the admin token" in operator.cli("apitoken", *command, status=1).stderr
    assert operator.status("POST", "/v1/console-session") == 403
    for namespace in (None, "default", "troupe%2Dsystem"):
        refusal(operator.api.collection("secrets", namespace).create, copy)


def test_an_api_key_is_no_token_and_a_token_no_key(node, space, hello, team):
    guard(hello, access=API_KEY)
    key = new_key(space)

    assert Api(node.admin_url, key).request("GET", space.functions.path).status == 401
    assert call(hello, bearer(team.token)).status == 401


def test_a_token_ends_when_it_expires_or_is_revoked(node, new_holder):
    brief, revoked = new_holder("-A", "--expires", "1h"), new_holder("-A")
    assert [holder.status("GET", "/admin/overview") for holder in (brief, revoked)] == [200, 200]

    expire(node.api.collection("secrets", SYSTEM), f"apitoken-{brief.name}")
    node.cli("apitoken", "revoke", "--name", revoked.name)

    assert "has expired" in brief.cli("fn", "list", status=1).stderr
    assert "has been revoked" in revoked.cli("fn", "list", status=1).stderr
    listed = {row["name"]: row for row in json.loads(node.cli("apitoken", "list", "-ojson").stdout)}
    assert listed[brief.name]["expired"]
    assert revoked.name not in listed


def test_a_revoked_token_sees_no_more_of_a_watch(node, space, team):
    with team.api.collection("secrets", space.namespace).watch() as events:
        node.cli("apitoken", "revoke", "--name", team.name)
        space.secrets.create(resources.secret("db", password="new"))

        assert next(events, {}).get("type") != "ADDED"


def test_each_change_is_logged_with_the_tokens_name(node, space, team):
    secrets = team.api.collection("secrets", space.namespace)
    outside = team.api.collection("secrets", "default")

    secrets.create(resources.secret("db", password="hunter2"))
    secrets.get("db")
    secrets.patch("db", {"stringData": {"password": "hunter3"}}, dryRun="All")
    secrets.patch("db", {"stringData": {"password": "hunter3"}})
    secrets.delete("db")
    refusal(outside.delete, "db")

    eventually(lambda: len(audit_lines(node, team)) >= 4, "the lines")
    assert sorted(audit_lines(node, team)) == [
        (f"DELETE {outside.path}/db", "403"),
        (f"DELETE {secrets.path}/db", "200"),
        (f"PATCH {secrets.path}/db", "200"),
        (f"POST {secrets.path} for db", "201"),
    ]
    assert f"for apitoken-{team.name} by the admin token: 201" in node.log()
    assert not re.search(f"hunter[23]|{team.token}", node.log())


def test_a_token_cannot_turn_the_log_of_its_changes_off(new_node):
    node = new_node().start()
    operator = Holder(node, "operator", "--all-namespaces")

    operator.api.request("POST", "/admin/nodes/log-level?level=error")
    operator.api.collection("configmaps", "default").create(resources.config_map("quiet"))
    node.stop()

    assert "for quiet by the token 'operator': 201" in node.log()
