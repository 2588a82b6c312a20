"""Certificates by ACME, from Pebble, which checks each host through the node's plain listener."""

import json
import re
import shutil
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness.certificates import Authority
from harness.client import request
from harness.edge import curl, presented, redirect_url
from harness.pebble import FORBIDDEN_HOST, running_pebble
from harness.space import Space
from harness.waiting import eventually, settles

pytestmark = pytest.mark.local

ANY_PORT = "127.0.0.1:0"


@pytest.fixture(scope="module")
def pebble(tmp_path_factory):
    with running_pebble(tmp_path_factory.mktemp("pebble")) as running:
        yield running


@pytest.fixture
def acme_node(new_node):
    def make(pebble, *flags, plain=None):
        return new_node(
            *("--acme-email", "admin@shop.test", "--acme-server", pebble.directory),
            *("--listen", ANY_PORT, "--http-listen", plain or pebble.challenge_address, *flags),
            env={"LEGO_CA_CERTIFICATES": str(pebble.own_authority)},
        ).trust(pebble.root)

    return make


def publish(space, *hosts):
    if not space.functions.names():
        space.deploy()
    for host in hosts:
        space.route(host.replace(".", "-").replace(":", "-"), host=host, relativeurl="/shop")


def await_certificate(node, host, other_than=None):
    """Returns one from Pebble that is for this host alone."""

    def probe():
        with suppress(ssl.SSLError):
            certificate = presented(node.url, host)
            if "Pebble" in certificate.issuer.rfc4514_string() and certificate != other_than:
                names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
                return certificate if list(names.value) == [x509.DNSName(host)] else None
        return None

    return eventually(probe, f"a certificate for {host}")


def visit(node, host, pebble):
    """Types the host into curl, which follows the redirect and checks the certificate."""
    url = redirect_url(node).replace("127.0.0.1", host) + "/shop"
    options = ["--location", "--cacert", pebble.root, "--connect-to", "::127.0.0.1:"]
    return dict(json.loads(curl(url, *options))["headers"])["X-Forwarded-Proto"]


def stored(node, host):
    [path] = node.data_dir.glob(f"acme/*/certificates/{host}.crt")
    return path


def plant(path, days_old):
    """Stores a certificate that lasts 90 days, as if it had been issued that long ago."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=old")
    begins = datetime.now(UTC) - timedelta(days_old)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(begins)
        .not_valid_after(begins + timedelta(90))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(path.stem)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    path.write_bytes(certificate.public_bytes(Encoding.PEM))
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.with_suffix(".key").write_bytes(pem)
    return certificate


def test_a_routes_host_gets_a_certificate_that_is_kept_until_a_third_of_its_life_is_left(
    acme_node, pebble, tmp_path
):
    own = Authority(tmp_path).issue("own", "*.own.test")
    node = acme_node(pebble, "--tls-cert", own.certificate, "--tls-key", own.key).start()
    space = Space(node)

    # Hosts are taken in the order of their names, so those that need nothing come first.
    publish(space, "10.0.0.1", "a.localhost", "a.own.test", "intranet", "shop.test")

    first = await_certificate(node, "shop.test")
    assert visit(node, "shop.test", pebble) == "https"
    assert presented(node.url, "a.own.test").subject.rfc4514_string() == "CN=own"
    assert (node.data_dir / "acme").stat().st_mode & 0o777 == 0o700

    node.stop()
    plant(stored(node, "shop.test"), days_old=61)
    young = plant(stored(node, "shop.test").with_stem("kept.test"), days_old=59)
    publish(Space(node.start()), "kept.test")

    await_certificate(node, "shop.test", other_than=first)
    assert presented(node.url, "kept.test") == young
    assert set(re.findall(r"a certificate for ([\w.]+)", node.log())) == {"shop.test"}


@pytest.mark.extended
def test_a_running_node_renews_a_certificate(acme_node, tmp_path):
    with running_pebble(tmp_path, validity_seconds=30) as hasty:
        node = acme_node(hasty).start()
        publish(Space(node), "shop.test")
        first = await_certificate(node, "shop.test")

        second = await_certificate(node, "shop.test", other_than=first)

        assert second.not_valid_before_utc - first.not_valid_before_utc >= timedelta(seconds=19)
        assert visit(node, "shop.test", hasty) == "https"


@pytest.mark.extended
def test_a_later_host_gets_its_own_and_a_restart_orders_only_what_is_damaged(acme_node, pebble):
    node = acme_node(pebble).start()
    space = Space(node)
    publish(space, "kept.test")
    kept = await_certificate(node, "kept.test")
    publish(space, "torn.test:8443")
    torn = await_certificate(node, "torn.test")
    node.stop()
    stored(node, "torn.test").write_text("-----BEGIN")

    node.start()

    assert presented(node.url, "kept.test") == kept
    await_certificate(node, "torn.test", other_than=torn)
    assert presented(node.url, "kept.test") == kept
    assert visit(node, "kept.test", pebble) == "https"


@pytest.mark.parametrize(
    ("host", "cause"),
    [
        (FORBIDDEN_HOST, "forbidden by policy"),
        pytest.param("unreachable.test", "connection refused", marks=pytest.mark.extended),
    ],
)
def test_a_failure_is_shown_by_check_as_long_as_a_route_has_the_host(
    acme_node, pebble, host, cause
):
    node = acme_node(pebble, plain=ANY_PORT).start()
    space = Space(node)

    def check():
        return node.cli("check", status=None)

    publish(space, host)

    settles(lambda: check().returncode, 1)
    assert re.search(f"cannot get a certificate for {host}.*{cause}", check().stdout)
    with pytest.raises(ssl.SSLError):
        presented(node.url, host)
    space.clear()
    settles(lambda: check().returncode, 0)


@pytest.mark.sanitize
def test_the_plain_listener_serves_no_file_but_a_challenge(acme_node, pebble):
    node = acme_node(pebble, plain=ANY_PORT).start()
    [root] = node.data_dir.glob("acme/*/challenges")
    (root / ".well-known/acme-challenge/folder").mkdir(parents=True)
    (root / ".well-known/acme-challenge/a-Token_1").write_text("proof")

    def get(name):
        return request(redirect_url(node), "GET", f"/.well-known/acme-challenge/{name}")

    assert get("a-Token_1").text == "proof"
    outside = "../../../../../admin-token"
    assert (root / ".well-known/acme-challenge" / outside).exists()
    for name in ("", "absent", "folder", "x" * 5000, outside, outside.replace("/", "%2F")):
        assert get(name).status == 308, name


def test_settings_that_cannot_work_stop_the_start(new_node, pebble):
    email, server = ("--acme-email", "admin@shop.test"), ("--acme-server", pebble.directory)

    def refusal(*flags):
        return new_node("--listen", ANY_PORT, "--http-listen", ANY_PORT, *flags).refusal()

    assert "needs --acme-email" in refusal(*server)
    assert "--acme-email must be" in refusal("--acme-email", "admin", *server)
    assert "https" in refusal(*email, "--acme-server", pebble.directory.replace("https", "http"))


@pytest.mark.usefixtures("needs_sandbox")
def test_a_node_without_lego_names_the_package(acme_node, pebble):
    node = acme_node(pebble, "--sandbox", "off")
    hide = f'mount --bind /dev/null {shutil.which("lego")} && exec "$@"'
    node.under = ["unshare", "--map-root-user", "--mount", "sh", "-c", hide, "-"]

    assert "lego is not installed (the package is lego)" in node.refusal()
