"""Which trigger a request matches."""

from collections import Counter

import pytest

from harness import resources
from harness.space import received_headers, served_by
from harness.waiting import eventually

PARAMETER = "x-fission-params-"


def parameters(response):
    """The path variables that reached the function, or None if no route matched."""
    if response.status == 404:
        return None
    headers = ((name.lower(), value) for name, value in received_headers(response).items())
    return {name.removeprefix(PARAMETER): v for name, v in headers if name.startswith(PARAMETER)}


def contender(space, name, **spec):
    """A route with a function of its own, so that an answer names the route that won."""
    space.deploy(name)
    paths = {key: space.path(spec[key]) for key in ("relativeurl", "prefix") if key in spec}
    return space.route(f"to-{name}", name, **{**spec, **paths})


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("/a", {"/a": {}, "/a?q=/b": {}, "/%61": {}, "/A": None, "/a/": None, "/ab": None}),
        ("/a/", {"/a/": {}, "/a": None}),
        ("/a/b", {"/a/b": {}, "/a//b": None, "/a/./b": None, "/x/../a/b": None, "/a%2Fb": None}),
        ("/a.c", {"/a.c": {}, "/abc": None}),
        ("/u/{name}", {"/u/ada": {"name": "ada"}, "/u/": None, "/u/ada/x": None}),
        ("/{a}/to/{b}", {"/1/to/2": {"a": "1", "b": "2"}, "/1/2": None}),
        ("/v{n}/{file}.txt", {"/v2/notes.txt": {"n": "2", "file": "notes"}, "/v/a.txt": None}),
        ("/{id:[0-9]+}", {"/42": {"id": "42"}, "/42x": None, "/x42": None}),
        ("/{code:[a-z]{2}}", {"/de": {"code": "de"}, "/deu": None}),
        ("/{pet:cat|dog}/{n}", {"/dog/1": {"pet": "dog", "n": "1"}, "/cat": None}),
        ("/files/{rest:.+}", {"/files/a/b/c": {"rest": "a/b/c"}, "/files/": None}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.warm
def test_a_template_matches_whole_paths(space, hello, template, expected):
    space.route("route", relativeurl=space.path(template))

    assert {path: parameters(space.get(path)) for path in expected} == expected


@pytest.mark.warm
def test_a_path_is_split_first_and_each_segment_is_decoded_once(space, hello):
    space.route("route", relativeurl=space.path("/{value}"))
    expected = {
        "a%2Fb": "a/b",
        "a%20b": "a b",
        "a+b": "a+b",
        "%252F": "%2F",
        "a%0D%0Ab": "a%0D%0Ab",
    }

    assert {sent: parameters(space.get(f"/{sent}"))["value"] for sent in expected} == expected


@pytest.mark.parametrize("segment", ["a%00b", "%zz", "a%2", "%"])
@pytest.mark.warm
def test_a_bad_escape_is_refused(installation, hello, segment):
    assert installation.get(f"{hello.path}/{segment}").status == 400


@pytest.mark.local
def test_use_encoded_path_matches_without_decoding(own_space):
    space = own_space(USE_ENCODED_PATH="true")
    space.deploy()
    space.route("route", relativeurl=space.path("/a/{value}"))

    assert parameters(space.get("/a/x%2Fy")) == {"value": "x%2Fy"}
    assert space.get("/%61/x").status == 404


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        ("/a", {"/a": 200, "/a/": 200, "/a/b/c": 200, "/ab": 404}),
        ("/a/", {"/a": 404, "/a/": 200, "/a/b/c": 200, "/ab": 404}),
        ("/{n:[0-9]+}", {"/1": 200, "/1/b": 200, "/1b": 404}),
    ],
    ids=["bare", "with slash", "template"],
)
@pytest.mark.warm
def test_a_prefix_matches_at_segment_boundaries(space, hello, prefix, expected):
    space.route("route", prefix=space.path(prefix))

    assert {path: space.get(path).status for path in expected} == expected


@pytest.mark.warm
def test_a_prefix_replaces_the_relative_url(space, hello):
    space.route("route", prefix=space.path("/used"), relativeurl=space.path("/ignored"))

    assert (space.get("/used").status, space.get("/ignored").status) == (200, 404)


@pytest.mark.parametrize(
    ("spec", "allowed"),
    [
        ({"methods": ["GET"]}, ["GET"]),
        ({"methods": ["PUT", "DELETE"]}, ["PUT", "DELETE"]),
        ({"methods": ["OPTIONS"], "method": "POST"}, ["POST", "OPTIONS"]),
        ({"methods": []}, []),
    ],
    ids=str,
)
@pytest.mark.warm
def test_only_the_listed_methods_match(installation, space, hello, spec, allowed):
    path = space.path("/a")
    space.route("route", relativeurl=path, **spec)

    statuses = {method: installation.request(method, path).status for method in resources.METHODS}

    assert statuses == dict.fromkeys(resources.METHODS, 405) | dict.fromkeys(allowed, 200)


def test_routes_on_one_path_can_divide_the_methods(installation, space):
    contender(space, "reader", relativeurl="/a", methods=["GET"])
    contender(space, "writer", relativeurl="/a", methods=["POST"])
    contender(space, "rest", prefix="/a", methods=["GET", "PUT"])

    winners = [served_by(installation.request(m, space.path("/a"))) for m in ("GET", "POST")]

    assert winners == ["reader", "writer"]
    assert served_by(installation.request("PUT", space.path("/a"))) == "rest"
    assert space.triggers.condition("to-writer", "RouteAdmitted")["status"] == "True"


@pytest.mark.warm
def test_a_host_matches_in_any_case_and_on_any_port(space, hello):
    space.route("route", relativeurl=space.path("/a"), host="shop.test")
    same = ["shop.test", "Shop.Test", "shop.test.", "shop.test:443", "SHOP.test.:8888"]
    expected = dict.fromkeys(same, 200) | {"www.shop.test": 404, "shop.test.evil": 404}

    assert {host: space.get("/a", {"Host": host}).status for host in expected} == expected


def test_hosts_beat_exact_routes_which_beat_prefixes(space):
    ranking = {
        "host-exact": {"relativeurl": "/a/b/c", "host": "shop.test"},
        "host-prefix": {"prefix": "/a", "host": "shop.test"},
        "literal": {"relativeurl": "/a/b/c"},
        "template": {"relativeurl": "/a/b/{x}"},
        "long-prefix": {"prefix": "/a/b"},
        "short-prefix": {"prefix": "/a/"},
    }
    # The weakest is the oldest, so that age cannot be what decides.
    for name in reversed(ranking):
        contender(space, name, **ranking[name])

    for name in ranking:
        assert served_by(space.get("/a/b/c", {"Host": "shop.test"})) == name
        space.triggers.delete(f"to-{name}")
    assert space.get("/a/b/c", {"Host": "shop.test"}).status == 404


def test_the_older_of_two_equal_routes_serves_until_it_is_deleted(space):
    created = contender(space, "older", relativeurl="/a")["metadata"]["creationTimestamp"]

    def server_time():
        probe = space.config_maps.create(resources.config_map("clock"), dryRun="All")
        return probe["metadata"]["creationTimestamp"]

    # Timestamps count whole seconds, and within one second the name would decide.
    eventually(lambda: server_time() > created, "the server's clock to advance")
    contender(space, "newer", relativeurl="/a", methods=["GET", "POST"])
    assert served_by(space.get("/a")) == "older"
    assert space.triggers.verdict("to-newer", "RouteAdmitted") == ("False", "RouteConflict")

    space.triggers.delete("to-older")
    assert served_by(space.get("/a")) == "newer"
    assert space.triggers.verdict("to-newer", "RouteAdmitted") == ("True", "RouteAdmitted")


def test_all_namespaces_share_one_table_but_resolve_their_own_functions(new_space):
    first, second = sorted([new_space(), new_space()], key=lambda space: space.namespace)
    for space in (first, second):
        space.deploy()
        space.route("route", relativeurl=first.path("/shared"))

    def serving_namespace():
        return received_headers(first.get("/shared"))["X-Fission-Function-Namespace"]

    assert second.triggers.verdict("route", "RouteAdmitted") == ("False", "RouteConflict")
    assert serving_namespace() == first.namespace
    first.triggers.delete("route")
    assert serving_namespace() == second.namespace


def test_a_changed_route_applies_to_the_next_call(space):
    contender(space, "before", relativeurl="/old")
    space.deploy("after")

    change = {"relativeurl": space.path("/new"), "functionref": {"name": "after"}}
    space.triggers.patch("to-before", {"spec": change})

    assert space.get("/old").status == 404
    assert served_by(space.get("/new")) == "after"


@pytest.mark.warm
def test_the_root_is_a_route_like_any_other(installation, space, hello):
    host = f"{space.namespace}.test"
    space.route("root", relativeurl="/", host=host)

    assert served_by(installation.get("/", {"Host": host})) == "hello"


def test_weights_divide_the_calls_and_zero_means_none(space):
    for name in ("heavy", "light", "none"):
        space.deploy(name)
    reference = resources.weighted(heavy=3, light=1, none=0)
    space.route("split", relativeurl=space.path("/split"), functionref=reference)

    calls = Counter(served_by(space.get("/split")) for _ in range(400))

    assert calls.keys() == {"heavy", "light"}
    # Six standard deviations either side of 100.
    assert 48 < calls["light"] < 152


def test_a_weighted_route_needs_all_its_functions(space, hello):
    space.route(
        "split", relativeurl=space.path("/split"), functionref=resources.weighted(hello=99, gone=1)
    )

    assert space.get("/split").status == 404
    assert space.triggers.verdict("split", "RouteAdmitted") == ("False", "FunctionNotFound")
