"""Routes that need a JWT from an identity provider."""

import base64
import hmac
import json
import socket
import time
from urllib.parse import urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from harness.certificates import Authority
from harness.credentials import bearer, call, guard, identity, new_key, was_asked_for
from harness.file_server import FileServer
from harness.identity_provider import (
    ALGORITHMS,
    AUDIENCE,
    IdentityProvider,
    Signer,
    claims_from,
    key_set,
    rsa_key,
)
from harness.space import received_headers
from harness.waiting import settles
from harness.wire import head

on_loopback = pytest.mark.local("the provider is on this machine's loopback")

NOT_GENUINE = "not signed with a key of the identity provider"
NO_KEYS = "keys cannot be fetched"


@pytest.fixture
def provider():
    with FileServer("127.0.0.1") as server:
        yield IdentityProvider(server)


@pytest.fixture
def shop(hello, provider):
    guard(hello, access=provider.access)
    return hello


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def signed_with_public_key(signer, claims):
    """HS256, for a reader that lets the token choose how a key is used. PyJWT won't make it."""
    pem = signer.private_key.public_key().public_bytes(
        Encoding.PEM, PublicFormat.SubjectPublicKeyInfo
    )
    parts = {"alg": "HS256", "kid": signer.key_id}, claims
    text = ".".join(encoded(json.dumps(part).encode()) for part in parts)
    return f"{text}.{encoded(hmac.digest(pem, text.encode(), 'sha256'))}"


def assert_refused(function, token, words, status=401):
    answer = call(function, bearer(token))
    assert (answer.status, words in answer.text) == (status, True), (token, answer)


@on_loopback
@pytest.mark.sanitize
def test_every_algorithm_is_taken_with_keys_found_by_discovery(shop, provider):
    signers = [Signer(algorithm) for algorithm in ALGORITHMS]
    provider.publish(*signers)
    claims = provider.claims(aud=["another", AUDIENCE], name="Åda")
    others = encoded(json.dumps(provider.claims(sub="root")).encode())

    for signer in signers:
        token = signer.sign(claims)
        header, payload, signature = token.split(".")
        answer = call(shop, {**bearer(token), "X-Troupe-Auth-Claims": others})
        assert identity(answer) == [
            ("X-Troupe-Auth-Type", "jwt"),
            ("X-Troupe-Auth-Subject", "ada"),
            ("X-Troupe-Auth-Claims", payload),
        ]
        assert received_headers(answer)["Authorization"] == f"Bearer {token}"
        assert_refused(shop, f"{header}.{others}.{signature}", NOT_GENUINE)

    assert provider.fetches == 1


@on_loopback
@pytest.mark.sanitize
def test_no_bad_token_gets_through_or_starts_a_worker(space, shop, provider):
    own, claims, now = Signer("RS256"), provider.claims(), int(time.time())
    provider.publish(provider.signer, own)
    impostor = Signer(key_id=provider.signer.key_id)
    other_use = Signer("PS256", key_id=own.key_id)

    for token, words in (
        ("", "send a JWT"),
        ("a.b.c", "not a JWT"),
        (new_key(space), "not a JWT"),
        (provider.signer.sign(claims, crit=["x"], x=1), "not a JWT"),
        (jwt.encode(claims, None, "none"), "not signed with RSA"),
        (signed_with_public_key(own, claims), "not signed with RSA"),
        (provider.token().rpartition(".")[0] + ".", NOT_GENUINE),
        (provider.token().rpartition(".")[0] + "." + encoded(bytes(64)), NOT_GENUINE),
        (impostor.sign(claims, jwk=impostor.jwk), NOT_GENUINE),
        (other_use.sign(claims), NOT_GENUINE),
        (provider.token(exp=now - 1), "has expired"),
        (provider.token(exp=None), "has no exp"),
        (provider.token(exp=str(now + 3600)), "has no exp"),
        (provider.token(nbf=now + 3600), "not valid yet"),
        (provider.token(iss=provider.issuer + "/"), "another issuer"),
        (provider.token(iss=None), "another issuer"),
        (provider.token(aud="shopping"), "another audience"),
        (provider.token(aud=["sho", "p"]), "another audience"),
        (provider.token(aud=None), "another audience"),
        (provider.token(sub="ada\r\nX-Troupe-Auth-Subject: root"), "does not fit in a header"),
    ):
        assert_refused(shop, token, words)

    assert not was_asked_for(shop)
    call(shop, bearer(own.sign(claims))).ok()


@on_loopback
def test_a_token_that_one_route_took_is_checked_anew_by_another(space, shop, provider):
    other_provider = IdentityProvider(provider.server)
    other_keys = {"jwksUrl": provider.server.url + other_provider.keys_path}
    other_provider.publish(Signer(key_id=provider.signer.key_id))
    for name, change in (("audience", {"audience": "bank"}), ("keys", other_keys)):
        space.route(name, relativeurl=space.path(f"/{name}"), access=provider.access | change)
    token = bearer(provider.token())
    # One connection, since each I/O thread remembers tokens for itself.
    wire = space.connect()

    paths = (shop.path, space.path("/audience"), space.path("/keys"), shop.path)
    statuses = [wire.send(head("GET", path, token)).read_response().status for path in paths]

    assert statuses == [200, 401, 401, 200]


@on_loopback
@pytest.mark.extended
def test_a_token_in_use_ends_when_it_expires(shop, provider):
    call(shop, bearer(provider.token())).ok()
    token = bearer(provider.token(exp=time.time() + 2))

    settles(lambda: "has expired" in call(shop, token).text, True)


@on_loopback
@pytest.mark.parametrize("key_id", ["new", pytest.param(None, marks=pytest.mark.extended)])
def test_a_new_key_is_fetched_for_its_first_token_and_the_withdrawn_one_ends(
    shop, provider, key_id
):
    old, new = Signer(key_id=key_id and "old"), Signer(key_id=key_id)
    provider.publish(old)
    old_token = old.sign(provider.claims())
    call(shop, bearer(old_token)).ok()

    provider.publish(new)

    call(shop, bearer(new.sign(provider.claims()))).ok()
    assert provider.fetches == 2
    assert_refused(shop, old_token, NOT_GENUINE)


@on_loopback
@pytest.mark.extended
def test_tokens_with_unknown_keys_share_their_fetches(space, shop, provider):
    tokens = [Signer().sign(provider.claims()) for _ in range(30)]

    wires = [space.connect().send(head("GET", shop.path, bearer(token))) for token in tokens]

    assert {wire.read_response().status for wire in wires} == {401}
    assert provider.fetches < 10


@on_loopback
@pytest.mark.filterwarnings("ignore:The RSA key is")
@pytest.mark.sanitize
def test_a_key_server_that_is_down_or_unfit_lets_no_call_through(space, hello, provider, tmp_path):
    server, weak = provider.server, Signer("RS256", rsa_key(1024))
    good = key_set(provider.signer).encode()
    stranger = Authority(tmp_path).issue("provider", "127.0.0.1")

    with FileServer("127.0.0.1", stranger) as untrusted, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        realm = provider.realm
        for url, signer in (
            (f"http://127.0.0.1:{closed.getsockname()[1]}{realm}", provider.signer),
            (f"{server.url}{realm}/missing", provider.signer),
            (server.offer(f"{realm}/page", b"<html>"), provider.signer),
            (server.offer_half(f"{realm}/half", good), provider.signer),
            (server.redirect(f"{realm}/moved", provider.keys_path), provider.signer),
            (server.offer(f"{realm}/weak", key_set(weak).encode()), weak),
            (untrusted.offer(realm, good), provider.signer),
        ):
            guard(hello, access={**provider.access, "jwksUrl": url})
            assert_refused(hello, signer.sign(provider.claims()), NO_KEYS, 503)
            assert f"cannot get the signing keys of {url}" in space.installation.log()

    assert not was_asked_for(hello)


@on_loopback
def test_keys_that_are_announced_at_a_plain_http_url_are_not_fetched(shop, provider):
    # It leads to the same server, but is not known to be this machine.
    provider.announce(provider.server.url.replace("127.0.0.1", "0.0.0.0") + provider.keys_path)

    assert_refused(shop, provider.token(), NO_KEYS, 503)
    assert provider.fetches == 0


@on_loopback
@pytest.mark.sanitize
@pytest.mark.parametrize("answers", [True, pytest.param(False, marks=pytest.mark.extended)])
def test_a_key_server_that_hangs_holds_only_its_own_calls(space, hello, provider, witness, answers):
    gate = witness.gate()
    guard(hello, access={**provider.access, "jwksUrl": f"{gate.url}?{space.namespace}"})
    request = head("GET", hello.path, bearer(provider.token()))
    waiting = space.connect().send(request)
    gate.visit()

    space.connect().send(request).close()
    space.deploy("other").call().ok()
    if answers:
        gate.open("")

    assert waiting.read_response().status == 503
    assert not was_asked_for(hello)


@on_loopback
@pytest.mark.extended
def test_known_keys_outlast_an_outage_and_the_provider_is_asked_again(shop, provider):
    call(shop, bearer(provider.token())).ok()
    new = Signer()
    provider.server.recite(provider.keys_path, b"")

    assert_refused(shop, new.sign(provider.claims()), NO_KEYS, 503)
    call(shop, bearer(provider.token(sub="grace"))).ok()

    provider.publish(new)
    call(shop, bearer(new.sign(provider.claims()))).ok()


@pytest.mark.local
@pytest.mark.extended
def test_keys_are_fetched_over_tls_from_a_provider_that_the_system_trusts(own_space, tmp_path):
    authority = Authority(tmp_path)
    hello = own_space(SSL_CERT_FILE=str(authority.certificate)).deploy()

    with FileServer("127.0.0.1", authority.issue("provider", "127.0.0.1")) as server:
        provider = IdentityProvider(server)
        guard(hello, access=provider.access)

        call(hello, bearer(provider.token())).ok()


@pytest.mark.cluster
@pytest.mark.warm
def test_the_cli_makes_a_route_with_a_key_url_and_a_limit_for_each_subject(space, hello):
    # Plain HTTP may reach only the router's own machine, so a function serves the keys.
    signer, issuer = Signer(), "https://login.example"
    keys = key_set(signer)
    answer = f"HTTP/1.1 200 OK\r\nContent-Length: {len(keys)}\r\n\r\n{keys}"
    router = f"http://127.0.0.1:{urlsplit(space.installation.url).port}"
    hello.call().ok()
    space.cli(
        *("route", "create", "--name", "me", "--function", "hello", "--url", space.path("/me")),
        *("--jwt-issuer", issuer, "--jwt-audience", AUDIENCE),
        *("--jwks-url", router + hello.target(do="recite", text=answer)),
        *("--rate-limit", "1/24h", "--rate-limit-by", "key"),
    )

    def status(**changes):
        return space.get("/me", bearer(signer.sign(claims_from(issuer, **changes)))).status

    assert [status(aud="bank"), status(), status(jti="2"), status(sub="b")] == [401, 200, 429, 200]
