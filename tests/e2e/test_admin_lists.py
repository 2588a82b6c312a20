"""The overview, and the lists of functions, routes and pools."""

import pytest

from harness import builds, resources
from harness.admin import details, details_after, listed, names, slow_starting_runtime, view
from harness.api import refusal
from harness.space import served_by
from harness.waiting import eventually, settles

pytestmark = pytest.mark.local("the cluster suite has the views across nodes")


def one_in_each_state(space, witness):
    """Named so that no two orders agree. `warm` has most calls, and `slow` the slowest."""
    builds.build(space, builds.source(gate=witness.gate()), "unbuilt").expose()
    space.functions.create(resources.function("wrecked"))
    space.deploy("asleep")
    calls = {
        "failing": [{"status": 500}] * 2,
        "slow": [{"do": "linger", "seconds": 0.3}],
        "warm": [{}] * 5,
    }
    for name, orders in calls.items():
        function = space.deploy(name)
        for each in orders:
            function.call(**each)
        details_after(function, len(orders))


def test_an_empty_node_has_empty_views(new_node):
    api = new_node().start().api

    overview = view(api, "overview")

    assert set(overview["functions"].values()) == set(overview["totals"].values()) == {0}
    assert (overview["nodes"], overview["workers"], overview["gaps"]) == (1, 0, [])
    assert overview["history"]["calls"] == [0] * 60
    assert overview["history"]["p99Ms"] == [None] * 60
    for path in ("functions", "routes", "triggers", "pools"):
        assert (listed(api, path), view(api, path)["total"]) == ([], 0)


def test_the_overview_counts_what_there_is_and_what_happened(own_space, witness):
    space, gate = own_space(), witness.gate()
    one_in_each_state(space, witness)
    space.timers.create(resources.timer("yearly", "@yearly", "warm"))
    busy = space.deploy("busy", concurrency=1)
    for _ in range(3):
        busy.begin(visit=gate)
    gate.visit()
    busy.wait_for_queue(2)

    def history():
        return view(space.api, "overview", seconds=300)["history"]

    totals = {"calls": 8, "errors": 2, "coldStarts": 4}
    settles(lambda: {name: sum(history()[name]) for name in totals}, totals)
    overview = view(space.api, "overview", seconds=300)
    assert overview["totals"] == totals
    states = {"broken": 1, "building": 1, "failing": 1, "warm": 3, "untried": 1}
    states |= dict.fromkeys(("idle", "outdated", "releasing", "stuck"), 0)
    assert overview["functions"] == {"total": 7, **states}
    counts = {"workers": 4, "waiting": 2, "inFlight": 1, "routes": 6, "triggers": 1}
    assert overview.items() >= {**counts, "environments": 1}.items()
    seconds = list(zip(*(overview["history"][k] for k in ("calls", "p50Ms", "p99Ms")), strict=True))
    assert len(seconds) == 300
    assert all(p50 <= p99 if calls else p50 is p99 is None for calls, p50, p99 in seconds)
    # A percentile is only as fine as its bucket.
    assert max(p99 for calls, _, p99 in seconds if calls) > 200


def test_the_totals_keep_the_calls_of_a_deleted_function(own_space):
    space = own_space()
    function = space.deploy()
    function.call(status=500)
    details_after(function, 1)

    space.functions.delete("hello")

    assert view(space.api, "overview")["totals"] == {"calls": 1, "errors": 1, "coldStarts": 1}


def test_functions_are_sorted_and_filtered(space, witness):
    one_in_each_state(space, witness)

    def functions(**query):
        return names(space.api, "functions", namespace=space.namespace, **query)

    rows = listed(space.api, "functions", namespace=space.namespace)
    assert [(row["name"], row["state"]) for row in rows] == [
        ("wrecked", "broken"),
        ("failing", "failing"),
        ("unbuilt", "building"),
        ("warm", "warm"),
        ("slow", "warm"),
        ("asleep", "untried"),
    ]
    assert (rows[0]["reason"], "wrecked" in rows[0]["message"]) == ("PackageNotFound", True)
    assert functions(sort="name") == sorted(functions())
    assert functions(sort="calls")[:3] == ["warm", "failing", "slow"]
    assert functions(sort="errors")[0] == "failing"
    means = {row["name"]: row["recent"]["meanMs"] for row in rows}
    assert [means[name] for name in functions(sort="latency")] == sorted(means.values())[::-1]
    assert functions(state="untried,broken") == ["wrecked", "asleep"]
    assert functions(search=f"{space.namespace[-3:]}/w") == ["wrecked", "warm"]
    assert functions(search="w", state="warm", sort="name", offset=1) == ["warm"]
    assert functions(search=".*") == []


def test_a_function_stops_failing_once_its_errors_have_left_the_window(space, hello):
    hello.call(status=500)
    details_after(hello, 1)

    def row(window):
        [found] = listed(space.api, "functions", namespace=space.namespace, window=window)
        return found["state"], found["recent"]["errors"], found["errors"]

    settles(lambda: row(1), ("warm", 0, 1))
    assert row(60) == ("failing", 1, 1)


@pytest.mark.parametrize("path", ["functions", "routes", "triggers", "pools", "actors"])
def test_a_list_pages_and_filters(new_space, path):
    space, other = new_space(), new_space()
    for each, name in [(other, "a"), *((space, name) for name in "abcde")]:
        each.deploy(name, env=name)
        each.timers.create(resources.timer(name, "@yearly", name))
    mine = {"search": f"{space.namespace}/"} | ({"kind": "timer"} if path == "actors" else {})

    def page(**query):
        answer = view(space.api, path, **mine, **query)
        return "".join(entry["name"][-1] for entry in answer[path]), answer["total"]

    settles(lambda: page()[1], 5)
    whole, _ = page()
    assert sorted(whole) == list("abcde")
    assert [page(limit=2, offset=offset) for offset in (0, 2, 4, 6)] == [
        (whole[:2], 5),
        (whole[2:4], 5),
        (whole[4:], 5),
        ("", 5),
    ]
    assert page(limit=0, offset=1) == page(limit=2**63, offset=1) == (whole[1:], 5)
    assert page(limit=2**64 - 1, offset=2**64 - 1) == ("", 5)
    if path not in ("pools", "actors"):
        assert names(space.api, path, namespace=other.namespace) == ["a"]


def test_routes_are_listed_in_the_order_in_which_they_match(space):
    """Each fits one request, which goes to the first of them that is left."""
    routes = {
        "short-prefix": {"prefix": space.path("/a")},
        "late-literal": {"relativeurl": space.path("/{x}/b/c")},
        "long-prefix": {"prefix": space.path("/a/b/")},
        "variable-prefix": {"prefix": space.path("/{x}/b")},
        "early-literal": {"relativeurl": space.path("/a/{y}/{z}")},
        "host-prefix": {"prefix": space.path("/a"), "host": "shop.test"},
        "literal": {"relativeurl": space.path("/a/b/c")},
        "wildcard": {"relativeurl": space.path("/{rest:.*}")},
        "prefix-as-exact": {"prefix": space.path("/a/b/c"), "host": "shop.test"},
    }
    space.environments.create(resources.environment("puppet"))
    for name, spec in routes.items():
        space.packages.create(resources.package(name))
        space.functions.create(resources.function(name))
        space.route(name, name, **spec)
    rows = listed(space.api, "routes", namespace=space.namespace)
    # A prefix that is listed twice comes first for its own path, and the request goes further.
    promised = [row["name"] for row in rows if "own path" not in row["message"]]

    served = []
    for _ in routes:
        served.append(served_by(space.get("/a/b/c", {"Host": "shop.test"})))
        told = view(space.api, "routes/match", url=f"Shop.test{space.path('/a/b/c')}?q#f")
        assert told["route"]["name"] == served[-1]
        space.triggers.delete(served[-1])

    assert promised == served


def test_a_prefix_is_listed_above_the_templates_that_lose_its_own_path_to_it(space, hello):
    def order():
        rows = listed(space.api, "routes", search=space.path("/api"))
        return [(row["name"], row["isPrefix"]) for row in rows]

    def match(path, **query):
        found = view(space.api, "routes/match", url=path, **query)
        return found["route"]["name"] if found["route"] else found["message"]

    space.route("item", relativeurl=space.path("/api/{id}"))
    space.route("admin", prefix=space.path("/api/admin"))
    assert order() == [("admin", True), ("item", False)]
    space.route("part", relativeurl=space.path("/api/{id}/{part}"))
    assert order() == [("admin", False), ("item", False), ("part", False), ("admin", True)]

    taken = [match(space.path(f"/api/{rest}")) for rest in ("admin", "7", "admin/7", "admin/7/8")]
    assert taken == ["admin", "item", "part", "admin"]
    assert "405" in match(space.path("/api/7"), method="PUT")
    assert "404" in match(space.path("/none"))
    assert "itself" in match("/readyz")
    for url in ("/100%", "ftp://shop.test/"):
        assert refusal(match, url)["code"] == 400


def test_a_search_finds_what_a_row_shows(space):
    space.deploy("orders", env="shop-env")
    space.route("front", "orders", relativeurl=space.path("/x"), host="shop.test")
    space.timers.create(resources.timer("tick", "@yearly", "orders"))

    def found(path, search):
        return names(space.api, path, namespace=space.namespace, search=search)

    assert found("functions", "SHOP-env") == ["orders"]
    assert found("routes", f"shop.test{space.path('/x')}") == ["front"]
    assert sorted(found("routes", "orders")) == ["front", "orders"]
    assert found("triggers", "orders") == found("triggers", "@yearly") == ["tick"]
    assert found("routes", "nowhere") == found("triggers", "nowhere") == []
    label = f"timer {space.namespace}/tick"
    settles(lambda: names(space.api, "actors", node="all", search=label), [label.split()[1]])


def test_a_route_shows_its_functions_and_why_it_is_not_served(space, hello):
    space.deploy("next")
    space.route("early", "absent", relativeurl=space.path("/a"))
    weights = resources.weighted(hello=90, next=10)
    space.route("split", relativeurl=space.path("/pay"), host="shop.test", functionref=weights)

    early, split, *_ = listed(space.api, "routes", namespace=space.namespace)

    assert split == {
        "namespace": space.namespace,
        "name": "split",
        "host": "shop.test",
        "path": space.path("/pay"),
        "isPrefix": False,
        "methods": ["GET"],
        "functions": [{"name": "hello", "weight": 90}, {"name": "next", "weight": 10}],
        "access": "",
        "served": True,
        "message": "",
    }
    assert (early["name"], early["served"], "absent" in early["message"]) == ("early", False, True)
    assert names(space.api, "routes", search=space.path("/pay")) == ["split"]
    of_hello = listed(space.api, "routes", namespace=space.namespace, function="hello")
    assert [route["name"] for route in of_hello] == ["split", "hello"]
    assert details(hello)["routes"] == of_hello


def test_a_pool_shows_its_ready_workers_its_claims_and_its_trouble(space, witness):
    starts = witness.gate()
    runtimes = {
        "full": resources.puppet_runtime(),
        "slow": slow_starting_runtime(starts),
        "unsound": {"image": "puppet", "container": {"command": ["/bin/false"]}},
    }
    for name, runtime in runtimes.items():
        space.environments.create(resources.environment(name, runtime=runtime, poolsize=1))
    space.deploy(env="slow").begin()

    def pool(name):
        [found] = listed(space.api, "pools", search=f"{space.namespace}/{name}")
        return found["size"], found["ready"], found["waiting"], found["trouble"]

    settles(lambda: [pool("full"), pool("slow")], [(1, 1, 0, ""), (1, 0, 1, "")])
    assert "status 1" in eventually(lambda: pool("unsound")[3], "the pool's trouble")
