"""Creating, reading, updating, patching and deleting through the management API."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import resources
from harness.api import RefusedError, refusal

pytestmark = [pytest.mark.sanitize, pytest.mark.cluster]

EXAMPLES = {
    "environments": resources.environment("puppet"),
    "packages": resources.package("hello"),
    "functions": resources.function("hello"),
    "httptriggers": resources.trigger("hello", relativeurl="/example", host="nowhere.test"),
    "secrets": resources.secret("hello", key="value"),
    "configmaps": resources.config_map("hello", key="value"),
}
WITH_SPEC = [plural for plural, example in EXAMPLES.items() if "spec" in example]


def outcome(status):
    return status["code"], status["reason"]


@pytest.mark.parametrize("plural", EXAMPLES)
def test_an_object_can_be_created_listed_and_deleted(space, plural):
    collection = space.api.collection(plural, space.namespace)
    example = EXAMPLES[plural]
    name = example["metadata"]["name"]

    created = collection.create(example)
    assert (created["apiVersion"], created["kind"]) == (example["apiVersion"], example["kind"])
    assert created["metadata"]["namespace"] == space.namespace
    assert all(created["metadata"][key] for key in ("uid", "resourceVersion", "creationTimestamp"))
    assert collection.get(name)["metadata"]["uid"] == created["metadata"]["uid"]
    assert collection.page()["kind"] == example["kind"] + "List"
    assert collection.names() == [name]
    assert outcome(refusal(collection.create, example)) == (409, "AlreadyExists")

    collection.delete(name)
    assert collection.names() == []
    assert outcome(refusal(collection.get, name)) == (404, "NotFound")
    assert outcome(refusal(collection.delete, name)) == (404, "NotFound")
    assert collection.create(example)["metadata"]["uid"] != created["metadata"]["uid"]


@pytest.mark.parametrize("plural", WITH_SPEC)
def test_unknown_fields_survive_a_create_and_a_patch(space, plural):
    collection = space.api.collection(plural, space.namespace)
    example = EXAMPLES[plural]
    unknown = {"list": [1, 2.5, None, 'é"\n\U0001f3ad'], "large": 2**53 + 1, "empty": {}}
    spec = {**example["spec"], "fromTheFuture": unknown}
    name = collection.create({**example, "spec": spec, "extra": unknown})["metadata"]["name"]

    collection.patch(name, {"metadata": {"labels": {"touched": "yes"}}})

    stored = collection.get(name)
    assert stored["spec"] == spec
    assert stored["extra"] == unknown


def test_running_a_function_writes_no_default_into_any_spec(space, hello):
    hello.call().ok()

    route = resources.trigger("hello", prefix=hello.path, methods=resources.METHODS)
    for plural in WITH_SPEC:
        sent = route if plural == "httptriggers" else EXAMPLES[plural]
        [stored] = space.api.collection(plural, space.namespace).page()["items"]
        assert stored["spec"] == sent["spec"]
        assert stored["metadata"].keys().isdisjoint({"labels", "annotations"})


def test_the_zero_values_that_go_clients_send_mean_unset(space):
    space.environments.create(resources.environment("puppet", builder={}, resources={}))
    space.packages.create(resources.package("hello", source={"checksum": {}}, buildcmd=""))
    function = resources.function(
        "hello", secrets=None, configmaps=None, concurrency=0, requestsPerPod=0, functionTimeout=0
    )
    function["metadata"]["creationTimestamp"] = None
    space.functions.create(function)
    reference = {"type": "name", "name": "hello", "functionweights": None}
    space.route("hello", relativeurl=space.path("/a"), prefix="", method="", functionref=reference)

    assert space.get("/a").status == 200
    assert space.functions.get("hello")["spec"] == function["spec"]


def test_an_update_from_a_stale_copy_is_a_conflict(space):
    original = space.config_maps.create(resources.config_map("settings", key="original"))
    space.config_maps.replace({**original, "data": {"key": "first"}})

    late = {**original, "data": {"key": "second"}}
    assert outcome(refusal(space.config_maps.replace, late)) == (409, "Conflict")
    assert outcome(refusal(space.config_maps.patch, "settings", late)) == (409, "Conflict")
    assert space.config_maps.get("settings")["data"] == {"key": "first"}


def test_an_update_that_names_no_version_is_unconditional(space):
    original = space.config_maps.create(resources.config_map("settings", key="original"))

    updated = space.config_maps.replace(resources.config_map("settings", key="new"))

    assert updated["data"] == {"key": "new"}
    assert updated["metadata"]["uid"] == original["metadata"]["uid"]
    assert updated["metadata"]["resourceVersion"] != original["metadata"]["resourceVersion"]


def test_one_of_several_simultaneous_updates_wins(space):
    original = space.config_maps.create(resources.config_map("settings"))

    def attempt(writer):
        try:
            space.config_maps.replace({**original, "data": {"writer": str(writer)}})
        except RefusedError as refused:
            return refused.response.status
        return 200

    with ThreadPoolExecutor(8) as writers:
        statuses = list(writers.map(attempt, range(8)))

    assert sorted(statuses) == [200] + [409] * 7
    assert space.config_maps.get("settings")["data"] == {"writer": str(statuses.index(200))}


def test_simultaneous_patches_all_take_effect(space):
    space.config_maps.create(resources.config_map("settings"))
    wanted = {f"key{number}": "set" for number in range(8)}

    def add(key):
        return space.config_maps.patch("settings", {"data": {key: "set"}})

    with ThreadPoolExecutor(8) as writers:
        list(writers.map(add, wanted))

    assert space.config_maps.get("settings")["data"] == wanted


def test_a_missing_object_cannot_be_updated(space):
    assert refusal(space.functions.replace, resources.function("ghost"))["code"] == 404
    assert refusal(space.functions.patch, "ghost", {"spec": {"concurrency": 1}})["code"] == 404


def test_a_merge_patch_sets_and_removes_keys(space):
    space.functions.create(resources.function("hello", concurrency=2, retainPods=1))

    patched = space.functions.patch("hello", {"spec": {"concurrency": 5, "retainPods": None}})

    assert patched["spec"] == resources.function("hello", concurrency=5)["spec"]


def test_a_json_patch_applies_whole_or_not_at_all(space):
    space.config_maps.create(resources.config_map("settings", a="1", b="2"))
    change = [
        {"op": "replace", "path": "/data/a", "value": "3"},
        {"op": "move", "from": "/data/b", "path": "/data/c"},
    ]
    failing_test = {"op": "test", "path": "/data/a", "value": "something else"}

    status = refusal(space.config_maps.patch, "settings", [*change, failing_test])
    assert outcome(status) == (400, "BadRequest")
    assert "the test of '/data/a' failed" in status["message"]
    assert space.config_maps.get("settings")["data"] == {"a": "1", "b": "2"}
    assert space.config_maps.patch("settings", change)["data"] == {"a": "3", "c": "2"}


def test_the_generation_counts_only_changes_of_the_spec(space):
    def generation_after(patch):
        return space.functions.patch("hello", patch)["metadata"]["generation"]

    assert space.functions.create(resources.function("hello"))["metadata"]["generation"] == 1
    assert generation_after({"metadata": {"labels": {"tier": "web"}}}) == 1
    assert generation_after({"spec": {"concurrency": 2}}) == 2


def test_spec_and_status_are_written_separately(space):
    space.packages.create(resources.package("hello"))

    def edited(note):
        package = space.packages.get("hello")
        package["spec"]["note"] = package["status"]["note"] = note
        return package

    space.packages.replace(edited("through the status"), "/status")
    assert "note" not in space.packages.get("hello")["spec"]

    space.packages.replace(edited("through the object"))
    package = space.packages.get("hello")
    assert package["spec"]["note"] == "through the object"
    assert package["status"]["note"] == "through the status"


def test_a_dry_run_answers_as_a_write_would_and_stores_nothing(space):
    maps = space.config_maps
    maps.create(resources.config_map("kept", key="old"))

    assert maps.create(resources.config_map("new", key="v"), dryRun="All")["data"] == {"key": "v"}
    assert maps.patch("kept", {"data": {"key": "v"}}, dryRun="All")["data"] == {"key": "v"}
    assert refusal(maps.create, resources.config_map("kept"), dryRun="All")["code"] == 409
    maps.delete("kept", dryRun="All")

    assert maps.names() == ["kept"]
    assert maps.get("kept")["data"] == {"key": "old"}


def test_a_dry_run_in_the_body_of_a_delete_deletes_nothing(space):
    maps = space.config_maps
    maps.create(resources.config_map("kept"))

    space.api.send("DELETE", f"{maps.path}/kept", {"dryRun": ["All"]}).ok()

    assert maps.names() == ["kept"]


def test_a_secrets_string_data_is_stored_as_data(space):
    space.secrets.create(resources.secret("login", password="open sesame"))

    stored = space.secrets.get("login")

    assert base64.b64decode(stored["data"]["password"]) == b"open sesame"
    assert "stringData" not in stored
