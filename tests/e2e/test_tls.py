"""TLS on both listeners and the redirect to it, as curl, Python and the CLI meet them."""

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
from harness.client import connection_to, request
from harness.connect_proxy import ConnectProxy
from harness.edge import curl, presented, redirect_url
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


def flags_for(pairs):
    return [part for one in pairs for part in ("--tls-cert", one.certificate, "--tls-key", one.key)]


def name_shown(node, host):
    return presented(node.url, host).subject.rfc4514_string().removeprefix("CN=")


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


@pytest.mark.sanitize
def test_a_client_gets_the_first_certificate_that_covers_its_host(new_node, authority, files):
    pairs = [
        authority.issue("default", HOST),
        authority.issue("shops", "shop.test", "*.shop.test"),
        authority.issue("late", "eu.shop.test", "late.test"),
        files,
    ]
    node = new_node(*flags_for(pairs)).trust(authority.certificate).start()
    expected = {
        "shop.test": "shops",
        "SHOP.test": "shops",
        "eu.shop.test": "shops",
        "late.test": "late",
        "a.eu.shop.test": "default",
        "new.test": "default",
        None: "default",
    }

    assert {host: name_shown(node, host) for host in expected} == expected
    options = ["--cacert", authority.certificate, "--connect-to", f"::{HOST}:"]
    assert curl(node.url.replace(HOST, "late.test"), *options, "-w", "%{http_version}") == b"2"

    install(authority.issue("new", "new.test"), files)
    settles(lambda: name_shown(node, "new.test"), "new")


def test_an_expired_certificate_yields_to_a_later_one_for_its_host(new_node, authority, tmp_path):
    old = authority.issue("old", HOST, "shop.test", "blog.test")
    expired = Identity(tmp_path / "expired.pem", old.key)
    openssl(
        "x509", "-in", old.certificate, "-key", old.key, "-days", "-1", "-out", expired.certificate
    )
    pairs = [authority.issue("default", HOST), expired, authority.issue("shop", "shop.test")]
    node = new_node(*flags_for(pairs)).trust(authority.certificate).start()

    assert [name_shown(node, host) for host in ("shop.test", "blog.test")] == ["shop", "old"]


def test_the_plain_listener_sends_every_request_on_to_https(secure_node, authority):
    node = secure_node("--http-listen", f"{HOST}:0").start()
    function, plain, port = Space(node).deploy(), redirect_url(node), urlsplit(node.url).port

    def answer_to(target, host):
        answer = request(plain, "GET", target, headers={"Host": host})
        return answer.status, answer.headers["Location"]

    for host in ("shop.test", "shop.test:80", "[::1]:80"):
        for target in (f"{function.path}?a=%20", "//other.test/", "/.well-known/acme-challenge/a"):
            location = f"https://{host.removesuffix(':80')}:{port}{target}"
            assert answer_to(target, host) == (308, location)
    assert {answer_to("/", host) for host in ("", "shop.test@other.test", "a/b")} == {(400, None)}
    assert function.workers() == []

    options = ["--cacert", authority.certificate, "--location", "--data", "text"]
    account = json.loads(curl(plain + function.path, *options))
    assert (account["method"], account["sha256"]) == ("POST", hashlib.sha256(b"text").hexdigest())


def test_a_redirect_needs_a_listener_with_tls(new_node):
    assert "--tls-cert" in new_node("--http-listen", f"{HOST}:0").refusal()


@pytest.mark.sanitize
def test_large_bodies_pass_both_ways(secure_node, tmp_path):
    node = secure_node().start()
    function = Space(node).deploy()
    sent, received = tmp_path / "sent", tmp_path / "received"
    content = os.urandom(16 * 2**20 + 1)
    sent.write_bytes(content)
    digest = hashlib.sha256(content).hexdigest()

    for framing in ([], ["--header", "Transfer-Encoding: chunked"]):
        options = ["--fail", "--data-binary", f"@{sent}", "--output", received, *framing]
        result = node.curl(function.target(do="echo"), "--http1.1", *options)
        assert result.returncode == 0, result.stderr
        assert hashlib.sha256(received.read_bytes()).hexdigest() == digest

    assert len(function.call(do="flood", chunks=16, size=2**20).ok().body) == 16 * 2**20
    assert node.api.upload(content) == digest


@pytest.mark.sanitize
def test_pipelined_requests_are_all_answered_before_a_proper_close(secure_node):
    node = secure_node().start()
    path = Space(node).deploy().path
    # Together they span several records, and no record ends where a request does.
    requests = head("GET", path, {"X-Filler": "x" * 3000}) * 19

    with shake_hands(node.url, node.tls) as connection, connection.makefile("rb") as answers:
        connection.sendall(requests + head("GET", path, {"Connection": "close"}))

        assert answers.read().count(b"HTTP/1.1 200 ") == 20


@pytest.mark.sanitize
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


@pytest.mark.sanitize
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


@pytest.mark.sanitize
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


@pytest.mark.sanitize
def test_a_stalled_handshake_holds_nobody_up_and_ends_at_the_header_timeout(secure_node):
    # The other limits are beyond the test's patience, so only this one can end the wait.
    others = ("--keep-alive-timeout", "10m", "--client-timeout", "10m", "--io-threads", 1)
    patient, impatient = (
        secure_node("--header-timeout", limit, *others).start() for limit in ("10m", "500ms")
    )
    hello = client_hello(patient.tls)

    with ExitStack() as stack:

        def stall(node):
            return [
                stack.enter_context(Wire(url)).send(part)
                for url in (node.url, node.admin_url)
                for part in (b"", hello[:20], hello)
            ]

        stall(patient)
        assert patient.get("/readyz").status == 200

        for wire in stall(impatient):
            assert b"HTTP/" not in wire.read_until_closed()


@pytest.mark.sanitize
def test_plain_http_to_a_tls_port_is_not_served(secure_node):
    node = secure_node().start()
    function = Space(node).deploy()
    internal = f"/fission-function/{function.qualified_name}"

    for url, path in ((node.url, function.path), (node.admin_url, internal)):
        with Wire(url) as wire:
            answer = wire.send(head("GET", path, node.api.authorization)).read_until_closed()
        assert answer == b""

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


def test_the_cli_goes_through_https_proxy_unless_told_not_to(secure_node, authority, files):
    # This address leads to the local machine too, but is not exempt from proxies as loopback is.
    anywhere = "0.0.0.0"
    install(authority.issue("proxied", anywhere), files)
    node = secure_node().start()
    url = node.admin_url.replace(HOST, anywhere)

    def tunnels_for(name, **variables):
        with ConnectProxy() as proxy:
            variables |= {"TROUPE_TOKEN": node.token, "TROUPE_CA": str(authority.certificate)}
            create = ["secret", "create", "--name", name, "--from-literal", "a=b", "--server", url]
            binary.run(create, variables | {"HTTPS_PROXY": proxy.url}, 0)
        return set(proxy.targets)

    assert tunnels_for("first") == {urlsplit(url).netloc}
    assert tunnels_for("second", NO_PROXY=anywhere) == set()
