"""Paging, conflicts, throttling and watches, as Kubernetes' API concepts describe them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import pytest

from api_proxy import ApiProxy
from harness import binary, resources
from harness.waiting import settles

PAGE = 200


@pytest.fixture
def proxy(lab):
    with closing(ApiProxy(lab)) as proxy:
        yield proxy


@pytest.fixture
def through_proxy(kubeconfigs, proxy):
    return kubeconfigs.make(cluster={"server": proxy.url, "certificate-authority": None})


def list_functions(space, kubeconfig, status=0):
    settings = {**space.cluster.cli_settings, "KUBECONFIG": str(kubeconfig)}
    return binary.run(["fn", "list", "-n", space.namespace], settings, status)


@pytest.mark.extended
def test_a_long_list_is_read_page_by_page(space, proxy, through_proxy, outside_node):
    names = [f"function-{number:03}" for number in range(PAGE + 1)]
    for name in names:
        space.functions.create(resources.function(name))

    rows = list_functions(space, through_proxy).stdout.splitlines()[1:]
    node = outside_node(through_proxy)

    assert [row.split()[0] for row in rows] == names
    assert node.known_functions() == len(names)
    pages = [request.query for request in proxy.lists if request.query["limit"] == str(PAGE)]
    assert ["continue" in query for query in pages] == [False, True] * 2


def test_simultaneous_updates_all_take_effect(space, hello):
    changes = {"--fntimeout": 5, "--concurrency": 6, "--requestsperpod": 7, "--retainpods": 8}

    def update(change):
        return space.cli("fn", "update", "--name", "hello", *change)

    with ThreadPoolExecutor(len(changes)) as users:
        list(users.map(update, changes.items()))

    spec = space.functions.get("hello")["spec"]
    fields = ["functionTimeout", "concurrency", "requestsPerPod", "retainPods"]
    assert [spec.get(field) for field in fields] == list(changes.values())


def test_a_throttled_request_is_repeated_after_the_time_asked_for(space, proxy, through_proxy):
    space.functions.create(resources.function("listed"))
    proxy.refusals, proxy.retry_after = 2, 1

    assert "listed" in list_functions(space, through_proxy).stdout

    pauses = [later.arrived - earlier.arrived for earlier, later in pairwise(proxy.lists)]
    assert len(pauses) == 2
    assert min(pauses) >= 1


def test_throttling_without_end_is_an_error(space, proxy, through_proxy):
    proxy.refusals = 100

    assert "many requests" in list_functions(space, through_proxy, status=1).stderr.lower()
    assert len(proxy.lists) == 10


def test_a_server_without_tls_gets_no_credentials(space, proxy, through_proxy):
    list_functions(space, through_proxy)

    assert [request.authorization for request in proxy.lists] == [None]


def test_a_watch_resumes_from_its_last_bookmark(space, proxy, through_proxy, outside_node):
    outside_node(through_proxy)
    first, lists = proxy.watch(1), len(proxy.lists)
    version = space.config_maps.create(resources.config_map("later"))["metadata"]["resourceVersion"]
    mark = {"kind": "Function", "metadata": {"resourceVersion": version}}

    first.last_event.put({"type": "BOOKMARK", "object": mark})

    assert first.query["allowWatchBookmarks"] == "true"
    assert proxy.watch(2).query["resourceVersion"] == version
    assert len(proxy.lists) == lists


def test_a_watch_that_is_too_old_gives_way_to_a_list_that_finds_deletions(
    space, proxy, through_proxy, outside_node
):
    for name in ("kept", "deleted", "deleted-too"):
        space.functions.create(resources.function(name))
    node = outside_node(through_proxy)
    space.functions.delete("deleted")
    space.functions.delete("deleted-too")
    space.functions.create(resources.function("added"))
    assert node.known_functions() == 3
    gone = {"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}

    proxy.watch(1).last_event.put({"type": "ERROR", "object": gone})

    settles(node.known_functions, 2)
    calls = {
        name: node.api.request("GET", f"/fission-function/{space.namespace}/{name}").status
        for name in ("kept", "added", "deleted")
    }
    # A function that is known fails for want of its package.
    assert calls == {"kept": 500, "added": 500, "deleted": 404}
    before, after = (int(proxy.watch(number).query["resourceVersion"]) for number in (1, 2))
    assert after > before
