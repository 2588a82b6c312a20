"""What is accepted as an asynchronous call, when it is made, and what its function gets."""

import os
import re

import pytest

from harness.callee import hold
from harness.credentials import API_KEY, guard, new_key
from harness.ledger import ASYNC, LARGEST_BODY, LATER, Ticket, on_both, refused, seconds_until_due
from harness.waiting import Stopwatch
from harness.wire import LAST_CHUNK, chunk, head

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

DAY = 24 * 3600
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def invocation(call):
    names = ("Id", "Attempt", "Depth")
    return [
        value for name in names for value in call.headers.get_all(f"X-Fission-Invocation-{name}")
    ]


@on_both
def test_a_call_is_accepted_before_its_function_answers(orders):
    orders.react = hold

    response = orders.offer(b"order", {"X-Fission-Invoke-Mode": "ASYNC"})

    ticket = Ticket(orders.space, response)
    digits = re.fullmatch("asyncinv/([0-9a-f]{32})", ticket.id)[1]
    assert response.json() == {"invocationId": response.headers["X-Fission-Invocation-Id"]}
    assert ticket.location == f"{orders.path}?troupe-call=POST-{digits}"
    assert (orders.call().body, invocation(orders.call())) == (b"order", [ticket.id, "1", "0"])
    orders.call().answer(201, b"bill")
    result = ticket.result()
    assert (result.status, result.body) == (201, b"bill")


def test_the_function_gets_what_a_plain_call_would_have_brought(space, orders):
    space.route("user", "orders", relativeurl=space.path("/users/{id}"), methods=["PUT"])
    headers = {
        "Host": "shop.test",
        "Content-Type": "text/csv",
        "Stripe-Signature": "t=1,v1=abc",
        "X-Fission-Request-ID": "request-7",
    }
    varying = re.compile("x-fission-invocation-|traceparent|.*resourceversion", re.IGNORECASE)

    def seen(call):
        fields = {(k.lower(), v) for k, v in call.headers.items() if not varying.match(k)}
        return {call.method, call.target, call.body, *fields}

    for target in (space.path("/users/ada?a=1&b=%20"), f"{orders.path}/deep/a%2Fb?x"):
        space.installation.request("PUT", target, b"1,2", headers).ok()
        Ticket(space, space.installation.request("PUT", target, b"1,2", headers | ASYNC)).result()

        plain, stored = orders.calls[-2:]
        assert seen(stored) == seen(plain)
    assert orders.call(2).headers["X-Fission-Params-Id"] == "ada"


def test_repeated_headers_and_the_trace_are_replayed(space, orders):
    fields = {**ASYNC, "traceparent": f"00-{TRACE}-00f067aa0ba902b7-01", "Note": "1\r\nNote: 2"}

    space.connect().send(head("GET", orders.path, fields)).read_response().ok()

    call = orders.call()
    assert (call.method, call.headers.get_all("Note")) == ("GET", ["1", "2"])
    assert TRACE in call.headers["traceparent"]


def test_the_callers_identity_is_replayed_and_no_credential_is_stored(space, orders):
    guard(orders.function, access=API_KEY)
    orders.react = hold
    names = ("Authorization", "Proxy-Authorization", "Cookie", "X-Troupe-Authorization")
    credentials = {name: os.urandom(12).hex() for name in names} | {"X-API-Key": new_key(space)}

    ticket = orders.send(headers=credentials | {"X-Troupe-Auth-Subject": "root"})

    headers = orders.call().headers
    assert headers.get_all("X-Troupe-Auth-Type") == ["apiKey"]
    assert headers.get_all("X-Troupe-Auth-Subject") == ["partner"]
    kept = f"{headers.items()} {ticket.record()}"
    files = [file.read_bytes() for file in space.installation.data_dir.glob("ledger.db*")]
    for name, secret in credentials.items():
        assert secret not in kept, name
        assert not any(secret.encode() in content for content in files), name


def test_a_route_refuses_a_caller_before_anything_is_stored(orders):
    guard(orders.function, access=API_KEY)

    assert orders.offer().status == 401
    assert orders.records() == []


def test_a_client_cannot_pose_as_a_stored_call(space, orders):
    forged = {f"X-Fission-Invocation-{name}": "7" for name in ("Id", "Attempt", "Depth")}

    space.installation.get(orders.path, forged).ok()
    ticket = orders.send(headers=forged)

    assert [name for name in forged if name in orders.call(1).headers] == []
    assert invocation(orders.call(2)) == [ticket.id, "1", "0"]


def test_a_route_can_store_every_call_or_none(space, orders):
    guard(orders.function, invocationMode="async")
    assert Ticket(space, orders.function.call(b"hook")).result().body == b"hook"

    guard(orders.function, invocationMode="sync")
    assert refused(orders.offer()) == (400, "bad_request")
    assert space.installation.request("POST", orders.path, b"now", LATER).body == b"now"
    assert orders.call(2).headers["X-Troupe-Delay"] == "1h"


@pytest.mark.parametrize("prefix", ["/fission-function", "/admin/call"])
def test_the_admin_listener_stores_calls_too(space, orders, prefix):
    target = f"{prefix}/{orders.function.qualified_name}"

    ticket = Ticket(space, space.api.request("POST", target, b"order", ASYNC))

    ticket.reach("succeeded")
    assert space.api.request("GET", ticket.location).ok().body == b"order"
    assert space.installation.token not in str(orders.call().headers)
    assert space.api.request("POST", f"{target}-not", b"order", ASYNC).status == 404


def test_any_body_up_to_16_mib_arrives_whole(space, orders):
    orders.react = lambda call: call.answer(200, b"")
    bodies = [b"", bytes(range(256)), os.urandom(LARGEST_BODY)]
    chunked = head("POST", orders.path, {**ASYNC, "Transfer-Encoding": "chunked"})

    for body in bodies:
        orders.send(body).result().ok()
    space.connect().send(chunked + chunk(b"in ") + chunk(b"bits") + LAST_CHUNK).read_response().ok()

    orders.await_done(4)
    assert orders.bodies == [*bodies, b"in bits"]


@pytest.mark.sanitize
def test_a_body_that_is_too_large_or_breaks_off_is_not_stored(space, orders):
    def begin(**framing):
        return space.connect().send(head("POST", orders.path, ASYNC | framing))

    begin(**{"Content-Length": 10}).send(b"half").close()
    announced = begin(**{"Content-Length": LARGEST_BODY + 1})
    unannounced = begin(**{"Transfer-Encoding": "chunked"}).send(chunk(bytes(LARGEST_BODY + 1)))

    assert refused(announced.read_response()) == (413, "too_large")
    assert refused(unannounced.read_response()) == (413, "too_large")
    whole = orders.send()
    assert [record["id"] for record in orders.records()] == [whole.id]


def test_a_sender_that_expects_100_continue_or_speaks_http2_is_served(space, orders):
    fields = {**ASYNC, "Content-Length": 5, "Expect": "100-continue"}
    wire = space.connect().send(head("POST", orders.path, fields))
    assert wire.read_head().status == 100
    assert Ticket(space, wire.send(b"first").read_response()).result().body == b"first"

    options = ("--http2-prior-knowledge", "-H", "X-Fission-Invoke-Mode: async", "--data", "second")
    result = space.installation.curl(orders.path, *options, "-w", "%{stderr}%{http_code}")

    assert (result.stderr, orders.call(2).body) == ("202", b"second")


def test_what_cannot_be_replayed_or_understood_is_refused(space, orders):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "dGhlIHNhbXBsZSBub25jZQ=="
    unfit = [{"X-Troupe-Delay": delay} for delay in ("soon", "-1s", "90", "367d", "9" * 30 + "h")]

    assert refused(space.installation.get(orders.path, ASYNC | upgrade)) == (400, "bad_request")
    for headers in (*unfit, {"Idempotency-Key": "k" * 256}):
        assert refused(orders.offer(headers=headers)) == (400, "bad_request"), headers
    assert orders.records() == []


def test_a_delayed_call_waits_its_time_and_holds_up_no_other(orders):
    distant = orders.send(b"distant", LATER)
    clock = Stopwatch()

    orders.send(b"soon", {"X-Troupe-Delay": "300ms"})

    assert orders.call().body == b"soon"
    assert clock.seconds >= 0.299
    assert distant.read().json() == {"invocationId": distant.id, "state": "waiting", "attempts": 0}


def test_a_delay_may_be_a_year_whatever_the_greatest_age(orders):
    for delay, seconds in {"1h30m": 5400, "30d": 30 * DAY, "366d": 366 * DAY}.items():
        record = orders.send(headers={"X-Troupe-Delay": delay}).record()

        assert (record["state"], seconds_until_due(record)) == (
            "waiting",
            pytest.approx(seconds, abs=1),
        )
