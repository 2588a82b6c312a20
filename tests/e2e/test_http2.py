"""HTTP/2 on the public listener: as real clients meet it, and then frame by frame."""

import hashlib
import json
import random
import socket
from contextlib import suppress

import pytest
from hyperframe.frame import (
    ContinuationFrame,
    DataFrame,
    HeadersFrame,
    RstStreamFrame,
    SettingsFrame,
    WindowUpdateFrame,
)

from harness import resources
from harness.certificates import Authority
from harness.edge import curl, output_of
from harness.frames import FIRST_WINDOW, GREETING, WIDEST_WINDOW, Code, Frames
from harness.node import Node
from harness.space import Space
from harness.waiting import eventually, settles
from harness.wire import CutShortError

pytest_plugins = ["harness.browser"]

MAX_STREAMS = 128
MAX_RESETS = 1000
PRIOR_KNOWLEDGE = "--http2-prior-knowledge"
CHUNKED = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
# More than the buffers of two sockets on loopback hold.
FLOOD = {"do": "flood", "chunks": 64, "size": 2**20}


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A roomy function on a node whose listeners speak TLS."""
    authority = Authority(tmp_path_factory.mktemp("authority"))
    pair = authority.issue("node", "127.0.0.1")
    flags = ["--tls-cert", pair.certificate, "--tls-key", pair.key]
    flags += ["--admin-tls-cert", pair.certificate, "--admin-tls-key", pair.key]
    with Node(tmp_path_factory.mktemp("node"), *flags).trust(authority.certificate) as node:
        yield Space(node).deploy(requestsPerPod=200)


def connect(space):
    return Frames(space.connect()).greet()


def described(stream):
    assert (stream.status, stream.ended) == (200, True), stream
    return json.loads(stream.body)


def test_curl_calls_a_function_with_prior_knowledge(space, hello):
    url = space.installation.url + hello.path + "/a%20b?c=d"
    options = ["--header", "Host: shop.example", "--data", "text", "-w", "\n%{http_version}"]

    body, version = curl(url, PRIOR_KNOWLEDGE, *options).splitlines()

    account = json.loads(body)
    assert version == b"2"
    assert (account["method"], account["target"]) == ("POST", "/a%20b?c=d")
    assert account["sha256"] == hashlib.sha256(b"text").hexdigest()
    assert dict(account["headers"])["X-Forwarded-Host"] == "shop.example"


@pytest.mark.local
@pytest.mark.parametrize(
    ("option", "version"), [("--http2", "2"), ("--http1.1", "1.1"), ("--no-alpn", "1.1")]
)
def test_curl_chooses_the_version_by_alpn(secure, option, version):
    result = secure.space.installation.curl(secure.path, option, "-w", "\n%{http_version}")

    body, spoken = result.stdout.splitlines()
    assert spoken == version
    assert dict(json.loads(body)["headers"])["X-Forwarded-Proto"] == "https"


@pytest.mark.local
def test_the_admin_listener_does_not_offer_http2(secure):
    url = secure.space.installation.admin_url + "/healthz"

    assert curl(url, "--insecure", "--http2", "-w", "\n%{http_version}").endswith(b"\n1.1")


@pytest.mark.local
def test_h2load_gets_every_answer_with_many_streams_at_once(secure, node, space):
    plain = space.deploy(requestsPerPod=200)

    for url in (secure.space.installation.url + secure.path, node.url + plain.path):
        report = output_of(
            "h2load", "--requests=400", "--clients=2", "--max-concurrent-streams=32", url
        )

        assert b"Application protocol: h2" in report
        assert b"400 succeeded, 0 failed" in report
        assert b"status codes: 400 2xx" in report


@pytest.mark.local
def test_chromium_loads_a_page_and_its_calls_over_http2(secure, browser):
    script = """async path => {
      const echo = async body => (await fetch(path, {method: "POST", body})).text();
      const sent = Array.from({length: 20}, (_, n) => String(n).repeat(10_000));
      const received = await Promise.all(sent.map(echo));
      return sent.every((text, n) => text === received[n]);
    }"""
    protocols = "() => performance.getEntries().flatMap(entry => entry.nextHopProtocol ?? [])"

    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.goto(secure.space.installation.url + secure.path)

        assert page.evaluate(script, secure.target(do="echo"))
        eventually(lambda: len(page.evaluate(protocols)) > 20, "the timings of the calls")
        assert set(page.evaluate(protocols)) == {"h2"}


@pytest.mark.local
@pytest.mark.parametrize("version", ["--http2", "--http1.1"])
def test_trailers_reach_the_client(secure, version):
    target = secure.target(do="recite", text=CHUNKED + "4\r\nbody\r\n0\r\nx-sum: 42\r\n\r\n")

    result = secure.space.installation.curl(target, version, "--no-buffer", "--dump-header", "-")

    assert result.stdout.partition("\n\n")[2].strip() == "bodyx-sum: 42"


@pytest.mark.local
@pytest.mark.sanitize
def test_bodies_far_beyond_the_windows_pass_both_ways(secure, tmp_path):
    url = secure.space.installation.url + secure.target(do="echo")
    content = random.Random(1).randbytes(4 * 2**20 + 1)
    (tmp_path / "sent").write_bytes(content)

    by_curl = curl(url, "--insecure", "--http2", "--data-binary", f"@{tmp_path / 'sent'}")
    narrow = ["--window-bits=12", "--connection-window-bits=14", "--no-content-length"]
    by_nghttp = output_of("nghttp", "--no-verify-peer", *narrow, "--data", tmp_path / "sent", url)

    assert {resources.digest(by_curl), resources.digest(by_nghttp)} == {resources.digest(content)}


def test_static_files_are_served(space):
    content = random.Random(1).randbytes(200_000)
    site = space.deploy(code=resources.zipped({"large.bin": content}), handler="static")
    url = f"{space.installation.url}{site.path}/large.bin"

    assert resources.digest(output_of("nghttp", url)) == resources.digest(content)
    assert curl(url, PRIOR_KNOWLEDGE, "--range", "5-9") == content[5:10]
    assert b"content-length: 200000" in curl(url, PRIOR_KNOWLEDGE, "--head")
    assert curl(url + "x", PRIOR_KNOWLEDGE, "--include").startswith(b"HTTP/2 404")


def test_split_cookies_are_joined_and_headers_of_one_hop_are_dropped(space, hello):
    client = connect(space)
    answer = "HTTP/1.1 204 OK\r\nConnection: keep-alive\r\nKeep-Alive: max=5\r\nX-Own: A\r\n\r\n"

    account = described(client.get(hello.path, [("cookie", "a=1"), ("x", ""), ("cookie", "b=2")]))
    [headers] = client.get(hello.target(do="recite", text=answer)).heads

    assert [value for name, value in account["headers"] if name.lower() == "cookie"] == ["a=1; b=2"]
    assert (headers[":status"], headers["x-own"]) == ("204", "A")
    assert not headers.keys() & {"connection", "keep-alive"}


def test_a_body_is_invited_and_its_trailers_are_dropped(space, hello):
    client = connect(space)
    stream = client.begin(hello.path, "POST", [("expect", "100-continue")], has_body=True)
    client.read_until(lambda: client.streams[stream].heads)
    assert client.streams[stream].heads.pop() == {":status": "100"}

    trailer = HeadersFrame(stream, b"\0\x06x-late\x011", flags=["END_HEADERS", "END_STREAM"])
    client.send(DataFrame(stream, b"text"), trailer)

    account = described(client.outcome(stream))
    assert account["sha256"] == hashlib.sha256(b"text").hexdigest()
    assert "x-late" not in dict(account["headers"])


@pytest.mark.sanitize
def test_a_response_passes_on_as_it_comes_and_one_that_breaks_off_is_reset(space, witness):
    function, gate, client = space.deploy(requestsPerPod=2), witness.gate(), connect(space)
    orders = {"do": "recite", "text": CHUNKED + "5\r\nfirst\r\n", "pause": gate, "close": 1}

    stream = client.begin(function.target(**orders))

    client.read_until(lambda: client.streams[stream].body == b"first")
    assert client.get(function.path).status == 200
    gate.open()
    assert client.outcome(stream).reset == Code.INTERNAL_ERROR
    assert client.get(function.path).status == 200


@pytest.mark.local
@pytest.mark.sanitize
def test_a_request_beyond_a_limit_is_refused_and_its_connection_lives_on(own_space):
    space = own_space(
        "--max-header-bytes", 2000, "--max-body-bytes", 100, "--client-timeout", "500ms"
    )
    path, client = space.deploy(requestsPerPod=9).path, connect(space)

    long_head = client.begin(path, fields=[("x-filler", "x" * 2000)])
    many_fields = client.begin(path, fields=[("x", "")] * 100)
    declared = client.begin(path, "POST", [("content-length", "101")], has_body=True)
    head = client.head(path, "POST", has_body=True)
    client.send(head, DataFrame(undeclared := head.stream_id, b"x" * 101))
    stalled = client.begin(path, "POST", [("content-length", "10")], has_body=True)

    streams = (long_head, many_fields, declared, undeclared, stalled)
    assert [client.outcome(one).status for one in streams] == [431, 431, 413, 413, 408]
    assert client.get(path, [("x-filler", "x" * 1500)]).status == 200


@pytest.mark.sanitize
def test_what_would_be_another_request_in_http1_reaches_no_function(space, hello, witness):
    runs, client = witness.counter(), connect(space)
    target = hello.target(visit=runs)

    streams = [
        client.begin(target, fields=[("x", "1\r\nx-smuggled: 1")]),
        client.begin(target, fields=[("x: 1\r\ny", "1")]),
        client.begin(target, fields=[("transfer-encoding", "chunked")]),
        client.begin(target + " HTTP/1.1"),
        client.begin(target, f"GET {target}"),
        client.begin(target, "POST", [("content-length", "5")]),
        client.begin(target, "POST", [("content-length", "1")], has_body=True),
    ]
    client.finish(streams[-1], b"xGET / HTTP/1.1\r\n\r\n")

    assert [client.outcome(one).reset for one in streams] == [Code.PROTOCOL_ERROR] * len(streams)
    assert client.get(target).status == 200
    assert len(runs.visits) == 1


@pytest.mark.sanitize
def test_a_stream_beyond_the_limit_is_refused_and_the_others_are_served(space, witness):
    function, gate, client = space.deploy(concurrency=1), witness.gate(), connect(space)
    held = client.begin(function.target(visit=gate, status=201))
    gate.visit()
    client.widen(0)

    *waiting, surplus = (client.begin(function.path) for _ in range(MAX_STREAMS))

    assert client.outcome(surplus).reset == Code.REFUSED_STREAM
    assert client.settings[SettingsFrame.MAX_CONCURRENT_STREAMS] == MAX_STREAMS
    function.wait_for_queue(MAX_STREAMS - 1)
    gate.open()
    assert client.outcome(held).status == 201
    assert {client.outcome(one).status for one in waiting} == {200}


@pytest.mark.local("it holds hundreds of connections to the test")
@pytest.mark.sanitize
def test_resets_do_not_get_a_client_more_than_twice_the_limit_of_calls(space, witness):
    function = space.deploy(concurrency=1, requestsPerPod=1000)
    gate, client = witness.gate(), connect(space)

    for total in (MAX_STREAMS, 2 * MAX_STREAMS):
        streams = [client.begin(function.target(visit=gate)) for _ in range(MAX_STREAMS)]
        gate.visit(total)
        client.send(*(RstStreamFrame(one, Code.CANCEL) for one in streams))

    assert client.get(function.path).reset == Code.REFUSED_STREAM
    gate.open()
    eventually(lambda: client.get(function.path).ended, "room for a stream")


@pytest.mark.sanitize
def test_a_few_bytes_do_not_make_the_node_hold_many_large_heads(space, hello):
    client = connect(space)
    # Each repetition of the field is one byte on the wire.
    fields = [("content-length", "1"), *[("x", "x" * 3000)] * 20]

    first, *others, last = (client.begin(hello.path, "POST", fields, True) for _ in range(40))

    assert client.outcome(last).reset == Code.REFUSED_STREAM
    client.send(*(RstStreamFrame(one, Code.CANCEL) for one in others))
    client.finish(first, b"x")
    client.widen(0, first)
    assert client.outcome(first).status == 200
    assert client.get(hello.path).status == 200


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "ending",
    [
        pytest.param(lambda stream: RstStreamFrame(stream, Code.CANCEL), id="sent"),
        pytest.param(lambda stream: WindowUpdateFrame(stream, WIDEST_WINDOW), id="provoked"),
    ],
)
def test_a_client_that_resets_too_many_streams_is_sent_away(space, hello, ending):
    client = connect(space)

    def reset_streams(count):
        # With a length and no body, the call is not answered before its reset is read.
        fields = [("content-length", "1")]
        heads = [client.head(hello.path, "POST", fields, has_body=True) for _ in range(count)]
        client.send(*(frame for head in heads for frame in (head, ending(head.stream_id))))
        client.ping()

    for _ in range(MAX_RESETS // 100 - 1):
        reset_streams(100)
    assert client.get("/readyz").status == 200

    with pytest.raises(CutShortError):  # noqa: PT012
        for _ in range(100):
            reset_streams(100)

    # nghttp2 has the same limit on the resets that it receives, with a code of its own.
    assert client.goaways[-1].error_code in (Code.ENHANCE_YOUR_CALM, Code.INTERNAL_ERROR)
    assert connect(space).get("/readyz").status == 200


@pytest.mark.sanitize
@pytest.mark.parametrize("leaves", ["by a reset", "by closing"])
def test_a_client_that_leaves_frees_its_place_in_the_queue_but_not_a_running_calls_slot(
    space, witness, leaves
):
    function, gate, client = space.deploy(concurrency=1), witness.gate(), connect(space)
    running = client.begin(function.target(visit=gate))
    worker = gate.visit().worker
    waiting = client.begin(function.target(visit=gate))
    function.wait_for_queue(1)

    if leaves == "by closing":
        client.wire.close()
    else:
        client.cancel(running)
        client.cancel(waiting)

    function.wait_for_queue(0)
    later = function.begin()
    function.wait_for_queue(1)
    gate.open()
    assert later.read_response().json()["worker"] == worker
    assert len(gate.visits) == 1


@pytest.mark.sanitize
def test_a_stream_without_window_holds_back_its_function_and_no_other_stream(space, witness):
    function, done, client = space.deploy(requestsPerPod=2), witness.counter(), connect(space)
    client.widen(0)

    stream = client.begin(function.target(**FLOOD, afterwards=done))

    client.read_until(lambda: len(client.streams[stream].body) == FIRST_WINDOW)
    assert client.get(function.path).status == 200
    assert (len(client.streams[stream].body), done.visits) == (FIRST_WINDOW, [])
    client.cancel(stream)
    assert done.visit().note == "cut"


def test_a_long_download_does_not_starve_a_later_stream(space):
    site = space.deploy(code=resources.zipped({"a": b"a" * 2**20, "b": "b"}), handler="static")
    client = connect(space)
    download = client.begin(site.path + "/a")
    client.widen(download)
    client.read_until(lambda: len(client.streams[download].body) == FIRST_WINDOW)
    later = client.begin(site.path + "/b")
    client.read_until(lambda: client.streams[later].heads)

    client.send(WindowUpdateFrame(0, FIRST_WINDOW))

    assert client.outcome(later).body == b"b"


@pytest.mark.local
@pytest.mark.sanitize
def test_a_client_that_never_reads_is_cut_off_and_its_worker_is_spared(own_space, witness):
    space = own_space("--client-timeout", "500ms")
    function, done = space.deploy(concurrency=1, requestsPerPod=2), witness.counter()
    target = function.target(**FLOOD, afterwards=done)
    without_window, deaf = connect(space), connect(space)

    starved = without_window.begin(target)
    unread = deaf.begin(target)
    deaf.widen(0, unread)

    assert [done.visit(number).note for number in (1, 2)] == ["cut", "cut"]
    assert without_window.outcome(starved).reset == Code.CANCEL
    with suppress(CutShortError):
        deaf.outcome(unread)
    assert not deaf.streams[unread].ended
    assert done.workers == {function.worker()}


@pytest.mark.local
@pytest.mark.sanitize
def test_headers_that_never_end_close_the_connection_at_the_header_timeout(own_space):
    # The other limits are beyond the test's patience, so only this one can end the wait.
    others = ("--keep-alive-timeout", "10m", "--client-timeout", "10m")
    client = connect(own_space("--header-timeout", "500ms", *others))
    head = client.head("/readyz")
    head.flags.discard("END_HEADERS")

    client.send(head, *[ContinuationFrame(head.stream_id, b"\0\x01x\x01y")] * 3)

    client.read_until_closed()
    assert not client.streams[head.stream_id].ended


@pytest.mark.sanitize
def test_the_preface_may_come_byte_by_byte(space):
    client, other = Frames(space.connect()), connect(space)

    for byte in GREETING:
        client.wire.send(bytes([byte]))
        other.ping()  # Meanwhile the node reads that byte alone.

    assert client.get("/readyz").status == 200


@pytest.mark.sanitize
def test_random_frames_harm_neither_the_node_nor_a_worker(space):
    function = space.deploy(concurrency=1, requestsPerPod=100)
    worker = function.worker()

    for seed in range(100):
        dice, client = random.Random(seed), connect(space)
        sent = bytearray()
        for _ in range(dice.randrange(1, 8)):
            head = client.head(function.path, "POST", has_body=True)
            stream = dice.randrange(1, head.stream_id + 1, 2)
            followers = [
                DataFrame(stream, dice.randbytes(99), flags=dice.choice([[], ["END_STREAM"]])),
                RstStreamFrame(stream, dice.randrange(14)),
                WindowUpdateFrame(dice.choice([0, stream]), dice.choice([1, WIDEST_WINDOW])),
                SettingsFrame(settings={dice.choice([1, 3, 4, 6]): dice.choice([0, 1, 2**14])}),
                HeadersFrame(stream, dice.randbytes(dice.randrange(3)), flags=["END_HEADERS"]),
            ]
            for frame in (head, *dice.choices(followers, k=dice.randrange(3))):
                sent += frame.serialize()
        for _ in range(dice.randrange(3)):
            sent[dice.randrange(len(sent))] = dice.randrange(256)
        with suppress(ConnectionError):
            client.wire.send(bytes(sent))
            client.wire.read_exactly(9)  # The node has begun to answer.
            client.wire.socket.shutdown(socket.SHUT_WR)
        client.wire.read_until_closed()

    settles(function.slots_in_use, 0)
    assert described(connect(space).get(function.path))["worker"] == worker


@pytest.mark.local
@pytest.mark.extended
def test_an_idle_connection_is_told_goodbye_and_closed(own_space):
    client = connect(own_space("--keep-alive-timeout", "100ms"))

    client.read_until_closed()

    assert [frame.error_code for frame in client.goaways] == [Code.NO_ERROR] * 2


@pytest.mark.local
@pytest.mark.sanitize
def test_a_node_that_stops_says_which_streams_it_took_and_finishes_them(own_space, witness):
    space, gate = own_space(), witness.gate()
    client = connect(space)
    held = client.begin(space.deploy().target(visit=gate))
    gate.visit()

    space.installation.terminate()

    client.read_until(lambda: len(client.goaways) == 2)
    assert [(frame.last_stream_id, frame.error_code) for frame in client.goaways] == [
        (2**31 - 1, Code.NO_ERROR),
        (held, Code.NO_ERROR),
    ]
    gate.open()
    assert described(client.outcome(held))
    client.read_until_closed()
    client.wire.close()
    space.installation.wait()
