"""docs/openapi.yaml is valid, and says neither more nor less than a node does."""

import pytest
from openapi_spec_validator import validate

from harness import admin, builds, past, resources
from harness.client import request, with_query
from harness.ledger import ASYNC, LATER
from harness.openapi import DOCUMENT, OPERATIONS, check, fields, resolved
from harness.waiting import eventually, settles

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local("the cluster suite holds its answers against the same file")

DRAIN = ("POST", "/admin/nodes/drain")
RESTART = ("POST", "/admin/nodes/restart")
# Reads come first, and what ends the node's process last.
IN_ORDER = sorted(OPERATIONS, key=lambda each: (each[0], each == DRAIN, each == RESTART))
REQUIRED = {
    "/admin/actors/restart": {"kind": "canary"},
    "/admin/nodes/log-level": {"level": "info"},
    "/admin/functions/{namespace}/{name}/rollback": {"to": "hello-v1"},
    "/admin/sync": {"kind": "functions"},
}
# By the start of the path. These name what `make_keys_and_runs` leaves.
REQUIRED_IN_NAMESPACE = {
    "/admin/keys/delete": {"function": "cart", "key": "absent"},
    "/admin/keys/": {"function": "cart", "key": "ada"},
    "/admin/runs/retry": {"id": "failing"},
    "/admin/runs/": {"id": "waiting", "signal": "other"},
}
# It chooses nothing, so that the dead letter stays for the requests that follow.
SELECTION = b'{"function": "absent"}'
BODIES = dict.fromkeys(
    ("/admin/stored-calls/cancel", "/admin/dlq/redrive", "/admin/dlq/purge"), SELECTION
)
# These take a second node, or something that does not answer. test_admin_actors.py has the
# latter, and the cluster suite both.
NOT_IN_A_SOUND_NODE = ("Gaps[]", "Node.links[]", "Node.error", "Actor.error")
NOT_IN_A_SOUND_NODE += ("Release.unconfirmed", "Overview.problems[]")

CART = """
from troupe import actor

def main():
    actor.state["n"] = 1
    actor.set_alarm("1h")
    return "ok"
"""
# The history of the run "child" has every member that a record can have.
FLOW = """
from troupe import ChildError, signal, workflow

def main(role):
    if role == "failing":
        raise ValueError("no")
    if role == "waiting":
        return workflow.wait_for("go", timeout="1h")
    if role == "parent":
        return workflow.child("flow", "child")
    workflow.wait_for("absent", timeout="1ms")
    signal("flow", workflow.id, "go", 1)
    workflow.wait_for("go")
    try:
        workflow.child("flow", "failing")
    except ChildError:
        return "done"
"""


def store(function, headers=None, **orders):
    function.space.installation.get(function.target(**orders), {**ASYNC, **(headers or {})}).ok()


def dead_letters(space):
    return admin.view(space.api, "dlq/list", namespace=space.namespace, function="hello")[
        "messages"
    ]


def make_dead_letter(function):
    store(function, status=400)
    eventually(lambda: dead_letters(function.space), "a dead letter")


def show_run(space, run_id):
    return admin.view(space.api, "runs/show", namespace=space.namespace, id=run_id)


def start_run(space, role, state):
    space.cli("workflow", "run", "--name", "flow", "--id", role, "--input", f'"{role}"')

    def progress():
        run = show_run(space, role)
        return run["state"], run["attempts"] > 0

    settles(progress, (state, True))


def make_keys_and_runs(space):
    cart = space.deploy("cart", CART, "python", keyed={"from": "query:user", "ttl": "1d"})
    cart.call(user="ada").ok()
    space.deploy("flow", FLOW, "python", handler="workflow")
    start_run(space, "waiting", "waiting")
    start_run(space, "failing", "failed")


def required(space, template):
    for start, query in REQUIRED_IN_NAMESPACE.items():
        if template.startswith(start):
            return {"namespace": space.namespace, **query}
    if template.endswith("/show"):
        return {"namespace": space.namespace, "id": dead_letters(space)[0]["id"]}
    return {"namespace": space.namespace} if template in BODIES else REQUIRED.get(template, {})


def ask(space, method, template, /, **query):
    path = template.format(namespace=space.namespace, name="hello")
    target = with_query(path, required(space, template) | query)
    response = space.api.request(method, target, BODIES.get(template))
    return response, check(method, path, response)


def parameters():
    for (method, template), operation in OPERATIONS.items():
        for parameter in map(resolved, operation.get("parameters", [])):
            schema = resolved(parameter["schema"])
            yield method, template, parameter["name"], resolved(schema.get("items", schema))


def objects_in(part):
    if isinstance(part, dict):
        yield part
        part = list(part.values())
    if isinstance(part, list):
        for inner in part:
            yield from objects_in(inner)


def test_the_file_is_valid_openapi():
    validate(DOCUMENT)


def test_no_schema_but_a_base_leaves_unsaid_whether_it_takes_other_fields():
    closers = {"additionalProperties", "unevaluatedProperties"}
    described = [part for part in objects_in(DOCUMENT) if "properties" in part]

    left_open = [part for part in described if closers.isdisjoint(part)]

    schemas = DOCUMENT["components"]["schemas"]
    bases = ("FunctionRow", "StoredCallRow", "KeyRow", "RunRow")
    assert left_open == [schemas[name] for name in bases]


def test_the_node_has_the_same_paths(node):
    refused = node.api.request("GET", "/admin/no-such-view")

    assert refused.status == 404
    documented = set(DOCUMENT["paths"]) - {"/metrics", "/v1/console-session"}
    assert sorted(refused.json()["details"]["paths"]) == sorted(documented)


def test_the_node_refuses_every_other_method(space, hello):
    statuses = {
        (method, template): space.api.request(
            method, template.format(namespace=space.namespace, name="hello")
        ).status
        for template in DOCUMENT["paths"]
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        if (method, template) not in OPERATIONS
    }

    assert {each: status for each, status in statuses.items() if status != 405} == {}


def test_each_operation_takes_the_tokens_that_it_names(own_space):
    space = own_space()
    node = space.installation
    hello = space.deploy()
    make_dead_letter(hello)
    make_keys_and_runs(space)
    hello.replace_code(resources.puppet("2"))
    reader = node.cli("apitoken", "create", "--name", "reader", "-A", "--read-only").stdout.strip()
    session = admin.new_session(node.api, state="true")["token"]
    # The one request that is let through to drain the node comes last.
    tokens = {"": "", "apiToken": reader, "sessionToken": session}

    for method, template in IN_ORDER:
        ways = OPERATIONS[method, template].get("security", DOCUMENT["security"])
        path = template.format(namespace=space.namespace, name="hello")
        target = with_query(path, required(space, template))
        for scheme, token in tokens.items():
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            response = request(node.admin_url, method, target, BODIES.get(template), headers)
            only_reads = scheme == "apiToken" and (method != "GET" or "/ledger/" in template)
            is_let_in = {} in ways or ({scheme: []} in ways and not only_reads)
            success = 202 if (method, template) == DRAIN else 200
            expected = success if is_let_in else 403 if token else 401
            assert response.status == expected, (method, template, scheme, response)
            check(method, path, response)
    node.wait()


def test_each_parameter_takes_the_values_that_it_names_and_no_others(own_space):
    space = own_space()
    space.deploy()
    make_keys_and_runs(space)
    tried, wrong = set(), []

    for method, template, name, schema in parameters():
        good = schema.get("enum", []) + [schema[k] for k in ("minimum", "maximum") if k in schema]
        bad = ["nonsense"] if good else []
        bad += [schema["minimum"] - 1, 1.5, 2**64] if "minimum" in schema else []
        bad += [schema["maximum"] + 1] if "maximum" in schema else []
        for value in good + bad:
            tried.add(name)
            response, _ = ask(space, method, template, **{name: value})
            is_refused_by_name = response.status == 400 and name in response.json()["message"]
            if not (response.status == 200 if value in good else is_refused_by_name):
                wrong.append((template, name, value, response))

    assert tried >= {"level", "limit", "offset"}
    assert wrong == []


def test_a_node_sends_every_documented_field_and_no_other(own_space, nats, new_queue, witness):
    space, build_gate = own_space(), witness.gate()
    node = space.installation
    package = builds.serving(space)
    hello = package.function
    space.environments.patch("puppet", {"spec": {"runtime": {"image": "another"}}})
    hello.update(functionTimeout=50)
    space.cli("alias", "create", "--name", "prod", "--function", "hello", "--version", 1)
    space.deploy("raising", "def main(): 1 / 0", "python")
    space.timers.create(resources.timer("failing", "@every 1s", "raising"))
    eventually(
        lambda: admin.listed(node.api, "triggers", search="failing")[0].get("lastErrorTime"),
        "a failed run",
    )
    hello.call(do="say", text='{"requestId": "a", "level": "info", "msg": "a line"}').ok()
    hello.call(status=500)
    space.timers.create(resources.timer("tick", "@yearly"))
    queue = new_queue(nats, within=space).prepare()
    queue.subscribe()
    queue.deliver(b"order")
    package.replace_source(builds.source("2", gate=build_gate))
    build_gate.visit()
    settles(package.status, "running")
    admin.await_logged(hello, "a line")
    admin.details_after(hello, 2)
    eventually(lambda: admin.listed(node.api, "triggers", kind="queue")[0].get("lag"), "the lag")

    eventually(lambda: past.history(hello)["failures"], "the failure to be stored")
    make_dead_letter(hello)
    store(hello, LATER)
    make_keys_and_runs(space)
    start_run(space, "parent", "succeeded")
    child = show_run(space, show_run(space, "parent")["steps"][0]["child"])

    documented = set()
    _, sent = ask(space, "GET", "/admin/history", namespace=space.namespace, name="hello")
    sent |= ask(space, "GET", "/admin/runs/show", id=child["id"])[1]
    sent |= ask(space, "GET", "/admin/stored-calls/show", id=child["call"])[1]
    for method, template in IN_ORDER:
        response, found = ask(space, method, template)
        answer = resolved(OPERATIONS[method, template]["responses"][str(response.ok().status)])
        [content] = answer["content"].values()
        documented |= fields(content["schema"], template)
        sent |= found
    build_gate.open()
    node.wait()

    assert {
        field for field in documented - sent if not field.startswith(NOT_IN_A_SOUND_NODE)
    } == set()
