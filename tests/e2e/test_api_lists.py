"""Lists, selectors, paging and watches."""

from itertools import islice

import pytest

from harness import resources
from harness.api import refusal

pytestmark = [pytest.mark.sanitize, pytest.mark.cluster]


def summary(events, count=None):
    return [(event["type"], event["object"]["metadata"]["name"]) for event in islice(events, count)]


def current_version(collection):
    return collection.page()["metadata"]["resourceVersion"]


@pytest.fixture
def maps(space):
    for name, labels in {
        "a": {"tier": "web", "track": "stable"},
        "b": {"tier": "web", "track": "canary"},
        "c": {"tier": "db"},
        "d": {},
    }.items():
        space.config_maps.create(resources.labelled(resources.config_map(name), **labels))
    return space.config_maps


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        ("tier=web", "ab"),
        ("tier==db", "c"),
        ("tier!=web", "cd"),
        ("tier=web,track=canary", "b"),
        ("track", "ab"),
        ("!track", "cd"),
        ("tier in (web, db),track notin (stable)", "bc"),
        ("tier=cache", ""),
    ],
)
def test_a_label_selector_filters_a_list(maps, selector, names):
    assert maps.names(labelSelector=selector) == list(names)


def test_a_field_selector_picks_by_name(maps):
    assert maps.names(fieldSelector="metadata.name=c") == ["c"]


@pytest.mark.parametrize(
    "query",
    [{"labelSelector": "tier in (web"}, {"fieldSelector": "data.key=x"}, {"continue": "nonsense"}],
    ids=str,
)
def test_a_malformed_list_option_is_refused(space, query):
    assert refusal(space.config_maps.page, **query)["code"] == 400


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"limit": 3}, [["a", "b", "c"], ["d"]]),
        ({"limit": 2, "labelSelector": "track!=canary"}, [["a", "c"], ["d"]]),
    ],
)
def test_pages_cover_the_list_once(maps, query, expected):
    pages = [maps.page(**query)]
    while token := pages[-1]["metadata"].get("continue"):
        pages.append(maps.page(**query, **{"continue": token}))

    assert [[item["metadata"]["name"] for item in page["items"]] for page in pages] == expected


def test_a_list_covers_one_namespace_or_all(installation, new_space):
    first, second = new_space(), new_space()
    for space in (first, second):
        space.functions.create(resources.labelled(resources.function("same"), run=first.namespace))

    everywhere = installation.api.collection("functions").page(
        labelSelector=f"run={first.namespace}"
    )

    namespaces = [item["metadata"]["namespace"] for item in everywhere["items"]]
    assert namespaces == sorted([first.namespace, second.namespace])
    assert first.functions.names() == ["same"]


def test_a_watch_reports_changes_in_order_as_they_happen(space):
    maps = space.config_maps
    with maps.watch(resourceVersion=current_version(maps)) as events:
        created = maps.create(resources.config_map("a", key="1"))
        assert next(events) == {"type": "ADDED", "object": created}
        patched = maps.patch("a", {"data": {"key": "2"}})
        assert next(events) == {"type": "MODIFIED", "object": patched}
        maps.delete("a")
        assert summary(events, 1) == [("DELETED", "a")]


def test_a_watch_without_a_version_starts_with_what_exists(maps):
    with maps.watch(labelSelector="tier=web") as events:
        assert sorted(summary(events, 2)) == [("ADDED", "a"), ("ADDED", "b")]
        maps.delete("c")
        maps.delete("a")
        assert summary(events, 1) == [("DELETED", "a")]


def test_a_watch_replays_what_it_missed_and_ends_at_its_timeout(maps):
    version = current_version(maps)
    maps.delete("a")
    maps.create(resources.config_map("e"))

    with maps.watch(resourceVersion=version, timeoutSeconds=1) as events:
        assert summary(events) == [("DELETED", "a"), ("ADDED", "e")]


def test_a_watch_sees_only_its_own_kind_and_namespace(space, new_space):
    with space.config_maps.watch(resourceVersion=current_version(space.config_maps)) as events:
        new_space().config_maps.create(resources.config_map("elsewhere"))
        space.secrets.create(resources.secret("other-kind"))
        space.config_maps.create(resources.config_map("wanted"))

        assert summary(events, 1) == [("ADDED", "wanted")]


def test_an_object_enters_and_leaves_a_selected_watch_with_its_labels(maps):
    with maps.watch(labelSelector="tier=db", resourceVersion=current_version(maps)) as events:
        maps.patch("a", {"metadata": {"labels": {"tier": "db"}}})
        maps.patch("c", {"metadata": {"labels": {"tier": "web"}}})

        assert summary(events, 2) == [("ADDED", "a"), ("DELETED", "c")]


def test_a_selected_watch_replays_the_loss_of_a_label_as_a_deletion(maps):
    version = current_version(maps)
    maps.patch("c", {"metadata": {"labels": {"tier": None}}})

    with maps.watch(labelSelector="tier=db", resourceVersion=version) as events:
        assert summary(events, 1) == [("DELETED", "c")]


@pytest.mark.local
def test_a_watch_from_before_a_restart_is_told_that_it_is_too_old(new_node):
    node = new_node().start()
    maps = node.api.collection("configmaps", "default")
    version = maps.create(resources.config_map("seen"))["metadata"]["resourceVersion"]
    maps.create(resources.config_map("missed"))
    node.stop()
    node.start()

    with node.api.collection("configmaps", "default").watch(resourceVersion=version) as events:
        [event] = events

    assert (event["type"], event["object"]["code"]) == ("ERROR", 410)
