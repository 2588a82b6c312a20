"""`troupe agent`, which puts code into a pod."""

import hashlib
import os
from contextlib import suppress

import pytest

from harness import resources
from harness.pods import SIDECAR
from harness.waiting import eventually, settles
from sidecar_client import SidecarClient

NOT_LOADED = (500, "executor", "specialization_failed")


@pytest.fixture
def sidecar(cluster, tmp_path):
    return SidecarClient(cluster, tmp_path)


def test_a_sidecar_obeys_only_what_the_node_signed_for_its_pod(cluster, space, sidecar):
    pod, other = space.start_pool(2)

    statuses = {
        sidecar.ask(pod, target, headers).status
        for target in ("/claim", "/state")
        for headers in ({}, cluster.api.authorization, sidecar.signature(other, target))
    }

    assert statuses == {401}
    assert sidecar.ask(pod, "/state").ok().json() == {"listening": True}, "it is still unclaimed"


def test_a_sidecar_takes_one_claim_and_remembers_it_over_its_restart(space, hello, sidecar):
    worker = hello.worker()
    [pod] = space.pods_of(hello)
    state = sidecar.ask(pod, "/state").ok().json()
    assert (state["loaded"], state["revision"]) == (True, hello.state()["revision"])
    assert sidecar.ask(pod, "/claim").status == 409

    pod.process(SIDECAR).kill()
    settles(lambda: space.pod(pod.name).restarts(SIDECAR), 1)

    def state_once_it_listens():
        with suppress(ConnectionError):  # With no probe of its own, it is ready before that.
            return sidecar.ask(pod, "/state").json()

    assert eventually(state_once_it_listens, "the sidecar to be back") == state
    eventually(lambda: space.pod(pod.name).ready, "the pod to be ready")
    assert sidecar.ask(pod, "/claim").status == 409
    assert hello.worker() == worker


def test_a_large_archive_is_fetched_whole(space, tmp_path):
    ballast = os.urandom(40 * 2**20)
    (tmp_path / "ballast").write_bytes(ballast)
    (tmp_path / "code.json").write_bytes(resources.puppet())
    space.environments.create(resources.environment("puppet"))
    space.cli("fn", "create", "--name", "big", "--env", "puppet", "--deploy", tmp_path / "*")
    space.route("big", "big", relativeurl=space.path("/big"))

    response = space.get("/big?do=read&path=/userfunc/deployarchive/ballast")

    assert hashlib.sha256(response.ok().body).digest() == hashlib.sha256(ballast).digest()


def test_an_archive_that_was_damaged_on_the_volume_is_not_run(cluster, space, witness):
    loads = witness.counter()
    archive_id = space.api.upload(resources.puppet(space.namespace))
    [file] = cluster.release.volume.rglob(archive_id)
    file.write_bytes(resources.puppet(load_gate=loads))

    function = space.deploy(code=resources.stored(archive_id))

    assert function.call().failure == NOT_LOADED
    settles(lambda: space.functions.verdict("hello", "Ready"), ("False", "LoadFailed"))
    assert "checksum" in space.functions.condition("hello", "Ready")["message"]
    assert loads.visits == []


def test_a_zip_that_escapes_its_folder_is_not_run(space):
    archive = resources.zipped({"code.json": resources.puppet(), "../escaped": "outside"})

    function = space.deploy(code=archive)

    assert function.call().failure == NOT_LOADED
    settles(lambda: space.functions.verdict("hello", "Ready"), ("False", "LoadFailed"))
    assert "../escaped" in space.functions.condition("hello", "Ready")["message"]
