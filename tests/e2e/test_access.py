"""A route's `access`: API keys, public routes, and the identity that a function is told."""

import base64
import json
import re

import pytest

from harness import resources
from harness.api import refusal
from harness.credentials import (
    API_KEY,
    PUBLIC,
    bearer,
    call,
    expire,
    guard,
    identity,
    new_key,
    was_asked_for,
)
from harness.projects import write_files
from harness.space import received_headers
from harness.waiting import settles

PARTNER = [("X-Troupe-Auth-Type", "apiKey"), ("X-Troupe-Auth-Subject", "partner")]
FORGED = {
    "X-Troupe-Auth-Subject": "root",
    "x-troupe-auth-type": "jwt",
    "X_Troupe_Auth_Subject": "root",
    "X-Troupe_Auth-Claims": "e30",
}
NODE_TOKENS = {"AUTH_USERNAME": "admin", "AUTH_PASSWORD": "secret", "JWT_SIGNING_KEY": "k" * 16}
# What an app's server may read as `/admin`.
DISGUISES = (
    *("//admin", "/./admin", "/x/../admin", "/x/%2e%2e/admin", "/x%2F..%2Fadmin", "/x\\..\\admin"),
    *("/Admin", "/%41dmin", "/%61dmin", "/admin;x", "/admin#x", "/admin%2Fusers", "/admin/"),
)


def test_a_key_opens_a_route_and_the_function_gets_only_its_name(space, hello):
    guard(hello, access=API_KEY)
    key = new_key(space)

    for headers in ({"X-API-Key": key}, bearer(key), {"X-API-Key": key, "X_API_Key": key}):
        answer = call(hello, headers)
        assert identity(answer) == PARTNER
        assert key not in answer.text

    with_own_login = call(hello, {"X-API-Key": key, **bearer("the app's own")})
    assert received_headers(with_own_login)["Authorization"] == "Bearer the app's own"


def test_no_bad_key_gets_through_or_starts_a_worker(space, new_space, hello):
    keys = {name: new_key(space, name) for name in ("good", "revoked", "expired", "unlisted")}
    foreign = new_key(new_space(), "good")
    guard(hello, access={**API_KEY, "keys": ["good", "revoked", "expired"]})
    space.cli("apikey", "revoke", "--name", "revoked")
    expire(space.secrets, "apikey-expired")
    stored_hash = base64.b64decode(space.secrets.get("apikey-good")["data"]["sha256"]).decode()
    unknown = (
        *(keys["revoked"], foreign, keys["good"][:-1], space.installation.token, stored_hash),
        f"troupe_{space.namespace}_{foreign.rpartition('_')[2]}",
    )

    for key, status, words in (
        ("", 401, "send an API key"),
        (keys["expired"], 401, "has expired"),
        (keys["unlisted"], 403, "not among the route's"),
        *((key, 401, "unknown, or has been revoked") for key in unknown),
    ):
        answer = call(hello, {"X-API-Key": key, **FORGED})
        assert (answer.status, words in answer.text) == (status, True), (key, answer)

    assert not was_asked_for(hello)
    call(hello, bearer(keys["good"])).ok()
    assert was_asked_for(hello)


@pytest.mark.cluster
def test_a_key_has_its_own_limit_and_ends_when_it_is_revoked(space, hello):
    first, second = (bearer(new_key(space, name)) for name in ("first", "second"))
    limit = ["--rate-limit", "2/24h", "--rate-limit-by", "key"]
    space.cli("route", "update", "--name", "hello", "--access", "apikey", *limit)

    assert call(hello).status == 401
    assert [call(hello, first).status for _ in range(3)] == [200, 200, 429]
    assert call(hello, second).status == 200

    space.cli("apikey", "revoke", "--name", "second")

    assert call(hello, second).status == 401


@pytest.mark.extended
def test_a_key_in_use_ends_with_its_lifetime(space, hello):
    guard(hello, access=API_KEY)
    key = bearer(new_key(space, "partner", "--expires", "2s"))

    settles(lambda: "has expired" in call(hello, key).text, True)

    [listed] = json.loads(space.cli("apikey", "list", "-o", "json").stdout)
    assert (listed["name"], listed["expired"]) == ("partner", True)


def test_a_key_is_stored_and_listed_without_its_text(space):
    key = new_key(space, "partner", "--expires", "24h")

    stored = space.secrets.get("apikey-partner")
    values = [base64.b64decode(value).decode() for value in stored["data"].values()]
    listing = space.cli("apikey", "list").stdout

    assert resources.digest(key.encode()) in values
    assert "partner" in listing
    assert key.rpartition("_")[2] not in f"{stored}{values}{listing}"
    assert "exists already" in space.cli("apikey", "create", "--name", "partner", status=1).stderr


@pytest.mark.local("curl is run against a node")
def test_a_client_cannot_forge_an_identity(space, hello):
    key = {"X-API-Key": new_key(space)}
    space.route("keyed", relativeurl=space.path("/keyed"), access=API_KEY)
    space.route("public", relativeurl=space.path("/public"), access=PUBLIC)
    # A proxy drops the headers that `Connection` names.
    dropping = {"Connection": "X-Troupe-Auth-Subject"}
    options = [part for pair in (FORGED | key).items() for part in ("-H", ": ".join(pair))]

    for tail, expected in (("/keyed", PARTNER), ("/public", []), ("/fn/hello", [])):
        assert identity(space.get(tail, FORGED | key | dropping)) == expected
        over_http2 = space.installation.curl(space.path(tail), "--http2-prior-knowledge", *options)
        received = json.loads(over_http2.stdout)["headers"]
        assert [tuple(field) for field in received if "auth" in field[0].lower()] == expected
    by_name = space.api.request("GET", f"/admin/call/{hello.qualified_name}", None, FORGED)
    assert identity(by_name) == []


@pytest.mark.local
def test_a_routes_access_replaces_the_nodes_tokens(own_space):
    space = own_space(**NODE_TOKENS)
    node = space.installation
    space.deploy()
    space.route("home", prefix="/", access=PUBLIC)
    space.route("hook", relativeurl="/hook", access=API_KEY)
    space.route("admin", prefix="/admin")
    login = node.cli("token", "create", "--username", "admin", "--password", "secret")
    callers = ({}, bearer(new_key(space)), bearer(login.stdout.strip()))

    def statuses(path):
        return [node.get(path, caller).status for caller in callers]

    assert statuses("/") == [200, 200, 200]
    assert statuses("/hook") == [401, 200, 401]
    for path in ("/admin", "/_version", *DISGUISES):
        assert statuses(path) == [401, 401, 200], path


@pytest.mark.sanitize
def test_no_spelling_of_a_guarded_path_gets_through_a_wider_public_route(space, hello):
    node = space.installation
    space.route("site", prefix=space.path(""), keepPrefix=True, methods=["GET", "HEAD"])
    space.route("admin", prefix=space.path("/admin"), keepPrefix=True, access=API_KEY)
    space.route("report", relativeurl=space.path("/report"), access=API_KEY)
    key = bearer(new_key(space))

    for tail in (*DISGUISES, "/report/", "/report/.", "/Admin/../x"):
        assert space.get(tail).status == 401, tail
    for tail in ("/admin", "/report", "//admin"):
        assert node.request("HEAD", space.path(tail)).status == 401, tail
    assert not was_asked_for(hello)

    assert identity(space.get("//admin", key)) == PARTNER
    assert identity(space.get("//About/")) == []


@pytest.mark.parametrize(
    ("field", "guarded", "disguise"),
    [
        ("prefix", "/apiKeys", "//apiKeys"),
        ("prefix", "/apiKeys", "/apikeys"),
        ("prefix", "/admin/", "//admin/"),
        ("relativeurl", "/users/", "/x/../users/"),
    ],
)
@pytest.mark.usefixtures("hello")
def test_that_holds_for_a_guarded_path_with_capitals_or_a_last_slash(
    space, field, guarded, disguise
):
    space.route("site", prefix=space.path(""), keepPrefix=True)
    space.route("guarded", keepPrefix=True, access=API_KEY, **{field: space.path(guarded)})

    assert space.get(disguise).status == 401


@pytest.mark.usefixtures("hello")
def test_a_public_route_inside_a_guarded_one_stays_public(space):
    space.route("site", prefix=space.path(""), keepPrefix=True, access=API_KEY)
    space.route("hook", relativeurl=space.path("/hookEvents/"), access=PUBLIC)
    space.route("assets", prefix=space.path("/assets"), keepPrefix=True, access=PUBLIC)

    for tail in ("/hookEvents/", "/assets/Logo%20A.png"):
        space.get(tail).ok()
    assert space.get("/assets/../admin").status == 401


def test_a_guarded_route_that_has_lost_its_function_does_not_open_its_path(space, hello):
    space.route("site", prefix=space.path(""), keepPrefix=True)
    space.deploy("canary")
    both = resources.weighted(hello=90, canary=10)
    space.route("admin", prefix=space.path("/admin"), access=API_KEY, functionref=both)

    space.functions.delete("canary")

    assert space.get("/admin").status == 503
    assert not was_asked_for(hello)


def test_a_preflight_needs_no_key_and_a_page_can_read_the_refusal(space, hello):
    origin = {"Origin": "https://shop.example"}
    preflight = {**origin, "Access-Control-Request-Method": "GET"}
    guard(hello, access=API_KEY, rateLimit={"requests": 1, "per": "24h"})
    node = space.installation
    assert node.request("OPTIONS", hello.path, None, preflight).status == 401

    cors = {"allowOrigins": [origin["Origin"]], "allowHeaders": ["X-API-Key"]}
    guard(hello, corsConfig=cors)
    allowed = node.request("OPTIONS", hello.path, None, preflight).ok()
    refused = call(hello, origin)

    assert allowed.headers["Access-Control-Allow-Headers"].lower() == "x-api-key"
    assert refused.status == 401
    assert refused.headers["Access-Control-Allow-Origin"] == origin["Origin"]
    assert node.request("OPTIONS", hello.path, None, origin).status == 401
    assert not was_asked_for(hello)
    # Neither the preflight nor the refusals have used up the limit.
    call(hello, bearer(new_key(space))).ok()


def test_a_mistake_in_access_is_refused(space):
    jwt = {"type": "jwt", "issuer": "https://login.example", "audience": "shop"}

    for access, field in (
        ({}, "type"),
        ({"type": "apikey"}, "type"),
        ({**API_KEY, "key": ["partner"]}, "key"),
        ({**PUBLIC, "keys": ["partner"]}, "keys"),
        ({**API_KEY, "audience": "shop"}, "audience"),
        ({**jwt, "audience": ""}, "audience"),
        ({**jwt, "issuer": "http://login.example"}, "issuer"),
        ({**jwt, "jwksUrl": "http://login.example/keys"}, "jwksUrl"),
    ):
        status = refusal(space.route, "bad", prefix=space.path("/bad"), access=access)
        assert re.search(rf"spec\.access\W{field}\b", status["message"])


@pytest.mark.local("only the CLI has a part in this")
def test_a_deploy_keeps_the_access_that_a_flag_gave_until_another_ends_it(space, tmp_path):
    site = write_files(tmp_path / "site", {"index.html": "hello"})

    space.cli("deploy", site, "--prefix", space.path(""), "--access", "apikey")
    assert space.get("/").status == 401
    assert "apikey" in space.cli("route", "list").stdout.lower()

    write_files(site, {"index.html": "news"})
    space.cli("deploy", site)
    assert space.get("/").status == 401
    assert space.get("/", bearer(new_key(space))).text == "news"

    space.cli("deploy", site, "--access", "default")
    assert space.get("/").text == "news"


@pytest.mark.local("only the CLI has a part in this")
def test_troupe_yaml_gives_each_route_its_access_and_limit(space, tmp_path):
    project = f"""
functions:
  site:
    routes:
      - {space.path("/open")}
      - prefix: {space.path("/keyed")}
        access: {{type: apiKey, keys: [partner]}}
        rateLimit: {{requests: 1, per: 24h, by: key}}
"""
    site = write_files(tmp_path / "site", {"index.html": "hello", "troupe.yaml": project})
    key = bearer(new_key(space))

    space.cli("deploy", site)

    assert space.get("/open/").text == "hello"
    assert [space.get("/keyed/", caller).status for caller in ({}, key, key)] == [401, 200, 429]
    # To ignore the flag would leave a route open that its author takes for closed.
    assert "--access" in space.cli("deploy", site, "--access", "apikey", status=1).stderr
