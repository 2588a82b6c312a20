"""Label sets are bounded, hold any text, and go with what they describe."""

import pytest

from harness import resources
from harness.metrics import metrics, of
from harness.prometheus import promtool_remarks
from harness.waiting import eventually, settles
from harness.wire import head

CALLS = "fission_function_calls_total"
MAX_PAIRS = 64
MAX_CODES = 16

pytestmark = pytest.mark.local("each node of a cluster has only some of the series")


def test_a_function_has_no_series_until_it_is_called(space, hello):
    space.deploy("unused")
    hello.call().ok()

    eventually(lambda: metrics(space).select(CALLS, **of(hello)), "the call to be counted")

    assert metrics(space).mentioning("unused") == set()


def test_paths_beyond_the_bound_are_counted_together(space, hello):
    tails = [f"/route-{number}" for number in range(MAX_PAIRS + 6)]
    for tail in tails:
        space.route(tail[1:], relativeurl=space.path(tail))
    for tail in [*tails, tails[0]]:
        space.get(tail).ok()

    own = {space.path(tail): 1 for tail in tails[:MAX_PAIRS]} | {space.path(tails[0]): 2}
    settles(lambda: metrics(space).by(CALLS, "path", **of(hello)), own | {"<other>": 6})


def test_codes_beyond_the_bound_are_counted_by_class(space, hello):
    codes = range(400, 400 + MAX_CODES + 5)
    for code in [*codes, codes[0], 503, 201]:
        assert hello.call(status=code).status == code

    errors = {str(code): 1 for code in codes[:MAX_CODES]} | {"400": 2, "4xx": 5, "5xx": 1}
    settles(lambda: metrics(space).by(CALLS, "code", **of(hello)), errors | {"2xx": 1})
    assert metrics(space).by("fission_function_errors_total", "code", **of(hello)) == errors


def test_a_caller_cannot_add_series_with_paths_or_methods_of_its_own(own_space):
    space = own_space()
    hello = space.deploy()
    for number in range(10):
        method, tail = f"ODD{'X' * number}", f"/tail-{number}"
        assert space.get(tail).status == 404
        assert space.installation.request(method, tail).status == 404
        assert space.installation.request(method, hello.path).status == 405
        space.get(f"/fn/hello{tail}?query={number}").ok()
        direct = f"/fission-function/{space.namespace}/missing-{number}"
        assert space.api.request("GET", direct).status == 404

    requests = {
        ("<not found>", "GET", "404"): 10,
        ("<not found>", "OTHER", "404"): 10,
        ("<method not allowed>", "OTHER", "405"): 10,
        (hello.path, "GET", "200"): 10,
    }
    settles(lambda: metrics(space).by("http_requests_total", "path", "method", "code"), requests)
    now = metrics(space)
    assert now.mentioning("<") == {"http_requests_total"}
    assert now.mentioning("missing") == now.mentioning("tail") == now.mentioning("ODD") == set()


def test_requests_refused_for_their_token_or_size_are_counted_without_their_path(own_space):
    credentials = {"AUTH_USERNAME": "admin", "AUTH_PASSWORD": "secret", "JWT_SIGNING_KEY": "k" * 16}
    guarded, narrow = own_space(**credentials), own_space("--max-body-bytes", 10)

    assert guarded.deploy().call().status == 401
    announcement = head("POST", narrow.deploy().path, {"Content-Length": 11})
    assert narrow.connect().send(announcement).read_response().status == 413

    for space, code in ((guarded, "401"), (narrow, "413")):
        assert metrics(space).by("http_requests_total", "path", "code") == {("<refused>", code): 1}


def test_no_http_series_falls_when_another_function_on_its_path_is_deleted(space):
    path = space.path("/shared")
    for name in ("one", "two"):
        space.deploy(name)
        space.route(f"{name}-host", name, relativeurl=path, host=f"{name}.test")
    for name in ("one", "two", "two"):
        space.get("/shared", {"Host": f"{name}.test"}).ok()

    def counts():
        return metrics(space).by("http_requests_total", "function_name", path=path)

    settles(counts, {"one": 1, "two": 2})
    space.functions.delete("one")
    settles(counts, {"two": 2})


@pytest.mark.parametrize(
    ("template", "tail"),
    [
        (r'/say/{word:"\w{2}"}', "/say/%22hi%22"),
        (r"/lines/{text:a\nb|c}", "/lines/c"),
        ("/a=b,c#d/{x}", "/a=b,c%23d/1"),
        ("/größe/☃", "/gr%C3%B6%C3%9Fe/%E2%98%83"),
    ],
    ids=["quotes", "backslash", "punctuation", "unicode"],
)
def test_a_routes_path_is_given_as_it_was_written(space, hello, template, tail):
    space.route("odd", relativeurl=space.path(template))

    space.get(tail).ok()

    settles(lambda: metrics(space).by(CALLS, "path", **of(hello)), {space.path(template): 1})
    assert promtool_remarks(metrics(space).text) == []


def test_every_series_goes_with_its_function_trigger_or_pool(space):
    hello = space.deploy()
    hello.call(do="die")
    hello.call().ok()
    space.timers.create(resources.timer("tick"))

    def mine():
        return metrics(space).mentioning(space.namespace)

    of_each = {CALLS, "fission_function_running_seconds_count", "http_requests_total"}
    of_each |= {"troupe_trigger_delivered_total", "troupe_pool_size"}
    settles(lambda: of_each - mine(), set())

    space.timers.delete("tick")
    settles(lambda: metrics(space).mentioning("tick"), set())
    space.functions.delete("hello")
    settles(lambda: {name for name in mine() if not name.startswith("troupe_pool_")}, set())
    space.environments.delete("puppet")
    settles(mine, set())


def test_a_call_that_outlives_its_function_leaves_no_series(space, hello, witness):
    gate = witness.gate()
    call = hello.begin(visit=gate)
    visit = gate.visit()

    space.functions.delete("hello")
    visit.release()
    call.read_response().ok()

    settles(hello.workers, [])
    space.environments.delete("puppet")
    settles(lambda: metrics(space).mentioning(space.namespace), set())


def test_counts_survive_an_update_and_a_restart_but_not_a_deletion(space, hello):
    def count_after_a_call(expected):
        hello.call().ok()
        settles(lambda: metrics(space).total(CALLS, **of(hello)), expected)

    count_after_a_call(1)
    hello.replace_code(resources.puppet("2"))
    count_after_a_call(2)
    restart = f"/admin/actors/restart?kind=function&name={hello.qualified_name}"
    space.api.request("POST", restart).ok()
    settles(lambda: space.installation.actor("function", hello.qualified_name).get("restarts"), 1)
    count_after_a_call(3)

    space.functions.delete("hello")
    space.functions.create(resources.function("hello"))
    count_after_a_call(1)
