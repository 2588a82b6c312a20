"""Fission's CLI has no token, and signs its requests to archive storage instead."""

import hmac
import os
import time

import pytest

from harness import host, resources
from harness.client import request
from harness.node import Node
from harness.resources import digest
from harness.space import Space

pytestmark = [pytest.mark.local, pytest.mark.sanitize]

SECRET, OLD_SECRET = "the current master secret", "the master secret before it"
ARCHIVES = "/v1/archive"


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    secrets = {
        "FISSION_INTERNAL_AUTH_SECRET": SECRET,
        "FISSION_INTERNAL_AUTH_SECRET_OLD": OLD_SECRET,
    }
    with Node(tmp_path_factory.mktemp("node"), env=secrets) as node:
        yield node


@pytest.fixture
def content():
    return os.urandom(16).hex().encode()


def signature(method, target, body=b"", secret=SECRET, service="storagesvc", namespace="", age=0):
    """The headers that Fission sends."""
    purpose = ":".join(filter(None, ["fission-internal-v1", service, namespace]))
    # HKDF with no salt, for a key of one block.
    extracted = hmac.digest(bytes(32), secret.encode(), "sha256")
    key = hmac.digest(extracted, purpose.encode() + b"\1", "sha256")
    now = int(time.time()) - age
    text = "\n".join([method, target, digest(body), str(now - now % 60)])
    return {
        "X-Fission-Auth-Timestamp": str(now),
        "X-Fission-Auth-Signature": hmac.digest(key, text.encode(), "sha256").hex(),
        **({"X-Fission-Auth-Namespace": namespace} if namespace else {}),
    }


def form(content):
    field = b'Content-Disposition: form-data; name="uploadfile"; filename="code.zip"\r\n\r\n'
    return b"--boundary\r\n" + field + content + b"\r\n--boundary--\r\n"


def signed_upload(content, **key):
    return signature("POST", ARCHIVES, form(content), **key)


def upload(node, content, credentials):
    headers = {"Content-Type": "multipart/form-data; boundary=boundary", **credentials}
    headers["X-File-Size"] = str(len(content))
    return request(node.admin_url, "POST", ARCHIVES, form(content), headers)


def send_signed(node, method, target, **key):
    return request(node.admin_url, method, target, None, signature(method, target, **key))


def is_stored(node, content):
    return digest(content) in node.api.request("GET", ARCHIVES).ok().json()


def test_what_fissions_cli_does_gives_a_function_that_runs(storage):
    space = Space(storage)
    code = resources.puppet("signed").ljust(1_000_000)
    key = {"namespace": space.namespace}

    archive_id = upload(storage, code, signed_upload(code, **key)).ok().json()["id"]
    found = send_signed(storage, "HEAD", f"{ARCHIVES}?id={archive_id}", **key).ok()

    assert found.headers["X-Fission-StorageType"] == "local"
    url = f"http://storagesvc.troupe{ARCHIVES}?id={archive_id}"
    function = space.deploy(code=resources.stored(archive_id) | {"url": url})
    assert function.describe()["version"] == "signed"


@pytest.mark.parametrize(
    "key",
    [
        pytest.param({}, id="plain"),
        pytest.param({"secret": OLD_SECRET}, id="old secret"),
        pytest.param({"age": -55}, id="clock a little ahead"),
    ],
)
def test_the_plain_key_opens_every_request_to_storage(storage, content, key):
    target = f"{ARCHIVES}?id={digest(content)}"

    upload(storage, content, signed_upload(content, **key)).ok()

    assert send_signed(storage, "GET", target, **key).ok().body == content
    assert digest(content) in send_signed(storage, "GET", ARCHIVES, **key).ok().json()
    send_signed(storage, "DELETE", target, **key).ok()
    assert not is_stored(storage, content)


@pytest.mark.parametrize("secret", [SECRET, OLD_SECRET], ids=["current", "old"])
def test_a_namespaces_key_neither_lists_nor_deletes(storage, content, secret):
    target, key = f"{ARCHIVES}?id={digest(content)}", {"secret": secret, "namespace": "team"}

    upload(storage, content, signed_upload(content, **key)).ok()

    for method, refused in (("GET", ARCHIVES), ("GET", f"{ARCHIVES}?id="), ("DELETE", target)):
        assert send_signed(storage, method, refused, **key).status == 403
    assert send_signed(storage, "GET", target, **key).ok().body == content


def altered(name, value):
    return lambda content: signed_upload(content, namespace="team") | {name: value}


FORGERIES = {
    "unsigned": lambda _: {},
    "wrong secret": lambda content: signed_upload(content, secret="a guess"),
    "empty secret": lambda content: signed_upload(content, secret=""),
    "another service": lambda content: signed_upload(content, service="fetcher"),
    "stale": lambda content: signed_upload(content, age=65),
    "from the future": lambda content: signed_upload(content, age=-600),
    "stale with a new time": lambda content: (
        signed_upload(content, age=600) | {"X-Fission-Auth-Timestamp": str(int(time.time()))}
    ),
    "another body": lambda _: signed_upload(b"other"),
    "no body": lambda _: signature("POST", ARCHIVES),
    "another method": lambda content: signature("GET", ARCHIVES, form(content)),
    "another namespace": altered("X-Fission-Auth-Namespace", "other"),
    "empty signature": altered("X-Fission-Auth-Signature", ""),
    "time that is no number": altered("X-Fission-Auth-Timestamp", "now"),
    "time at the edge": altered("X-Fission-Auth-Timestamp", str(-(2**63))),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_an_upload_that_is_not_signed_rightly_leaves_nothing(storage, content, forgery):
    assert upload(storage, content, FORGERIES[forgery](content)).status == 401

    assert host.files_holding(storage.data_dir, content.decode()) == []


@pytest.mark.parametrize("method", ["GET", "HEAD", "DELETE"])
def test_a_signature_holds_only_for_the_archive_that_it_names(storage, content, method):
    target = f"{ARCHIVES}?id={storage.api.upload(content)}"

    for headers in ({}, signature(method, ARCHIVES), signature(method, f"{ARCHIVES}?id=other")):
        assert request(storage.admin_url, method, target, None, headers).status == 401

    assert is_stored(storage, content)


@pytest.mark.parametrize(
    "target",
    [
        "/apis/fission.io/v1/namespaces/default/packages",
        "/api/v1/namespaces/default/secrets",
        "/admin/actors",
        f"/admin/actors?next={ARCHIVES}",
        f"{ARCHIVES}/../../admin/actors",
        "/fission-function/hello",
    ],
)
def test_a_signature_opens_nothing_but_storage(storage, target):
    assert send_signed(storage, "GET", target).status == 401


def test_the_public_listener_has_no_storage(storage):
    assert storage.get(ARCHIVES, signature("GET", ARCHIVES)).status == 404


@pytest.mark.parametrize("variables", [{}, {"FISSION_INTERNAL_AUTH_SECRET": ""}], ids=str)
def test_a_node_without_the_secret_takes_only_its_token(new_node, content, variables):
    node = new_node(env=variables).start()

    for credentials in ({}, signed_upload(content, secret=""), signed_upload(content)):
        assert upload(node, content, credentials).status == 401

    assert upload(node, content, node.api.authorization).status == 200
