"""How a function calls another in plain HTTP, and what its token does not open."""

import threading

import pytest

from harness import openapi, resources
from harness.client import request
from harness.credentials import API_KEY, bearer, guard
from harness.ledger import ASYNC, LATER, Insider, Ticket, refused
from harness.waiting import settles

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
DEPTH = "X-Fission-Invocation-Depth"
DEEPEST = 32


@pytest.fixture
def insider(hello):
    return Insider(hello)


@pytest.mark.parametrize("mode", [{}, ASYNC], ids=["call", "send"])
def test_a_function_reaches_another_that_has_no_route(space, insider, orders, mode):
    space.triggers.delete("orders")
    passed_on = {
        "X-Fission-Request-ID": "request-7",
        "traceparent": f"00-{TRACE}-00f067aa0ba902b7-01",
        "tracestate": "shop=1",
        "X-Troupe-Auth-Subject": "root",
        "X-Troupe-Authorization": "Basic own",
        DEPTH: "4",
    }

    answer = insider.request("PUT", "/v1/call/orders/7?paid=yes", b"order", passed_on | mode)

    call = orders.call()
    assert (call.method, call.target, call.body) == ("PUT", "/7?paid=yes", b"order")
    expected = {
        "X-Fission-Request-ID": ["request-7"],
        "tracestate": ["shop=1"],
        "X-Troupe-Auth-Type": ["function"],
        "X-Troupe-Auth-Subject": ["hello"],
        "Authorization": None if mode else ["Basic own"],
        "X-Troupe-Authorization": None,
        DEPTH: ["5"],
    }
    assert {name: call.headers.get_all(name) for name in expected} == expected
    assert TRACE in call.headers["traceparent"]
    assert insider.token not in str(call.headers)
    if mode:
        ticket = Ticket(space, answer)
        ticket.reach("succeeded")
        answer = insider.request("GET", ticket.location)
    assert (answer.status, answer.body) == (200, b"order")


def test_a_caller_can_tell_whose_failure_it_got(space, insider, orders):
    orders.react = lambda call: call.answer(404, b"no such order")
    space.deploy("broken", b"not a puppet's code")

    own = insider.request("GET", "/v1/call/orders")

    assert (own.status, own.body, own.headers["X-Troupe-Error"]) == (404, b"no such order", None)
    for mode in ({}, ASYNC):
        assert refused(insider.request("GET", "/v1/call/missing", None, mode)) == (404, "not_found")
    assert insider.request("GET", "/v1/call/broken").failure[2] == "specialization_failed"


def test_a_call_may_name_an_alias_or_a_version(space, insider):
    orders = space.deploy("orders")
    orders.call().ok()
    space.cli("alias", "create", "--name", "prod", "--function", "orders", "--version", 1)
    orders.replace_code(resources.puppet("2"))

    def served(name):
        return insider.request("GET", f"/v1/call/{name}").ok().json()["version"]

    settles(lambda: served("orders"), "2")
    assert served("orders:prod") == served("orders:orders-v1") == "1"


def test_the_token_is_there_while_the_code_loads(space, orders):
    code = """
import os
from urllib.request import ProxyHandler, Request, build_opener

with open(os.environ["TROUPE_TOKEN_PATH"]) as file:
    headers = {"Authorization": "Bearer " + file.read()}
call = Request(os.environ["TROUPE_URL"] + "/v1/call/orders", b"loading", headers)
ANSWER = build_opener(ProxyHandler({})).open(call).read()

def main():
    return ANSWER
"""
    assert space.deploy("eager", code, "python").call().ok().body == b"loading"


def test_nothing_but_a_functions_token_opens_the_listener(space, insider, orders):
    changed = insider.token[:-1] + ("0" if insider.token[-1] != "0" else "1")
    renamed = insider.token.replace("hello", "orders")
    wrong = {changed, renamed, insider.token[:-1], space.installation.token} - {insider.token}

    for target in ("/v1/call/orders", "/v1/eventing/topic/publish?topic=news"):
        assert refused(request(insider.url, "POST", target, b"")) == (401, "unauthorized")
        for token in wrong:
            answer = request(insider.url, "POST", target, b"", bearer(token))
            assert refused(answer) == (403, "forbidden"), (token, target)
    assert (orders.calls, orders.loads) == ([], 0)


def test_a_token_opens_nothing_outside_its_namespace(new_space, new_receiver, insider):
    foreign = new_receiver("orders", new_space())
    name = foreign.function.qualified_name
    targets = [
        f"/v1/call/{tail}" for tail in ("orders", name, name.replace("/", "%2F"), f"../{name}")
    ]
    targets += [f"/v1/call/orders?namespace={foreign.space.namespace}", foreign.path]
    targets += [f"/fission-function/{name}", f"/admin/call/{name}"]

    for target in targets:
        for mode in ({}, ASYNC):
            assert insider.request("POST", target, b"", mode).status in (400, 404), target

    assert (foreign.loads, foreign.records()) == (0, [])


def test_a_token_opens_no_admin_route_and_no_guarded_one(space, insider, orders):
    node, scope = space.installation, f"namespace={space.namespace}"
    routes = [
        (method, f"{path.format(namespace=space.namespace, name='hello')}?{scope}")
        for method, path in openapi.OPERATIONS
        if path.startswith("/admin/")
    ]
    routes += [("GET", space.secrets.path), ("GET", "/v1/archive")]
    routes += [("GET", f"/v1/async/dlq/list?{scope}"), ("GET", f"/admin/ledger/export?{scope}")]
    guard(orders.function, access=API_KEY)

    for method, target in routes:
        assert insider.request(method, target).status == 404, target
        assert request(node.admin_url, method, target, None, bearer(insider.token)).status == 401
    assert insider.request("GET", "/metrics").status == 404
    assert node.get(orders.path, bearer(insider.token)).status == 401
    assert node.get("/v1/call/orders", bearer(insider.token)).status == 404


def test_a_function_cannot_read_or_cancel_what_another_has_sent(space, new_space, insider, orders):
    neighbour, namesake = Insider(space.deploy("neighbour")), Insider(new_space().deploy())
    namesake.function.space.deploy("orders")
    headers = {**ASYNC, **LATER, "Idempotency-Key": "7"}

    own, other = (
        Ticket(space, sender.request("POST", "/v1/call/orders", b"", headers))
        for sender in (insider, neighbour)
    )

    assert own.id != other.id
    for method in ("GET", "DELETE"):
        for stranger in (neighbour, namesake):
            assert refused(stranger.request(method, own.location)) == (404, "not_found")
    assert insider.request("GET", own.location).status == 202


def test_a_token_ends_with_its_function_even_if_the_name_comes_back(space, insider, orders):
    insider.request("GET", "/v1/call/orders").ok()

    space.functions.delete("hello")
    settles(lambda: insider.request("GET", "/v1/call/orders").status, 403)
    space.functions.create(resources.function("hello"))

    Insider(insider.function).request("GET", "/v1/call/orders").ok()
    assert insider.request("GET", "/v1/call/orders").status == 403


@pytest.mark.parametrize("mode", [{}, ASYNC], ids=["call", "send"])
def test_a_chain_that_feeds_itself_is_stopped(insider, orders, mode):
    refusals = []

    def pass_on(call):
        headers = {DEPTH: call.headers[DEPTH], **mode}
        answer = insider.request("POST", "/v1/call/orders", b"", headers)
        if answer.status >= 400:
            refusals.append(answer)
        call.answer()

    orders.react = lambda call: threading.Thread(target=pass_on, args=(call,)).start()

    insider.request("POST", "/v1/call/orders", b"", mode).ok()

    settles(lambda: list(map(refused, refusals)), [(508, "chain_too_deep")])
    assert [int(call.headers[DEPTH]) for call in orders.calls] == list(range(1, DEEPEST + 1))
    assert str(DEEPEST) in refusals[0].json()["error"]


def test_only_a_long_delay_begins_a_new_chain(insider, orders):
    def send(depth, delay):
        headers = {**ASYNC, DEPTH: depth, "X-Troupe-Delay": delay}
        return insider.request("POST", "/v1/call/orders", b"", headers)

    event = insider.request("POST", "/v1/eventing/topic/publish?topic=t", b"", {DEPTH: "32"})

    assert refused(send("32", "59s")) == refused(event) == (508, "chain_too_deep")
    assert send("32", "1m").status == 202
