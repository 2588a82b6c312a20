"""Fission's state API: a key-value store for functions that have `spec.state`."""

import base64
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.ledger import Insider, Keyspace, on_both, refused
from harness.waiting import Stopwatch, settles

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

CONFLICT, ABSENT = (412, "version_conflict"), (404, "not_found")


@pytest.fixture
def state(space):
    return Keyspace(space.deploy(state={}))


def version(response):
    return int(response.ok().headers["X-Fission-State-Version"])


def expecting(number):
    return {"If-Match": str(number)}


def swap(state, key, expected, value):
    document = {"expectVersion": expected, "value": base64.b64encode(value).decode()}
    return state.request("POST", f"/{key}/cas", json.dumps(document).encode())


def as_admin(space, method, key, body=None, keyspace="hello"):
    scope = f"scope-namespace={space.namespace}&scope-keyspace={keyspace}"
    return space.api.request(method, f"/v1/state/{key}?{scope}", body)


def test_a_value_is_written_read_and_deleted(space, state):
    assert (state.grant["namespace"], state.grant["keyspace"]) == (space.namespace, "hello")
    assert refused(state.get("cart")) == ABSENT

    for number, value in enumerate((bytes(range(256)), b""), 1):
        written, read = state.put("cart", value), state.get("cart")
        assert (written.status, version(written)) == (204, number)
        assert (read.status, read.body, version(read)) == (200, value, number)

    assert [state.delete("cart").status for _ in range(2)] == [204, 204]
    assert refused(state.get("cart")) == ABSENT


def test_a_write_with_a_stale_version_changes_nothing(state):
    assert refused(state.put("cart", b"no", expecting(1))) == CONFLICT
    assert refused(state.delete("cart", expecting(1))) == CONFLICT
    assert version(state.put("cart", b"first", expecting(0))) == 1
    assert version(swap(state, "cart", 1, b"second")) == 2

    for stale in (0, 1, 3):
        assert refused(state.put("cart", b"no", expecting(stale))) == CONFLICT
        assert refused(swap(state, "cart", stale, b"no")) == CONFLICT
    assert refused(state.delete("cart", expecting(1))) == CONFLICT

    assert state.get("cart").body == b"second"
    assert state.delete("cart", expecting(2)).status == 204


def test_a_key_that_is_made_again_repeats_no_version(state):
    state.put("cart", b"first")
    last = version(state.put("cart", b"second"))
    state.delete("cart")

    assert version(swap(state, "cart", 0, b"new")) > last


@on_both
def test_simultaneous_writers_who_compare_lose_no_update(state):
    state.put("count", b"0")

    def increment(_):
        while True:
            read = state.get("count")
            written = swap(state, "count", version(read), b"%d" % (int(read.body) + 1))
            if written.status != 412:
                return written.status

    with ThreadPoolExecutor(4) as writers:
        assert set(writers.map(increment, range(40))) == {204}

    assert (state.get("count").body, version(state.get("count"))) == (b"40", 41)


def test_keys_are_listed_in_order_by_prefix_and_in_pages(state):
    for key in ("b", "a_2", "a%251", "aB", "a_1", "gr%C3%BCn", "a_3", "A"):
        state.put(key, b"").ok()

    first = state.page(prefix="a_", limit=2)

    assert first == {"keys": ["a_1", "a_2"], "cursor": "a_2"}
    assert state.page(prefix="a_", limit=2, cursor=first["cursor"]) == {"keys": ["a_3"]}
    assert state.page(prefix="a%")["keys"] == ["a%1"]
    assert state.page()["keys"] == ["A", "a%1", "aB", "a_1", "a_2", "a_3", "b", "grün"]


def test_a_key_expires_by_its_own_or_the_default_lifetime_and_frees_its_place(space):
    state = Keyspace(space.deploy(state={"defaultTTL": "300ms", "maxKeys": 4}))
    state.put("for-ever", b"", {"X-Fission-State-TTL": "0"}).ok()
    state.put("long", b"", {"X-Fission-State-TTL": "1h"}).ok()
    clock = Stopwatch()
    last = version(state.put("default", b""))
    state.put("short", b"", {"X-Fission-State-TTL": "1ms"}).ok()

    settles(lambda: state.get("default").status, 404)

    assert clock.seconds >= 0.299
    assert state.page()["keys"] == ["for-ever", "long"]
    assert version(state.put("default", b"", expecting(0))) > last
    state.put("another", b"").ok()


def test_functions_share_a_keyspace_under_the_smallest_quotas(space):
    first = Keyspace(space.deploy("first", state={"keyspace": "carts", "maxKeys": 2}))
    second = Keyspace(space.deploy("second", state={"keyspace": "carts", "maxValueBytes": 4}))

    first.put("a", b"1234").ok()
    second.put("b", b"").ok()

    assert second.get("a").body == b"1234"
    assert refused(first.put("a", b"12345")) == (413, "quota_value_bytes")
    assert refused(second.put("c", b"")) == (429, "quota_keys")
    second.put("a", b"new").ok()
    second.delete("b").ok()
    second.put("c", b"").ok()


def test_a_value_may_have_256_kib_by_default(state):
    value = os.urandom(2**18)

    state.put("large", value).ok()

    assert refused(state.put("large", value + b"x")) == (413, "quota_value_bytes")
    assert state.get("large").body == value


def test_a_token_opens_only_its_own_keyspace(space, new_space, state):
    other = new_space()
    neighbour, foreign = space.deploy("neighbour", state={}), other.deploy(state={})
    stateless = Insider(space.deploy("stateless"))
    state.put("cart", b"private").ok()

    assert stateless.function.call(do="read", path="$FISSION_STATE_TOKEN_PATH").body[:1] != b"{"
    for token in (
        Keyspace(neighbour).grant["token"],
        Keyspace(foreign).grant["token"],
        stateless.token,
    ):
        for method, tail in (("GET", "/cart"), ("PUT", "/cart"), ("DELETE", "/cart"), ("GET", "")):
            answer = state.request(method, tail, None, {"Authorization": f"Bearer {token}"})
            assert refused(answer) == (403, "forbidden"), (method, tail)
    scope = f"scope-namespace={space.namespace}&scope-keyspace=hello"
    assert Keyspace(foreign).get(f"cart?{scope}").status in (400, 403, 404)
    assert state.get("cart").body == b"private"


def test_a_request_that_makes_no_sense_is_refused(state):
    unscoped = state.insider.request("GET", "/v1/state/cart")

    for number, answer in enumerate(
        (
            unscoped,
            state.put("cart", b"", expecting("new")),
            state.put("cart", b"", expecting(-1)),
            state.put("cart", b"", {"X-Fission-State-TTL": "soon"}),
            state.put("cart", b"", {"X-Fission-State-TTL": "-1s"}),
            state.request("POST", "/cart/cas", b"{"),
            state.request("POST", "/cart/cas", b'{"expectVersion": 0, "value": "?"}'),
            state.request("GET", "?limit=many"),
        )
    ):
        assert refused(answer) == (400, "bad_request"), number
    assert state.page()["keys"] == []


def test_an_operator_reads_and_writes_the_same_keys(space, state):
    state.put("cart", b"function's").ok()

    assert as_admin(space, "GET", "cart").body == b"function's"
    assert version(as_admin(space, "PUT", "cart", b"operator's")) == 2
    assert state.get("cart").body == b"operator's"


def test_a_keyspace_ends_with_its_last_function_unless_it_is_retained(space):
    for name, keyspace in {"first": "shared", "last": "shared", "keeper": "kept"}.items():
        space.deploy(name, state={"keyspace": keyspace})
        as_admin(space, "PUT", "cart", b"full", keyspace).ok()
    space.functions.patch(
        "keeper", {"metadata": {"annotations": {"fission.io/state-retain": "true"}}}
    )

    space.functions.delete("first")
    space.functions.delete("keeper")
    assert as_admin(space, "GET", "cart", keyspace="shared").body == b"full"
    space.functions.delete("last")

    settles(space.functions.names, [])
    for keyspace in ("shared", "kept"):
        space.deploy(keyspace, state={})
    settles(lambda: as_admin(space, "GET", "cart", keyspace="shared").status, 404)
    assert as_admin(space, "GET", "cart", keyspace="kept").body == b"full"


def test_taking_state_from_a_function_closes_its_keyspace_and_keeps_the_data(state):
    state.put("cart", b"full").ok()

    state.insider.function.update(state=None)
    settles(lambda: state.get("cart").status, 403)
    state.insider.function.update(state={})

    settles(lambda: state.get("cart").body, b"full")
