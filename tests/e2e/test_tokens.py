"""Logging in, and what the public listener does with a token or without one."""

import base64
import hmac
import json
import time

import pytest

from harness import resources
from harness.certificates import Authority
from harness.space import Space, received_headers
from harness.waiting import eventually, settles
from harness.wire import LAST_CHUNK, chunk, head

pytestmark = pytest.mark.local

USERNAME, PASSWORD, KEY = "admin", 'p4ss "wörd" \\', "0123456789abcdef"
CREDENTIALS = {"AUTH_USERNAME": USERNAME, "AUTH_PASSWORD": PASSWORD, "JWT_SIGNING_KEY": KEY}
LOGIN = "/auth/login"
CREATE = ("token", "create", "--username", USERNAME, "--password")
ALLOWED_FAILURES = 10

WRONG_LOGIN = "unauthorized: invalid username or password"
MALFORMED = "unauthorized: malformed token"
BAD_SIGNATURE = "unauthorized: signature is invalid"
OUT_OF_DATE = "unauthorized: token is either expired or not active yet"


@pytest.fixture
def guarded(own_space):
    return lambda *flags: own_space(*flags, **CREDENTIALS)


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def signed(text, key=KEY, digest="sha256"):
    return f"{text}.{encoded(hmac.digest(key.encode(), text.encode(), digest))}"


def unsigned(algorithm="HS256", **claims):
    """A JWT's first two parts. It lasts an hour, unless `exp` is given. None leaves a claim out."""
    claims = {"exp": in_seconds(3600), **claims}
    parts = {"alg": algorithm, "typ": "JWT"}, {k: v for k, v in claims.items() if v is not None}
    return ".".join(encoded(json.dumps(part).encode()) for part in parts)


def in_seconds(seconds):
    return int(time.time()) + seconds


def opened(token):
    """The header and the claims of a token, which must be signed with the key."""
    text = token.rpartition(".")[0]
    assert token == signed(text)
    return [json.loads(base64.urlsafe_b64decode(part + "==")) for part in text.split(".")]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def form(password=PASSWORD, username=USERNAME):
    return json.dumps({"username": username, "password": password})


def log_in(node, password=PASSWORD, username=USERNAME, path=LOGIN, headers=None):
    return node.request("POST", path, form(password, username).encode(), headers)


def verdict(response):
    return response.status, response.text.strip()


def test_a_login_gives_a_token_that_opens_a_route(guarded):
    space = guarded()
    node, function = space.installation, space.deploy()
    earliest = in_seconds(120)

    response = log_in(node)

    token = response.ok().json()["accesstoken"]
    assert response.status == 201
    assert response.headers.get_content_type() == "application/json"
    assert response.json() == {"accesstoken": token, "tokentype": "Bearer"}
    header, claims = opened(token)
    assert (header["alg"], claims["iss"]) == ("HS256", "fission")
    assert earliest <= claims["exp"] <= in_seconds(120)
    headers = received_headers(node.get(function.path, bearer(token)))
    assert headers.get_all("Authorization") == [f"Bearer {token}"]
    assert [secret for secret in (PASSWORD, KEY, token) if secret in node.log()] == []


def test_workers_do_not_inherit_the_credentials(guarded):
    space = guarded()

    response = space.installation.get(space.deploy().path, bearer(signed(unsigned())))

    assert response.ok().json()["environment"].keys().isdisjoint(CREDENTIALS)


def test_flags_set_the_path_the_expiry_and_the_issuer(guarded):
    flags = ("--auth-path", "/enter", "--auth-expiry", "1h", "--auth-issuer", "shop")
    node = guarded(*flags).installation
    earliest = in_seconds(3600)

    _, claims = opened(log_in(node, path="/enter").ok().json()["accesstoken"])

    assert claims["iss"] == "shop"
    assert earliest <= claims["exp"] <= in_seconds(3600)
    assert verdict(log_in(node)) == (401, MALFORMED)
    for variables in ({}, {"FISSION_ROUTER_URL": node.url}):
        opened(node.cli(*CREATE, PASSWORD, "--authuri", "/enter", env=variables).stdout.strip())


def test_a_token_stops_working_when_it_expires_even_on_an_open_connection(guarded):
    space = guarded("--auth-expiry", "1s")

    def call(wire, token):
        return wire.send(head("GET", "/", bearer(token))).read_response()

    def admitted():
        """A token may run out before its first use, and then another is tried."""
        wire, token = space.connect(), log_in(space.installation).ok().json()["accesstoken"]
        return (wire, token) if call(wire, token).status == 200 else None

    wire, token = eventually(admitted, "a token that works")

    settles(lambda: verdict(call(wire, token)), (401, OUT_OF_DATE))


@pytest.mark.sanitize
def test_a_bad_token_gets_401_and_starts_no_worker(guarded):
    space = guarded()
    node, function = space.installation, space.deploy()
    good = signed(unsigned())
    cases = {
        "empty": ("", MALFORMED),
        "no JWT": ("opaque", MALFORMED),
        "two parts": (unsigned(), MALFORMED),
        "the admin's": (node.token, MALFORMED),
        "alg none": (unsigned("none") + ".", BAD_SIGNATURE),
        "alg none, with a signature": (signed(unsigned("none")), BAD_SIGNATURE),
        "no signature": (unsigned() + ".", BAD_SIGNATURE),
        "HS512": (signed(unsigned("HS512"), digest="sha512"), BAD_SIGNATURE),
        "RS256 in name": (signed(unsigned("RS256")), BAD_SIGNATURE),
        "another key": (signed(unsigned(), key=KEY[::-1]), BAD_SIGNATURE),
        "half a signature": (good[:-23], BAD_SIGNATURE),
        "changed claims": (f"{unsigned(sub='root')}.{good.split('.')[2]}", BAD_SIGNATURE),
        "expired": (signed(unsigned(exp=in_seconds(-1))), OUT_OF_DATE),
        "no expiry": (signed(unsigned(exp=None)), OUT_OF_DATE),
        "not active yet": (signed(unsigned(nbf=in_seconds(600))), OUT_OF_DATE),
    }

    seen = {name: node.get(function.path, bearer(token)) for name, (token, _) in cases.items()}

    assert {name: verdict(response) for name, response in seen.items()} == {
        name: (401, text) for name, (_, text) in cases.items()
    }
    for headers in ({}, {"Authorization": f"Basic {good}"}, {"Authorization": good}):
        assert verdict(node.get(function.path, headers)) == (401, MALFORMED)
    assert node.get(function.path, {"Connection": "Upgrade", "Upgrade": "websocket"}).status == 401
    assert node.state("launcher")["workers"] == []
    assert node.get(function.path, bearer(good)).status == 200


def test_a_token_from_elsewhere_needs_only_the_key_and_the_time(guarded):
    node = guarded().installation

    for claims in ({"iss": "another"}, {"nbf": in_seconds(4)}, {"aud": ["a"], "roles": {"b": 1}}):
        assert node.get("/", bearer(signed(unsigned(**claims)))).status == 200, claims


def test_each_request_on_a_connection_needs_its_own_token(guarded):
    space = guarded()
    path = space.deploy().path
    wire = space.connect()

    wire.send(head("GET", path, bearer(signed(unsigned()))) + head("GET", path))

    assert [wire.read_response().status for _ in range(2)] == [200, 401]


def test_only_the_health_paths_and_cors_preflights_need_no_token(guarded):
    space = guarded()
    node, function = space.installation, space.deploy()
    shared, origin = space.path("/shared"), {"Origin": "https://shop.test"}
    space.route("shared", relativeurl=shared, corsConfig={"allowOrigins": [origin["Origin"]]})
    preflight = {**origin, "Access-Control-Request-Method": "GET"}

    assert [node.get(path).status for path in ("/router-healthz", "/readyz")] == [200, 200]
    assert node.request("OPTIONS", shared, headers=preflight).status == 204
    for path in ("/", "/_version", "/unknown", "/readyz/", f"{LOGIN}/x", f"/readyz/..{shared}"):
        assert node.get(path).status == 401, path
    assert node.get(shared, preflight).status == 401
    assert node.request("OPTIONS", shared, headers=origin).status == 401
    assert node.request("OPTIONS", function.path, headers=preflight).status == 401
    assert node.state("launcher")["workers"] == []


def test_timers_and_the_admin_listener_need_no_login(guarded, witness):
    space = guarded()
    calls = witness.counter()
    space.deploy("timed", resources.puppet(call_gate=calls))
    space.timers.create(resources.timer("tick", function="timed"))
    space.deploy()

    space.cli("fn", "test", "--name", "hello")
    calls.visit()
    user = bearer(signed(unsigned()))
    assert space.api.request("GET", space.functions.path, headers=user).status == 401


def test_a_wrong_login_gets_401(guarded):
    node = guarded().installation
    attempts = [(PASSWORD[:-1], USERNAME), (PASSWORD + "\0", USERNAME), (PASSWORD, "Admin")]

    for password, username in attempts:
        assert verdict(log_in(node, password, username)) == (401, WRONG_LOGIN)


@pytest.mark.sanitize
def test_a_login_must_be_a_post_of_a_small_json_object(guarded):
    space = guarded()
    node = space.installation
    largest = form().ljust(4096).encode()

    def in_chunks(body):
        start = head("POST", LOGIN, {"Transfer-Encoding": "chunked"})
        message = start + chunk(body[:10]) + chunk(body[10:]) + LAST_CHUNK
        return space.connect().send(message).read_response().status

    for body in (b"", b"username=admin", b"[]", form().encode()[:-1], form(password=1).encode()):
        assert node.request("POST", LOGIN, body).status == 400, body
    assert node.get(LOGIN).status == 405
    assert node.request("POST", LOGIN, largest).status == 201
    assert node.request("POST", LOGIN, largest + b" ").status == 413
    assert (in_chunks(largest), in_chunks(largest + b" ")) == (201, 413)


def test_ten_failed_logins_bar_that_address_from_logging_in(guarded):
    node = guarded("--io-threads", 2).installation
    token = log_in(node).ok().json()["accesstoken"]

    # Nobody is a trusted proxy, so the header changes nothing.
    for number in range(ALLOWED_FAILURES):
        assert log_in(node, "guess", headers={"X-Forwarded-For": f"192.0.2.{number}"}).status == 401

    for password in ("guess", PASSWORD):
        barred = log_in(node, password)
        assert barred.status == 429
        assert 1 <= int(barred.headers["Retry-After"]) <= 60
    assert node.get("/", bearer(token)).status == 200
    neighbour = node.curl(LOGIN, "--interface", "127.0.0.2", "--data", form())
    assert "accesstoken" in neighbour.stdout, neighbour


@pytest.mark.sanitize
def test_logins_that_were_begun_together_share_the_limit(guarded):
    space = guarded("--io-threads", 2)
    body = form("guess").encode()
    start = head("POST", LOGIN, {"Content-Length": len(body)})
    wires = [space.connect().send(start) for _ in range(ALLOWED_FAILURES + 5)]

    for wire in wires:
        wire.send(body)

    statuses = sorted(wire.read_response().status for wire in wires)
    assert statuses == [401] * ALLOWED_FAILURES + [429] * 5


def test_right_logins_are_not_limited(guarded):
    node = guarded().installation

    assert {log_in(node).status for _ in range(2 * ALLOWED_FAILURES)} == {201}


@pytest.mark.parametrize(
    ("failing", "same", "other"),
    [
        ("192.0.2.{n}, 198.51.100.1, 203.0.113.{n}", "198.51.100.1", "198.51.100.1, 198.51.100.2"),
        ("2001:db8:0:1:{n}::1", "2001:db8:0:1:ffff::2", "2001:db8:0:2::1"),
    ],
    ids=["the last untrusted address", "64 bits of IPv6"],
)
def test_behind_a_proxy_failures_count_against_its_client(guarded, failing, same, other):
    node = guarded("--trusted-proxies", "127.0.0.1,203.0.113.0/24").installation

    def status(password, chain):
        return log_in(node, password, headers={"X-Forwarded-For": chain}).status

    assert {status("guess", failing.format(n=n)) for n in range(ALLOWED_FAILURES)} == {401}

    assert status(PASSWORD, same) == 429
    assert status(PASSWORD, other) == 201
    assert log_in(node).status == 201


def test_token_create_prints_a_token_that_curl_can_use_over_https(new_node, tmp_path):
    authority = Authority(tmp_path / "authority")
    identity = authority.issue("node", "127.0.0.1")
    node = new_node("--tls-cert", identity.certificate, "--tls-key", identity.key, env=CREDENTIALS)
    path = Space(node.trust(authority.certificate).start()).deploy().path
    without_the_admin = {
        "FISSION_ROUTER_URL": node.url,
        "TROUPE_CA": str(authority.certificate),
        "TROUPE_DATA_DIR": str(tmp_path),
    }

    for variables in ({}, without_the_admin):
        [token] = node.cli(*CREATE, PASSWORD, env=variables).stdout.splitlines()
        result = node.curl(path, "--fail", "--header", f"Authorization: Bearer {token}")
        assert result.returncode == 0, result.stderr

        refused = node.cli(*CREATE, "guess", env=variables, status=1)
        assert refused.stdout == ""
        assert "invalid username or password" in refused.stderr
    assert node.curl(path).stdout.strip() == MALFORMED


def test_without_credentials_there_is_no_login(node):
    result = node.cli(*CREATE, PASSWORD, status=1)

    assert result.stdout == ""
    assert f"there is no login at {LOGIN}" in result.stderr
    assert log_in(node).status == 404


@pytest.mark.parametrize("missing", CREDENTIALS)
def test_setting_only_some_credentials_stops_the_start(new_node, missing):
    others = {name: value for name, value in CREDENTIALS.items() if name != missing}

    assert missing in new_node(env=others).refusal()
    assert missing in new_node(env={**others, missing: ""}).refusal()


def test_a_short_key_stops_the_start_and_is_not_shown(new_node):
    said = new_node(env={**CREDENTIALS, "JWT_SIGNING_KEY": KEY[:15]}).refusal()

    assert "JWT_SIGNING_KEY" in said
    assert KEY[:15] not in said


@pytest.mark.parametrize("saved", ["{}\n", "\ufeff{}\r\n"], ids=["newline", "BOM and CRLF"])
def test_credentials_may_come_from_files_as_people_save_them(own_space, saved):
    variables = {name: saved.format(value) for name, value in CREDENTIALS.items()}
    node = own_space(**variables).installation

    token = log_in(node).ok().json()["accesstoken"]

    assert node.get("/", bearer(token)).status == 200
