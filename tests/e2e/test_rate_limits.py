"""A route's `rateLimit`. Most limits here are per day, so that nothing comes back during a test."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.api import refusal
from harness.credentials import call, guard
from harness.waiting import Stopwatch, settles

HOUR = 3600


def daily(requests, **more):
    return {"requests": requests, "per": "24h", **more}


def statuses(function, header, *values):
    return [call(function, {header: value}).status for value in values]


@pytest.mark.local("it calls from two loopback addresses")
def test_each_address_gets_its_burst_and_then_is_told_when_to_return(space, hello, witness):
    guard(hello, rateLimit=daily(24, burst=2))
    runs, since = witness.counter(), Stopwatch()

    answers = [hello.call(visit=runs) for _ in range(4)]

    assert [answer.status for answer in answers] == [200, 200, 429, 429]
    assert len(runs.visits) == 2
    # A refused call does not put the time off.
    assert HOUR - since.seconds <= int(answers[-1].headers["Retry-After"]) <= HOUR
    assert statuses(hello, "X-Forwarded-For", "192.0.2.1") == [429]
    space.installation.curl(hello.path, "--fail", "--interface", "127.0.0.2").check_returncode()
    over_http2 = space.installation.curl(hello.path, "--include", "--http2-prior-knowledge")
    assert over_http2.stdout.startswith("HTTP/2 429")
    assert "retry-after: " in over_http2.stdout


def test_each_value_of_a_header_counts_for_itself_and_its_absence_by_address(hello):
    guard(hello, rateLimit=daily(1, by="header:X-Tenant"))

    assert statuses(hello, "x-tenant", "a", "b", "a", "127.0.0.1") == [200, 200, 429, 200]
    assert [call(hello).status, *statuses(hello, "X-Tenant", "")] == [200, 429]


@pytest.mark.local
def test_behind_a_trusted_proxy_the_clients_address_counts(own_space):
    hello = own_space("--trusted-proxies", "127.0.0.1,10.0.0.0/8").deploy()
    guard(hello, rateLimit=daily(1))

    def via_proxy(*hops):
        return statuses(hello, "X-Forwarded-For", *hops)

    assert via_proxy("192.0.2.1", "192.0.2.2", "192.0.2.1, 10.0.0.7") == [200, 200, 429]
    # A client can put anything before its own address.
    assert via_proxy("192.0.2.3, 192.0.2.1") == [429]
    assert via_proxy("2001:db8::1", "2001:db8::2", "2001:db8:0:1::1") == [200, 429, 200]


def test_calls_at_once_on_many_connections_get_exactly_the_limit(hello):
    hello.update(requestsPerPod=20)
    guard(hello, rateLimit=daily(20))

    with ThreadPoolExecutor(8) as clients:
        counts = Counter(clients.map(lambda _: hello.call().status, range(60)))

    assert counts == {200: 20, 429: 40}


def test_a_count_belongs_to_one_route_and_lasts_until_its_limit_changes(space, hello):
    guard(hello, rateLimit=daily(1))
    space.route("other", relativeurl=space.path("/other"), rateLimit=daily(1))
    hello.call().ok()

    space.get("/other").ok()
    guard(hello, methods=["GET"])
    assert hello.call().status == 429

    space.cli("route", "update", "--name", "hello", "--rate-limit", "1/h")
    assert [hello.call().status for _ in range(2)] == [200, 429]

    space.cli("route", "update", "--name", "hello", "--rate-limit", "none")
    hello.call().ok()


def test_the_allowance_comes_back(hello):
    guard(hello, rateLimit={"requests": 4, "burst": 1})
    since = Stopwatch()
    hello.call().ok()

    settles(lambda: hello.call().status, 200)

    assert since.seconds >= 0.25


def test_a_mistake_in_a_limit_is_refused(space):
    for limit, field in (
        ({}, "requests"),
        ({"requests": 0}, "requests"),
        ({"requests": 1, "per": "25h"}, "per"),
        ({"requests": 1, "per": "10ms"}, "per"),
        ({"requests": 1, "period": "1m"}, "period"),
        (daily(1, burst=366), "burst"),
        (daily(1, by="key"), "by"),
        (daily(1, by="header:"), "by"),
    ):
        status = refusal(space.route, "bad", prefix=space.path("/bad"), rateLimit=limit)
        assert re.search(rf"spec\.rateLimit\W{field}\b", status["message"])
