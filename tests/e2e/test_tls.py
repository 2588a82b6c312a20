"""TLS on both listeners, as curl, Python and the CLI meet it."""

import codecs
import hashlib
import json
import os
import shutil
import socket
import ssl
import subprocess
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import pytest

from harness import binary
from harness.certificates import Authority, Identity
from harness.client import connection_to
from harness.space import Space, received_headers
from harness.waiting import PATIENCE, eventually, settles
from harness.wire import Wire, head

pytestmark = pytest.mark.local

HOST = "127.0.0.1"
LISTENERS = {"url": "--tls", "admin_url": "--admin-tls"}


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def files(authority, tmp_path):
    """The pair that the node is given, which a test may overwrite."""
    pair = Identity(tmp_path / "fullchain.pem", tmp_path / "privkey.pem")
    install(authority.issue("first", HOST), pair)
    return pair


@pytest.fixture
def secure_node(new_node, authority, files):
    def make(*flags, listeners=tuple(LISTENERS)):
        for listener in listeners:
            stem = LISTENERS[listener]
            flags += (f"{stem}-cert", files.certificate, f"{stem}-key", files.key)
        return new_node(*flags).trust(authority.certificate)

    return make


def install(identity, files):
    shutil.copyfile(identity.certificate, files.certificate)
    shutil.copyfile(identity.key, files.key)


def openssl(*arguments):
    return subprocess.check_output(["openssl", *map(str, arguments)], stderr=subprocess.PIPE)


def dial(url):
    return socket.create_connection((HOST, urlsplit(url).port), PATIENCE)


def shake_hands(url, tls):
    """The connection tells a close without TLS' own farewell from a proper one."""
    return tls.wrap_socket(dial(url), server_hostname=HOST, suppress_ragged_eofs=False)


def presented_name(node, listener="url"):
    with shake_hands(getattr(node, listener), node.tls) as connection:
        [[(_, name)]] = connection.getpeercert()["subject"]
        return name


def client_hello(tls):
    outgoing = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        tls.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=HOST).do_handshake()
    return outgoing.read()


def test_curl_calls_a_function_over_https(secure_node):
    node = secure_node().start()
    function = Space(node).deploy()

    result = node.curl(function.path, "--fail", "--header", "X-Forwarded-Proto: http")

    assert result.returncode == 0, result.stderr
    assert dict(json.loads(result.stdout)["headers"])["X-Forwarded-Proto"] == "https"


@pytest.mark.parametrize("secure", LISTENERS)
def test_each_listener_has_tls_by_its_own_flags(secure_node, secure):
    node = secure_node(listeners=[secure]).start()

    schemes = {listener: urlsplit(getattr(node, listener)).scheme for listener in LISTENERS}

    assert schemes == dict.fromkeys(LISTENERS, "http") | {secure: "https"}
    headers = received_headers(Space(node).deploy().call())
    assert headers["X-Forwarded-Proto"] == schemes["url"]


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion:DeprecationWarning")
def test_only_tls_1_2_and_1_3_are_spoken(secure_node, authority):
    node = secure_node().start()

    def negotiated(url, version):
        tls = ssl.create_default_context(cafile=authority.certificate)
        tls.set_ciphers("DEFAULT:@SECLEVEL=0")
        tls.minimum_version = tls.maximum_version = version
        assert client_hello(tls), "this client cannot offer the version"
        with suppress(ssl.SSLError, ConnectionError), shake_hands(url, tls) as connection:
            return connection.version()
        return None

    versions = [ssl.TLSVersion[name] for name in ("TLSv1", "TLSv1_1", "TLSv1_2", "TLSv1_3")]
    for url in (node.url, node.admin_url):
        assert [negotiated(url, each) for each in versions] == [None, None, "TLSv1.2", "TLSv1.3"]


def test_the_chain_is_sent_with_the_certificate(secure_node, authority, files, tmp_path):
    middle = Authority(tmp_path / "middle")
    install(middle.issue("leaf", HOST), files)
    middle_by_root = openssl(
        *("req", "-x509", "-subj", "/CN=authority-middle"),
        *("-key", middle.certificate.with_suffix(".key")),
        *("-CA", authority.certificate, "-CAkey", authority.certificate.with_suffix(".key")),
    )
    files.certificate.write_bytes(files.certificate.read_bytes() + middle_by_root)

    node = secure_node().start()

    assert [presented_name(node, listener) for listener in LISTENERS] == ["leaf", "leaf"]
    assert node.curl("/readyz", "--fail").returncode == 0
    node.cli("env", "list")


def test_large_bodies_pass_both_ways(secure_node, tmp_path):
    node = secure_node().start()
    function = Space(node).deploy()
    sent, received = tmp_path / "sent", tmp_path / "received"
    content = os.urandom(16 * 2**20 + 1)
    sent.write_bytes(content)
    digest = hashlib.sha256(content).hexdigest()

    for framing in ([], ["--header", "Transfer-Encoding: chunked"]):
        options = ["--fail", "--data-binary", f"@{sent}", "--output", received, *framing]
        result = node.curl(function.target(do="echo"), *options)
        assert result.returncode == 0, result.stderr
        assert hashlib.sha256(received.read_bytes()).hexdigest() == digest

    assert len(function.call(do="flood", chunks=16, size=2**20).ok().body) == 16 * 2**20
    assert node.api.upload(content) == digest


def test_pipelined_requests_are_all_answered_before_a_proper_close(secure_node):
    node = secure_node().start()
    path = Space(node).deploy().path
    # Together they span several records, and no record ends where a request does.
    requests = head("GET", path, {"X-Filler": "x" * 3000}) * 19

    with shake_hands(node.url, node.tls) as connection, connection.makefile("rb") as answers:
        connection.sendall(requests + head("GET", path, {"Connection": "close"}))

        assert answers.read().count(b"HTTP/1.1 200 ") == 20


def test_a_stream_passes_on_as_it_comes(secure_node, witness):
    node = secure_node().start()
    gate = witness.gate()
    start = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n"
    orders = {"do": "recite", "text": start, "pause": gate, "rest": "4\r\nlast\r\n0\r\n\r\n"}

    with closing(connection_to(node.url, node.tls)) as connection:
        connection.request("GET", Space(node).deploy().target(**orders))
        response = connection.getresponse()

        assert response.read(5) == b"first"
        gate.open()
        assert response.read() == b"last"


def test_a_caller_who_hangs_up_leaves_the_queue(secure_node, witness):
    node = secure_node().start()
    function = Space(node).deploy(concurrency=1)
    gate = witness.gate()

    with shake_hands(node.url, node.tls) as served:
        served.sendall(head("GET", function.target(visit=gate)))
        gate.visit()
        with shake_hands(node.url, node.tls) as waiting:
            waiting.sendall(head("GET", function.path))
            function.wait_for_queue(1)

        function.wait_for_queue(0)


def test_new_connections_get_a_changed_pair_and_open_ones_carry_on(secure_node, authority, files):
    node = secure_node().start()

    with closing(connection_to(node.url, node.tls)) as earlier:
        earlier.connect()
        install(authority.issue("second", HOST), files)

        for listener in LISTENERS:
            settles(lambda listener=listener: presented_name(node, listener), "second")
        earlier.request("GET", "/readyz")
        assert earlier.getresponse().status == 200
    node.cli("env", "list")


def test_a_pair_is_followed_through_links_that_are_turned(secure_node, authority, files, tmp_path):
    def link(identity):
        """As certbot renews, and as Kubernetes updates a mounted Secret."""
        for name, target in ((files.certificate, identity.certificate), (files.key, identity.key)):
            (tmp_path / "link").symlink_to(target)
            (tmp_path / "link").replace(name)

    first, second = (authority.issue(name, HOST) for name in ("first", "second"))
    link(second)
    node = secure_node().start()
    assert presented_name(node) == "second"

    link(first)

    settles(lambda: presented_name(node), "first")


def test_a_bad_replacement_is_logged_and_the_last_good_pair_stays(secure_node, authority, files):
    node = secure_node(listeners=["url"]).start()
    second = authority.issue("second", HOST)
    start = len(node.log())

    def complained():
        assert presented_name(node) == "first"
        return any(str(path) in node.log()[start:] for path in (files.certificate, files.key))

    shutil.copyfile(second.certificate, files.certificate)
    eventually(complained, "the log to name the pair that does not match")
    assert presented_name(node) == "first"

    shutil.copyfile(second.key, files.key)
    settles(lambda: presented_name(node), "second")


@pytest.mark.parametrize("listener", LISTENERS)
def test_a_pair_that_cannot_be_used_stops_the_start(secure_node, authority, files, listener):
    good, other = (authority.issue(name, HOST) for name in ("first", "second"))
    damages = [
        (files.certificate, None),
        (files.certificate, b""),
        (files.certificate, good.certificate.read_bytes()[:200]),
        (files.key, None),
        (files.key, b"not a key\n"),
        (files.key, other.key.read_bytes()),
        (files.key, openssl("pkey", "-in", good.key, "-aes128", "-passout", "pass:phrase")),
    ]

    for path, content in damages:
        install(good, files)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content)

        assert str(path) in secure_node(listeners=[listener]).refusal(), content


@pytest.mark.parametrize("stem", LISTENERS.values())
def test_half_a_pair_stops_the_start(new_node, files, stem):
    assert f"{stem}-key" in new_node(f"{stem}-cert", files.certificate).refusal()
    assert f"{stem}-cert" in new_node(f"{stem}-key", files.key).refusal()


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda pem: codecs.BOM_UTF8 + pem.replace(b"\n", b"\r\n"), id="BOM and CRLF"),
        pytest.param(bytes.rstrip, id="no final newline"),
        pytest.param(lambda pem: b"Bag Attributes\n  name: shop\n" + pem + b"\n\n", id="remarks"),
    ],
)
def test_files_are_read_as_people_save_them(secure_node, files, save):
    for path in (files.certificate, files.key):
        path.write_bytes(save(path.read_bytes()))

    node = secure_node().start()

    assert presented_name(node) == "first"
    node.cli("env", "list")


def test_one_file_may_hold_both_key_and_certificate(new_node, authority, files):
    files.key.write_bytes(files.key.read_bytes() + files.certificate.read_bytes())

    node = new_node("--tls-cert", files.key, "--tls-key", files.key).trust(authority.certificate)

    assert presented_name(node.start()) == "first"


def test_a_stalled_handshake_holds_nobody_up_and_ends_at_the_header_timeout(secure_node):
    # The other limits are beyond the test's patience, so only this one can end the wait.
    others = ("--keep-alive-timeout", "10m", "--client-timeout", "10m")
    node = secure_node("--header-timeout", "1s", "--io-threads", 1, *others).start()
    hello = client_hello(node.tls)

    with ExitStack() as stack:
        stalled = [
            stack.enter_context(Wire(url)).send(part)
            for url in (node.url, node.admin_url)
            for part in (b"", hello[:20], hello)
        ]
        assert node.get("/readyz").status == 200

        for wire in stalled:
            assert b"HTTP/" not in wire.read_until_closed()


def test_plain_http_to_a_tls_port_is_not_served(secure_node):
    node = secure_node().start()
    function = Space(node).deploy()
    internal = f"/fission-function/{function.qualified_name}"

    for url, path in ((node.url, function.path), (node.admin_url, internal)):
        with Wire(url) as wire:
            answer = wire.send(head("GET", path, node.api.authorization)).read_until_closed()
        assert not answer.startswith(b"HTTP/") or answer.startswith(b"HTTP/1.1 400")

    assert function.workers() == []
    assert function.call().status == 200


def test_the_cli_needs_nothing_further_for_the_node_of_a_data_folder(
    secure_node, authority, files, tmp_path
):
    # A real certificate names the public host, and not the address in the data folder.
    install(authority.issue("shop", "shop.test"), files)
    node = secure_node().start()
    code = tmp_path / "hello.sh"
    code.write_text("#!/bin/sh\necho hello\n")

    node.cli("env", "create", "--name", "sh", "--image", "binary-env", "--poolsize", 0)
    node.cli("fn", "create", "--name", "hello", "--env", "sh", "--code", code)

    assert node.cli("fn", "test", "--name", "hello").stdout.strip() == "hello"


def test_the_cli_checks_a_server_against_the_authorities_it_is_given(
    secure_node, authority, tmp_path
):
    node = secure_node().start()
    stranger = Authority(tmp_path / "stranger").certificate

    def complaint(status, url=node.admin_url, **variables):
        settings = {"TROUPE_TOKEN": node.token} | {k: str(v) for k, v in variables.items()}
        return binary.run(["env", "list", "--server", url], settings, status).stderr

    assert complaint(0, TROUPE_CA=authority.certificate) == ""
    assert complaint(0, SSL_CERT_FILE=authority.certificate) == ""
    assert "certificate" in complaint(1)
    assert "certificate" in complaint(1, TROUPE_CA=stranger)
    assert "absent.pem" in complaint(1, TROUPE_CA=tmp_path / "absent.pem")
    other_name = node.admin_url.replace(HOST, "localhost")
    assert "certificate" in complaint(1, other_name, TROUPE_CA=authority.certificate)
