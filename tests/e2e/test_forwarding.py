"""What a function receives, and what its caller gets back."""

import hashlib
import ipaddress
import uuid

import pytest

from harness import resources
from harness.space import received_headers, received_path
from harness.wire import head

pytestmark = [pytest.mark.warm, pytest.mark.sanitize]


def recited(function, *fields, status="200 OK"):
    text = "\r\n".join([f"HTTP/1.1 {status}", *fields, "Content-Length: 4", "", "body"])
    return function.call(do="recite", text=text)


@pytest.mark.parametrize(
    ("key", "pattern", "expected"),
    [
        ("relativeurl", "/a/b", {"/a/b": "/"}),
        ("relativeurl", "/a/{x}", {"/a/b": "/"}),
        ("prefix", "/a", {"/a": "/", "/a/": "/", "/a/b/c": "/b/c", "/a/b%2Fc%20": "/b%2Fc%20"}),
        ("prefix", "/a/", {"/a/": "/", "/a/b/c/": "/b/c/"}),
    ],
    ids=["exact", "template", "prefix", "prefix with slash"],
)
def test_the_matched_part_of_the_path_is_removed(space, hello, key, pattern, expected):
    space.route("route", **{key: space.path(pattern)})

    assert {path: received_path(space.get(path)) for path in expected} == expected


@pytest.mark.parametrize(("prefix", "keep"), [("/a", True), ("/{x}", False)])
def test_a_kept_or_templated_prefix_leaves_the_path_alone(space, hello, prefix, keep):
    space.route("route", prefix=space.path(prefix), keepPrefix=keep)

    assert received_path(space.get("/a/b/c")) == space.path("/a/b/c")


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE", "GET"])
def test_method_query_and_body_pass_unchanged(installation, space, hello, method):
    space.route("route", relativeurl=space.path("/{name}"), methods=resources.METHODS)
    query = "?b=2&a=1&a=%2f+x&flag"
    body = bytes(range(256))

    seen = installation.request(method, space.path(f"/ada{query}"), body).ok().json()

    assert (seen["method"], seen["target"]) == (method, f"/{query}")
    assert seen["sha256"] == hashlib.sha256(body).hexdigest()


@pytest.mark.parametrize(
    "tail", ["/specialize", "/v2/specialize", "/%73pecialize", "/specialize?a"]
)
@pytest.mark.cluster
def test_no_route_reaches_the_runtimes_load_call(installation, hello, tail):
    internal = f"/fission-function/{hello.qualified_name}"

    assert installation.request("POST", hello.path + tail, b"{}").status == 404
    assert installation.router_api.request("POST", internal + tail, b"{}").status == 404
    assert installation.request("POST", f"{hello.path}/api{tail}", b"{}").status == 200


def test_the_router_names_the_function_whatever_the_client_claims(space, hello):
    space.route("route", relativeurl=space.path("/{userId}"))
    claims = ["Function-Name", "Function-Namespace", "Function-Uid", "Function-ResourceVersion"]
    claims += ["Full-Url", "Params-Userid", "Params-Role"]

    response = space.get("/ada?x=1", {f"x-fission-{claim}": "forged" for claim in claims})

    headers = received_headers(response)
    assert "forged" not in headers.values()
    assert headers["X-Fission-Function-Name"] == "hello"
    assert headers["X-Fission-Function-Namespace"] == space.namespace
    assert headers["X-Fission-Function-Uid"] == space.functions.get("hello")["metadata"]["uid"]
    assert headers["X-Fission-Function-ResourceVersion"].isdigit()
    assert headers["X-Fission-Full-Url"] == space.path("/ada?x=1")
    assert ("X-Fission-Params-Userid", "ada") in headers.items()


def test_the_original_host_and_the_clients_address_are_forwarded(installation, hello):
    sent = {"Host": "shop.test", "X-Forwarded-For": "192.0.2.1"}

    headers = received_headers(installation.get(hello.path, sent))

    assert headers["Host"] not in (None, "shop.test")
    assert headers["X-Forwarded-Host"] == "shop.test"
    assert headers["Forwarded"] == "host=shop.test;"
    assert headers["X-Forwarded-Proto"] == "http"
    [client] = headers.get_all("X-Forwarded-For")
    assert ipaddress.ip_address(client) != ipaddress.ip_address("192.0.2.1")


def test_end_to_end_headers_pass_and_hop_by_hop_headers_do_not(space, hello):
    hop_by_hop = {"X-Private": "1", "Keep-Alive": "timeout=5", "Proxy-Authorization": "Basic eA=="}
    fields = {"Authorization": "Bearer mine", "X-Twice": "1", "x-twice": "2", **hop_by_hop}
    wire = space.connect().send(head("GET", hello.path, {"Connection": "X-Private", **fields}))

    headers = received_headers(wire.read_response())

    assert headers["Authorization"] == "Bearer mine"
    assert headers.get_all("X-Twice") == ["1", "2"]
    assert [name for name in [*hop_by_hop, "User-Agent"] if name in headers] == []


def test_a_client_cannot_remove_the_routers_headers_by_calling_them_hop_by_hop(installation, hello):
    response = installation.get(hello.path, {"Connection": "X-Fission-Function-Name"})

    assert received_headers(response)["X-Fission-Function-Name"] == "hello"


@pytest.mark.parametrize("request_id", ["order-17", "x" * 192], ids=["short", "longest"])
def test_the_clients_request_id_is_kept(installation, hello, request_id):
    response = installation.get(hello.path, {"X-Fission-Request-ID": request_id})

    assert received_headers(response).get_all("X-Fission-Request-ID") == [request_id]
    assert response.headers.get_all("X-Fission-Request-ID") == [request_id]


def test_a_missing_or_unfit_request_id_is_replaced_by_a_new_uuid(installation, hello):
    attempts = [{}, {}, *({"X-Fission-Request-ID": bad} for bad in ("", "a b", "é", "x" * 193))]

    responses = [installation.get(hello.path, headers) for headers in attempts]

    returned = [response.headers["X-Fission-Request-ID"] for response in responses]
    assert [received_headers(r)["X-Fission-Request-ID"] for r in responses] == returned
    assert len({uuid.UUID(request_id) for request_id in returned}) == len(attempts)


def test_the_response_keeps_its_status_headers_and_body(hello):
    fields = ["Set-Cookie: a=1", "Set-Cookie: b=2", "Location: /elsewhere"]

    response = recited(hello, *fields, "Connection: X-Private", "X-Private: 1", status="302 Found")

    assert (response.status, response.text) == (302, "body")
    assert response.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    assert response.headers["Location"] == "/elsewhere"
    assert "X-Private" not in response.headers
    assert "X-Fission-Component" not in response.headers


def test_the_router_adds_its_safety_headers(hello):
    headers = recited(hello, "Vary: Accept").headers

    assert headers["X-Content-Type-Options"] == "nosniff"
    assert sorted(", ".join(headers.get_all("Vary")).split(", ")) == ["Accept", "Origin"]


def test_a_function_can_do_without_the_safety_headers(hello):
    headers = recited(
        hello, "X-Content-Type-Options: own", "Access-Control-Allow-Origin: *"
    ).headers

    assert headers.get_all("X-Content-Type-Options") == ["own"]
    assert headers["Access-Control-Allow-Origin"] == "*"
    assert "Vary" not in headers
