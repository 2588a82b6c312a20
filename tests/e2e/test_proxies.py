"""Whose forwarding headers are believed, and the limits that stand in for a proxy's."""

import hashlib
import json
import os
import resource
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.space import Space, received_headers
from harness.waiting import eventually
from harness.wire import LAST_CHUNK, chunk, head

pytestmark = pytest.mark.local

CLAIMS = {
    "x-forwarded-for": "192.0.2.1, 198.51.100.1",
    "x-forwarded-host": "edge.test",
    "x-forwarded-proto": "https",
    "x-forwarded-port": "443",
    "x-forwarded-user": "root",
    "x-real-ip": "192.0.2.1",
    "forwarded": "for=192.0.2.1;host=edge.test",
}
CHUNKED = {"Transfer-Encoding": "chunked"}
# A body of up to 64 KiB is collected before the call, and a larger one is streamed.
BODY_LIMITS = pytest.mark.parametrize("limit", [1000, 200_000], ids=["collected", "streamed"])


def forwarding(fields):
    """The forwarding headers among those that a puppet got, none of which may come twice."""
    lowered = [(name.lower(), value) for name, value in fields]
    found = [(name, value) for name, value in lowered if "forwarded" in name or "real" in name]
    assert len(dict(found)) == len(found), found
    return dict(found)


def seen_from(address, function, claims):
    """What the function is told of a call from that loopback address."""
    options = ["--fail", "--interface", address, "--header", "Host: shop.test"]
    for name, value in claims.items():
        options += ["--header", f"{name}: {value}"]
    result = function.space.installation.curl(function.path, *options)
    assert result.returncode == 0, result.stderr
    return forwarding(json.loads(result.stdout)["headers"])


def first_hand(address):
    return {
        "x-forwarded-for": address,
        "x-forwarded-host": "shop.test",
        "x-forwarded-proto": "http",
        "forwarded": "host=shop.test;",
    }


def passed_on_by(address):
    return {**CLAIMS, "x-forwarded-for": f"{CLAIMS['x-forwarded-for']}, {address}"}


def test_by_default_nobody_is_believed(hello):
    assert seen_from("127.0.0.1", hello, CLAIMS) == first_hand("127.0.0.1")


def test_underscores_do_not_get_a_claim_through(hello):
    # Runtimes in the manner of CGI cannot tell the two spellings apart.
    claims = {name.replace("-", "_"): value for name, value in CLAIMS.items()}

    assert seen_from("127.0.0.1", hello, claims) == first_hand("127.0.0.1")


def test_only_the_named_addresses_and_ranges_are_believed(own_space):
    function = own_space("--trusted-proxies", "127.0.0.2,2001:db8::/32,127.0.1.4/30").deploy()

    for proxy in ("127.0.0.2", "127.0.1.4", "127.0.1.7"):
        assert seen_from(proxy, function, CLAIMS) == passed_on_by(proxy)
    for stranger in ("127.0.0.1", "127.0.0.3", "127.0.1.3", "127.0.1.8"):
        assert seen_from(stranger, function, CLAIMS) == first_hand(stranger)


def test_what_a_trusted_proxy_leaves_out_is_filled_in(own_space):
    proxy = "127.0.0.1"
    function = own_space(TROUPE_TRUSTED_PROXIES=proxy).deploy()
    filled = {"x-forwarded-for": proxy, "x-forwarded-proto": "http"}

    assert seen_from(proxy, function, {}) == first_hand(proxy)
    for host in ({"forwarded": "host=edge.test"}, {"x-forwarded-host": "edge.test"}):
        assert seen_from(proxy, function, host) == filled | host


def test_a_proxy_may_send_its_chain_in_several_lines(own_space):
    space = own_space("--trusted-proxies", "127.0.0.1")
    lines = {"X-Forwarded-For": "192.0.2.1", "x-forwarded-for": "198.51.100.1"}

    response = space.connect().send(head("GET", space.deploy().path, lines)).read_response()

    chain = ", ".join(received_headers(response).get_all("X-Forwarded-For"))
    assert chain == "192.0.2.1, 198.51.100.1, 127.0.0.1"


def test_whoever_has_the_admin_token_is_believed(node, hello):
    response = node.api.request("GET", f"/fission-function/{hello.qualified_name}", headers=CLAIMS)

    assert forwarding(received_headers(response).items()) == passed_on_by("127.0.0.1")


@pytest.mark.parametrize("entry", ["proxy.test", "192.0.2.0/33", "::1/129", "192.0.2.0/"])
def test_a_bad_proxy_address_stops_the_start(new_node, entry):
    assert entry in new_node("--trusted-proxies", f"127.0.0.1,{entry}").refusal()


@BODY_LIMITS
def test_a_declared_body_over_the_limit_is_refused_unread_and_starts_no_worker(own_space, limit):
    space = own_space("--max-body-bytes", limit)
    function = space.deploy()

    for expectation in ({}, {"Expect": "100-continue"}):
        start = head("POST", function.path, {"Content-Length": limit + 1, **expectation})
        assert space.connect().send(start).read_response().status == 413

    assert space.installation.state("launcher")["workers"] == []
    body = os.urandom(limit)
    assert function.call(body).ok().json()["sha256"] == hashlib.sha256(body).hexdigest()


@BODY_LIMITS
def test_a_chunked_body_is_refused_once_it_passes_the_limit(own_space, limit):
    space = own_space("--max-body-bytes", limit)
    function = space.deploy(concurrency=1)
    full = head("POST", function.path, CHUNKED) + chunk(b"x" * (limit // 10)) * 10
    wire = space.connect()

    # Neither the chunks' framing counts, nor an earlier body on the connection.
    for _ in range(2):
        assert wire.send(full + LAST_CHUNK).read_response().status == 200
    assert wire.send(full + chunk(b"x") + LAST_CHUNK).read_response().status == 413

    assert wire.read_until_closed() == b""
    assert function.call().status == 200


def test_curl_learns_of_the_limit_while_it_is_still_sending(own_space, tmp_path):
    space = own_space("--max-body-bytes", 100_000)
    path = space.deploy().path
    (tmp_path / "body").write_bytes(bytes(4 * 2**20))
    upload = ["--data-binary", f"@{tmp_path / 'body'}", "--header", "Expect:"]
    status = ["--output", tmp_path / "answer", "--write-out", "%{http_code}"]

    for framing in ([], ["--header", "Transfer-Encoding: chunked"]):
        assert space.installation.curl(path, *upload, *status, *framing).stdout == "413"


def test_the_body_limit_spares_responses_and_the_admin_listener(own_space):
    space = own_space("--max-body-bytes", 100)
    function = space.deploy()
    body = bytes(100_000)

    assert len(function.call(do="flood", chunks=10, size=1000).ok().body) == 10_000
    space.api.request("POST", f"/fission-function/{function.qualified_name}", body).ok()
    space.api.upload(body)


@pytest.mark.parametrize("flags", [(), ("--max-body-bytes", 0)], ids=["default", "0"])
def test_without_a_limit_any_length_is_welcome(own_space, flags):
    space = own_space(*flags)
    fields = {"Content-Length": 2**40, "Expect": "100-continue"}

    wire = space.connect().send(head("POST", space.deploy().path, fields))

    assert wire.read_head().status == 100


def open_descriptors(node):
    return {int(name) for name in os.listdir(f"/proc/{node.pid}/fd")}


@contextmanager
def descriptors_below(node, limit):
    if b"__ubsan_handle" in Path(f"/proc/{node.pid}/exe").read_bytes():
        pytest.skip("UBSan needs a pipe to check an object's type, and reports a fault without one")
    original = resource.prlimit(node.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(node.pid, resource.RLIMIT_NOFILE, (limit, original[1]))
    try:
        yield
    finally:
        resource.prlimit(node.pid, resource.RLIMIT_NOFILE, original)


def test_a_node_that_runs_out_of_descriptors_makes_clients_wait_and_recovers(own_space):
    space = own_space("--io-threads", 1, "--header-timeout", "10m")
    node, function = space.installation, space.deploy()
    worker = function.worker()
    limit = max(open_descriptors(node)) + 10

    with descriptors_below(node, limit):
        wires = [space.connect() for _ in range(limit)]
        eventually(lambda: len(open_descriptors(node)) == limit, "the descriptors to run out")

        # Each client that leaves makes room for one that waits.
        for wire in wires:
            assert wire.send(head("GET", "/router-healthz")).read_response().status == 200
            wire.close()

        assert function.worker() == worker
    assert space.deploy("later").call().status == 200


def test_a_crowd_larger_than_the_descriptor_limit_leaves_room_for_calls_and_the_admin(new_node):
    limit = 256
    node = new_node("--io-threads", 1, "--header-timeout", "10m").start(descriptors=limit)
    space = Space(node)
    try:
        wires = [space.connect() for _ in range(limit + 50)]
        function = space.deploy(concurrency=1)

        # The first call starts a worker while the crowd is at its largest.
        for wire in wires:
            assert wire.send(head("GET", function.path)).read_response().status == 200
            wire.close()
    finally:
        space.hang_up()
