"""Moving in from old releases of Fission: their two dump files, and their controllers' APIs."""

import base64
import json
import os
import re

import pytest

from harness import binary, inventory, resources
from harness.old_fission import ControllerV1, ControllerV2, Storage

client_only = pytest.mark.local("the client alone decides this")

IMAGE = "fission/python-env"
LOST = "Warning: not carried over: "


@pytest.fixture
def file(tmp_path):
    return tmp_path / "state.json"


def restore(space, file, state, *flags, status=0):
    file.write_text(json.dumps(state, indent=4))
    return space.cli("restore", "--file", file, *flags, status=status)


def losses(result):
    return "\n".join(line for line in result.stderr.splitlines() if line.startswith(LOST))


def saying(text):
    return f"def main():\n    return {text!r}\n"


def too_large_to_inline(code):
    return f"{code}# {os.urandom(150_000).hex()}\n"


def spec_of(space, name):
    return inventory.objects(space)[name]["spec"]


def v1_function(name, uid, code):
    return {
        "metadata": {"name": name, "uid": uid},
        "environment": {"name": "Python_3"},
        "code": base64.b64encode(code.encode()).decode(),
    }


def v1_trigger(name, function="Hello_World", uid=None, **fields):
    reference = {"name": function} | ({"uid": uid} if uid else {})
    return {"metadata": {"name": name, "uid": f"uid-of-{name}"}, "function": reference, **fields}


def v1_state(space):
    """As `fission upgrade dump` writes it, but for `namechanges`, which a controller lacks."""

    def route(name, **target):
        return v1_trigger(name, urlpattern=space.path(f"/{name}"), method="GET", **target)

    watch = {"namespace": space.namespace, "objtype": "pod", "target": "http://old.invalid"}
    selectors = {"labelselector": "app=shop", "fieldselector": "status.phase=Running"}
    queue = {"messageQueueType": "nats-streaming", "topic": "in", "respTopic": "out"}
    return {
        "environments": [{"metadata": {"name": "Python_3"}, "runContainerImageUrl": IMAGE}],
        "functions": [
            v1_function("Hello_World", "second", saying("current")),
            v1_function("Hello_World", "first", saying("pinned")),
            v1_function("large", "only", too_large_to_inline(saying("large"))),
        ],
        "httptriggers": [
            route("current"),
            route("pinned", uid="first"),
            route("large", function="large", uid="only"),
        ],
        "timetriggers": [
            v1_trigger("five", cron="0 30 * * *"),
            v1_trigger("six", cron="0 30 * * * 1"),
            v1_trigger("every", cron="@every 1h"),
        ],
        "mqtriggers": [v1_trigger("queue", **queue)],
        "watches": [v1_trigger("pods", **watch, **selectors)],
    }


def v1_file(space):
    names = {"Hello_World": "hello-world", "Python_3": "python-3", "large": "large"}
    return {**v1_state(space), "namechanges": names}


def assert_v1_routes_answer(space):
    for name in ("current", "pinned", "large"):
        assert space.get(f"/{name}").ok().text == name


def test_an_upgrade_dump_restores_to_functions_that_answer(space, file):
    restore(space, file, v1_file(space))

    assert_v1_routes_answer(space)


@client_only
def test_an_upgrade_dump_is_converted_and_its_losses_are_reported(space, file):
    result = restore(space, file, v1_file(space))

    environment = spec_of(space, "environments/python-3")
    assert (environment["version"], environment["runtime"]["image"]) == (1, IMAGE)
    pinned = spec_of(space, "httptriggers/pinned")["functionref"]["name"]
    assert re.fullmatch("hello-world-[0-9a-f]{6}", pinned)
    assert space.functions.names() == ["hello-world", pinned, "large"]
    function = spec_of(space, "functions/hello-world")
    assert re.fullmatch("hello-world-[0-9a-f]{6}", function["package"]["packageref"]["name"])
    assert function["InvokeStrategy"]["ExecutionStrategy"]["ExecutorType"] == "poolmgr"
    crons = [spec_of(space, f"timetriggers/{name}")["cron"] for name in ("five", "six", "every")]
    assert crons == ["0 30 * * * *", "0 30 * * * 1", "@every 1h"]
    queue = spec_of(space, "messagequeuetriggers/queue")
    assert (queue["topic"], queue["respTopic"]) == ("in", "out")
    watch = spec_of(space, "kuberneteswatchtriggers/pods")
    assert (watch["type"], watch["functionref"]["name"]) == ("pod", "hello-world")
    assert "fieldselector" in losses(result)
    assert "target" in losses(result)
    assert "labelselector" in losses(result)
    assert not watch.get("labelselector")


@client_only
def test_the_current_revision_need_not_come_first(space, file):
    state = v1_file(space)
    state["functions"].reverse()

    restore(space, file, state)

    assert_v1_routes_answer(space)


@client_only
def test_the_files_own_table_of_names_is_followed(space, file):
    state = v1_file(space)
    state["namechanges"]["Hello_World"] = "hello-world-1"

    restore(space, file, state)

    assert spec_of(space, "httptriggers/current")["functionref"]["name"] == "hello-world-1"
    assert space.get("/current").ok().text == "current"


def tpr(kind, name, **spec):
    metadata = {"name": name, "namespace": "default", "resourceVersion": "77", "uid": f"of-{name}"}
    metadata |= {"selfLink": f"/apis/fission.io/v1/{name}", "creationTimestamp": None}
    return {"kind": kind, "apiVersion": "fission.io/v1", "metadata": metadata, "spec": spec}


def tpr_package(name, deployment):
    nothing = {"type": "", "literal": None, "url": "", "checksum": {"type": "", "sum": ""}}
    environment = {"namespace": "default", "name": "python"}
    archives = {"source": nothing, "deployment": nothing | deployment}
    return tpr("Package", name, environment=environment, **archives)


def tpr_state(space, deployment=None):
    """As `fission tpr2crd dump` writes it, with Go's zero values."""
    runtime = {"image": IMAGE, "loadendpointport": 0, "loadendpointpath": ""}
    builder = {"image": "", "command": ""}
    code = {"namespace": "default", "name": "hello-abc123", "resourceversion": "76"}
    environment = {"namespace": "default", "name": "python"}
    calls = {"functionref": {"type": "name", "name": "hello"}}
    route = {"host": "", "relativeurl": space.path("/hello"), "method": "GET"}
    queue = {"messageQueueType": "nats-streaming", "topic": "in", "contentType": "text/plain"}
    # Not pods: on a cluster, the function's own would have it called again and again.
    watch = {"namespace": "default", "type": "job", "labelselector": None}
    docs = {"documentationurl": "http://docs.invalid"}
    return {
        "packages": [tpr_package(code["name"], deployment or resources.literal(saying("hello")))],
        "functions": [
            tpr("Function", "hello", environment=environment, package={"packageref": code})
        ],
        "environments": [
            tpr("Environment", "python", version=1, runtime=runtime, builder=builder, **docs)
        ],
        "httptriggers": [tpr("Httptrigger", "hello", **route, **calls)],
        "mqtriggers": [tpr("Messagequeuetrigger", "queue", **queue, **calls)],
        "timetriggers": [tpr("Timetrigger", "five", cron="0 30 * * *", **calls)],
        "watches": [tpr("Kuberneteswatchtrigger", "jobs", **watch, **calls)],
    }


def test_a_tpr_dump_restores_to_functions_that_answer(space, file):
    result = restore(space, file, tpr_state(space))

    assert space.get("/hello").ok().text == "hello"
    assert len(inventory.names(space)) == 7
    assert spec_of(space, "timetriggers/five")["cron"] == "0 30 * * * *"
    assert spec_of(space, "functions/hello")["InvokeStrategy"]["StrategyType"] == "execution"
    assert "documentationurl" in losses(result)


@client_only
def test_a_tpr_dump_may_hold_large_code_and_no_kinds_and_nulls_for_arrays(space, file):
    state = tpr_state(space, resources.literal(too_large_to_inline(saying("large"))))
    for objects in state.values():
        del objects[0]["kind"], objects[0]["apiVersion"]

    restore(space, file, state | {"watches": None, "mqtriggers": None})

    assert space.get("/hello").ok().text == "large"


@client_only
def test_code_that_stayed_in_the_old_storage_is_reported(space, file):
    with ControllerV2() as controller:
        result = restore(space, file, tpr_state(space, controller.store(b"code")))

    assert "hello-abc123" in losses(result)


FORMATS = pytest.mark.parametrize("make_state", [v1_file, tpr_state])


@client_only
@FORMATS
def test_a_dry_run_writes_nothing_and_a_second_restore_changes_nothing(space, file, make_state):
    state = make_state(space)

    assert "would be created" in restore(space, file, state, "--dry-run").stdout
    assert inventory.names(space) == set()

    restore(space, file, state)
    before = inventory.versions(space)
    restore(space, file, state)
    assert inventory.versions(space) == before


@client_only
@FORMATS
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_was_saved_on_windows_gives_the_same_objects(space, file, make_state, encoding):
    restore(space, file, make_state(space))
    plain = inventory.contents(space)
    space.clear()

    file.write_text(file.read_text(), encoding, newline="\r\n")
    space.cli("restore", "--file", file)

    assert inventory.contents(space) == plain


@client_only
@FORMATS
def test_a_truncated_or_invalid_file_is_refused_before_any_write(space, file, make_state):
    text = json.dumps(make_state(space))

    file.write_text(text[:-20])
    assert "JSON" in space.cli("restore", "--file", file, status=1).stderr
    file.write_text(text.replace('"GET"', '"FETCH"'))
    assert "method" in space.cli("restore", "--file", file, status=1).stderr

    assert inventory.names(space) == set()


def dump_from(controller, file, status=0):
    """No node is needed for this."""
    nowhere = {"TROUPE_DATA_DIR": str(file.parent / "no-node")}
    return binary.run(["dump", "--fission-url", controller.url, "--file", file], nowhere, status)


@client_only
def test_a_v1_controller_is_dumped_with_its_pinned_revisions(space, file):
    with ControllerV1(v1_state(space)) as controller:
        result = dump_from(controller, file)

    space.cli("restore", "--file", file)

    assert_v1_routes_answer(space)
    assert spec_of(space, "timetriggers/five")["cron"] == "0 30 * * * *"
    assert "fieldselector" in losses(result)


@client_only
def test_names_from_a_v1_controller_become_distinct_labels(space, file):
    state = v1_state(space)
    names = ["hello-world", "Hello.World", "9_Lives!", "x" * 70, "x" * 71]
    for number, name in enumerate(names):
        state["functions"].append(v1_function(name, f"uid{number}", saying(name)))
        path = space.path(f"/{number}")
        state["httptriggers"].append(v1_trigger(f"R{number}", name, urlpattern=path, method="GET"))
    with ControllerV1(state) as controller:
        dump_from(controller, file)

    space.cli("restore", "--file", file)

    assert [space.get(f"/{number}").ok().text for number in range(len(names))] == names
    assert spec_of(space, "httptriggers/r0")["functionref"]["name"] == "hello-world"
    assert {"lives", "x" * 59} <= set(space.functions.names())
    assert space.get("/current").ok().text == "current"


@client_only
def test_a_v2_controller_is_dumped_with_the_archives_behind_its_proxy(space, file):
    canary = tpr("CanaryConfig", "careful", trigger="hello", newfunction="hello", oldfunction="a")
    with ControllerV2() as controller:
        controller.state = tpr_state(space, controller.store(saying("stored").encode()))
        controller.state["canaryconfigs"] = [canary]
        dump_from(controller, file)

    space.cli("restore", "--file", file)

    assert space.get("/hello").ok().text == "stored"
    assert len(inventory.names(space)) == 8


@client_only
def test_an_archive_that_arrives_damaged_is_reported(space, file):
    with ControllerV2() as controller:
        controller.state = tpr_state(space, controller.store(b"code"))
        controller.archives = dict.fromkeys(controller.archives, b"other code")
        said = dump_from(controller, file, status=1).stderr

    assert "checksum" in said
    assert "hello-abc123" in said


@client_only
def test_an_archive_in_fissions_storage_is_fetched_with_a_signature(space, file):
    line = ["dump", "--file", file, "--namespace", space.namespace]
    with Storage("the master key") as storage:
        function = space.deploy(code=storage.store(resources.puppet("from Fission")))
        unsigned = {"FISSION_STORAGESVC_URL": storage.url}
        assert "401" in space.installation.cli(*line, env=unsigned, status=1).stderr
        signed = unsigned | {"FISSION_INTERNAL_AUTH_SECRET": "the master key"}
        space.installation.cli(*line, env=signed)

    space.cli("restore", "--file", file, "--overwrite")

    assert function.describe()["version"] == "from Fission"


@client_only
def test_a_server_that_is_no_controller_is_refused(space, file):
    line = ["dump", "--fission-url", space.installation.url, "--file", file]

    assert space.installation.url in space.installation.cli(*line, status=1).stderr
    assert not file.exists()
