"""An invalid object is refused with the field and the reason, and is not stored."""

import json

import pytest

from harness import resources
from harness.api import refusal
from harness.resources import config_map, environment, function, literal, package, strategy, trigger

pytestmark = [pytest.mark.sanitize, pytest.mark.cluster]

FOREIGN = {"namespace": "elsewhere", "name": "thing"}


def route(**spec):
    return trigger("route", **{"relativeurl": "/valid", **spec})


INVALID = [
    ("metadata.name", function("Upper_Case")),
    ("metadata.name", function("x" * 64)),
    ("metadata.name", config_map("../escape")),
    ("metadata.name", config_map("")),
    ("metadata.labels", resources.labelled(config_map("c"), tier="no spaces")),
    ("data", config_map("c", **{"../escape": "value"})),
    ("data", {**resources.secret("s"), "data": {"key": "not base64!"}}),
    ("spec.version", environment("e", version=4)),
    ("spec.poolsize", environment("e", poolsize=-1)),
    ("spec.poolsize", environment("e", poolsize="three")),
    ("spec.allowedFunctionsPerContainer", environment("e", allowedFunctionsPerContainer="two")),
    ("spec.runtime.image", environment("e", runtime={"image": ""})),
    (
        "spec.runtime.podspec",
        environment("e", runtime={"image": "python-env", "podspec": {"hostPID": True}}),
    ),
    ("spec.environment.namespace", package("p", environment=FOREIGN)),
    ("spec.deployment.type", package("p", deployment={**literal("x"), "type": "floppy"})),
    ("spec.deployment.literal", package("p", deployment={"type": "literal", "literal": "!"})),
    ("spec.deployment.literal", package("p", deployment=literal(bytes(256 * 1024 + 1)))),
    (
        "spec.deployment.checksum",
        package("p", deployment={**resources.stored("0" * 64), "checksum": {"type": "md5"}}),
    ),
    ("spec.environment.name", function("f", env="Not A Label")),
    ("spec.package.packageref.namespace", function("f", package={"packageref": FOREIGN})),
    ("spec.secrets", function("f", secrets=[FOREIGN])),
    ("spec.configmaps", function("f", configmaps=[FOREIGN])),
    ("spec.concurrency", function("f", concurrency="many")),
    ("spec.requestsPerPod", function("f", requestsPerPod=-1)),
    ("spec.streaming.protocol", function("f", streaming={"protocol": "pigeon"})),
    (
        "spec.InvokeStrategy.ExecutionStrategy.ExecutorType",
        function("f", InvokeStrategy=strategy(ExecutorType="lambda")),
    ),
    ("spec.relativeurl", trigger("route")),
    ("spec.relativeurl", route(relativeurl="no-slash")),
    ("spec.relativeurl", route(relativeurl="/a/../b")),
    ("spec.relativeurl", route(relativeurl="/router-healthz")),
    ("spec.relativeurl", route(relativeurl="/a/{name")),
    ("spec.relativeurl", route(relativeurl="/a/{}")),
    ("spec.relativeurl", route(relativeurl="/a/{id:[0-9}")),
    ("spec.prefix", trigger("route", prefix="/fission-function/hello")),
    ("spec.prefix", trigger("route", prefix="/a/{name")),
    ("spec.methods", route(methods=["GET", "FETCH"])),
    ("spec.host", route(host="not a host")),
    ("spec.functionref.type", route(functionref={"type": "alias", "name": "hello"})),
    ("spec.functionref.name", route(function="Not A Label")),
]


def faults(status):
    """Maps each field that a refusal blames to its reason."""
    assert (status["code"], status["reason"]) == (422, "Invalid"), status
    return {cause["field"]: cause["message"] for cause in status["details"]["causes"]}


@pytest.mark.parametrize(("field", "resource"), INVALID, ids=[field for field, _ in INVALID])
def test_an_invalid_object_is_refused_with_the_field_and_a_reason(space, field, resource):
    collection = space.api.collection(resource["kind"].lower() + "s", space.namespace)

    status = refusal(collection.create, resource)

    reasons = [reason for blamed, reason in faults(status).items() if blamed.startswith(field)]
    assert reasons, status
    assert field in status["message"]
    assert reasons[0]
    assert reasons[0] in status["message"]
    assert collection.names() == []


@pytest.mark.local("a cluster runs any image")
def test_an_image_that_names_no_runtime_is_refused(space):
    cobol = environment("e", runtime={"image": "example.test/cobol-env"})

    assert faults(refusal(space.environments.create, cobol)).keys() == {"spec.runtime.image"}
    assert space.environments.names() == []


def test_every_fault_is_reported_at_once(space):
    status = refusal(space.environments.create, environment("e", version=0, poolsize=-1))

    assert faults(status).keys() == {"spec.version", "spec.poolsize"}


def test_updates_and_patches_are_validated_too(space):
    space.environments.create(environment("e"))

    replaced = refusal(space.environments.replace, environment("e", poolsize=-1))
    patched = refusal(space.environments.patch, "e", {"spec": {"poolsize": -1}})

    assert faults(replaced).keys() == faults(patched).keys() == {"spec.poolsize"}
    assert space.environments.get("e")["spec"]["poolsize"] == 0


def test_an_environments_version_cannot_change(space):
    space.environments.create(environment("e"))

    assert "spec.version" in faults(
        refusal(space.environments.patch, "e", {"spec": {"version": 2}})
    )


def test_a_config_maps_name_may_be_long_without_a_dot(space):
    space.config_maps.create(config_map("a" * 253))

    assert "a" * 253 in space.config_maps.names()


def test_a_field_in_the_wrong_case_draws_a_warning(space):
    secret = {"metadata": {"name": "db"}, "stringdata": {"password": "x"}}

    response = space.api.request("POST", space.secrets.path, json.dumps(secret).encode())

    assert "write stringData" in response.headers["Warning"]


def test_a_literal_of_exactly_256_kib_is_accepted(space):
    space.packages.create(package("p", deployment=literal(bytes(256 * 1024))))

    assert space.packages.names() == ["p"]


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(b"", id="empty"),
        pytest.param(b'{"kind": ', id="cut short"),
        pytest.param(b"[]", id="not an object"),
        pytest.param(b'{"metadata": {"name": "\xff"}}', id="not UTF-8"),
        pytest.param(b"[" * 100_000, id="deeply nested"),
        pytest.param(json.dumps(function("f")).encode(), id="another kind"),
        pytest.param(json.dumps({**config_map("c"), "metadata": FOREIGN}).encode(), id="namespace"),
    ],
)
def test_a_body_that_is_not_the_expected_object_is_refused(space, body):
    headers = {"Content-Type": "application/json"}

    response = space.api.request("POST", space.config_maps.path, body, headers)

    assert response.status == 400
    assert (response.json()["kind"], response.json()["reason"]) == ("Status", "BadRequest")
    assert space.config_maps.names() == []


def test_an_update_cannot_rename(space):
    space.config_maps.create(config_map("old"))

    response = space.api.send("PUT", f"{space.config_maps.path}/old", config_map("new"))

    assert response.status == 400
    assert space.config_maps.names() == ["old"]


def test_a_body_over_3_mib_is_refused(space):
    headers = {"Content-Type": "application/json", "Content-Length": str(3 * 2**20 + 1)}

    assert space.api.request("POST", space.config_maps.path, b"{", headers).status == 413


def test_an_unknown_kind_is_not_found(space):
    assert refusal(space.api.collection("widgets", space.namespace).page)["code"] == 404
