"""A full disk and damaged files: the error names the cause and the way out, and calls go on."""

import os
import re
import shlex
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness import admin, binary, resources
from harness.api import RefusedError, refusal
from harness.client import request
from harness.metrics import scrape
from harness.small_disk import PAGE, SmallDisk, small_disk
from harness.space import Space
from harness.traffic import Traffic
from harness.waiting import eventually, settles

pytestmark = pytest.mark.local

# The cause and the way out, from the database and from any other file.
STORE_IS_FULL = "the disk is full; free some space"
NO_SPACE = "No space left on device; free some space"


@pytest.fixture
def disk(tmp_path_factory, monkeypatch):
    """Has the binary run where a folder is that disk."""
    with small_disk(tmp_path_factory.mktemp("disk"), "size=8m,nr_inodes=500") as disk:
        wrapper = tmp_path_factory.mktemp("bin") / "troupe"
        wrapper.write_text(
            f'#!/bin/sh\nexec {shlex.join([*disk.enter, str(binary.BINARY)])} "$@"\n'
        )
        wrapper.chmod(0o700)
        monkeypatch.setattr(binary, "BINARY", wrapper)
        yield disk


@pytest.fixture
def cramped(disk, new_node):
    """A space in a node whose data folder is on `disk`."""
    node = new_node(data_dir=disk.inside / "data")
    node.data_dir = disk.outside / "data"
    return Space(node.start())


def assert_explains_damage(message, file, way_out):
    assert str(file) in message
    assert "damaged" in message, message
    assert way_out in message, f"no way out in: {message}"


def test_a_full_disk_loses_no_acknowledged_write_and_stops_no_warm_function(cramped, disk):
    function = cramped.deploy(requestsPerPod=4)
    acknowledged = []

    def write(name):
        cramped.config_maps.create(resources.config_map(name, filler="x" * PAGE))
        acknowledged.append(name)

    with Traffic(function) as traffic:
        write("before")
        disk.fill()
        with pytest.raises(RefusedError):  # noqa: PT012 - The journal may have room for some.
            for number in range(2000):
                write(f"during-{number}")
        refusal(function.replace_code, resources.puppet("2" * 10 * PAGE))
        assert {response.json()["version"] for response in traffic.sample()} == {"1"}
        assert cramped.config_maps.names() == sorted(acknowledged)
        disk.free()
        write("after")

    cramped.installation.kill()
    assert Space(cramped.installation.start(), cramped.namespace).config_maps.names() == sorted(
        acknowledged
    )
    assert function.describe()["version"] == "1"


def test_a_write_to_a_full_disk_is_told_the_cause_and_the_way_out(cramped, disk):
    disk.fill()

    result = cramped.cli("env", "create", "--name", "py", "--image", "python-env", status=1)

    assert STORE_IS_FULL in result.stderr


def test_an_upload_that_does_not_fit_is_told_so_and_leaves_nothing(cramped):
    node = cramped.installation

    response = node.api.request("POST", "/v1/archive", os.urandom(9 * 2**20))

    assert os.listdir(node.data_dir / "archives") == [".secrets-key"]
    assert node.api.upload(os.urandom(2**20))
    assert NO_SPACE in response.json()["message"]


def test_a_cold_start_on_a_full_disk_says_why_and_works_once_there_is_room(cramped, disk):
    # More than the reserve could make room for.
    files = {"code.json": resources.puppet(), "filler": os.urandom(3 << 19)}
    function = cramped.deploy(code=resources.stored(cramped.api.upload(resources.zipped(files))))
    settles(lambda: cramped.functions.verdict("hello", "Ready")[0], "True")
    disk.fill()

    response = cramped.api.request("GET", f"/fission-function/{function.qualified_name}")

    assert response.failure == (500, "executor", "specialization_failed")
    disk.free()
    eventually(lambda: function.call().status == 200, "the function to load")
    assert NO_SPACE in response.json()["message"]


def test_a_timer_goes_on_after_a_full_disk_and_repeats_no_slot(cramped, disk, witness):
    calls = witness.counter()
    cramped.deploy(code=resources.puppet(call_gate=calls))
    cramped.timers.create(resources.timer("tick"))
    calls.visit()

    disk.fill()
    eventually(lambda: "is full" in cramped.installation.log(), "the node to log the full disk")
    so_far = len(calls.visits)
    disk.free()

    calls.visit(so_far + 2)
    slots = [re.search(r"\d{4}-[\d-]+T[\d:]+", visit.note)[0] for visit in calls.visits]
    assert slots == sorted(set(slots))


def signs_of_a_full_disk(space):
    node = space.installation
    problems = admin.view(node.api, "overview")["problems"]
    checked = space.cli("check", status=None)
    return {
        "overview": any("the disk is full" in problem for problem in problems),
        "check": checked.returncode == 1 and "the disk is full" in checked.stdout,
        "metric": scrape(node.api).total("troupe_disk_full") == 1,
        "readiness": request(node.admin_url, "GET", "/readyz").status == 503,
    }


def reserved_bytes(node):
    return sum(piece.stat().st_size for piece in (node.data_dir / "reserve").iterdir())


def test_a_full_disk_shows_to_monitors_but_restarts_nothing_and_diverts_no_call(cramped, disk):
    node = cramped.installation
    assert not any(signs_of_a_full_disk(cramped).values())

    disk.fill()

    signs = signs_of_a_full_disk(cramped)
    assert all(signs.values()), signs
    for probe in ("/healthz", "/readyz?exclude=disk"):
        assert request(node.admin_url, "GET", probe).status == 200
    assert node.get("/readyz").status == 200
    disk.free()
    assert not any(signs_of_a_full_disk(cramped).values())


def test_deleting_works_on_a_disk_that_something_keeps_full(cramped, disk):
    node = cramped.installation
    names = [f"map-{number}" for number in range(40)]
    for name in names:
        cramped.config_maps.create(resources.config_map(name, filler="x" * PAGE))
    cramped.deploy()
    archive_id = cramped.api.upload(os.urandom(PAGE))

    for name in names:
        disk.fill()
        cramped.config_maps.delete(name)
    disk.fill()
    cramped.cli("fn", "delete", "--name", "hello")
    disk.fill()
    cramped.cli("archive", "delete", "--id", archive_id)

    # Conditions are still kept true.
    settles(lambda: cramped.triggers.verdict("hello", "Ready"), ("False", "FunctionNotFound"))
    assert not (node.data_dir / "archives" / archive_id).exists()
    node.kill()
    space = Space(node.start(), cramped.namespace)
    assert (space.config_maps.names(), space.functions.names()) == ([], [])


@pytest.mark.parametrize("exhaust", [SmallDisk.fill, SmallDisk.use_up_inodes])
def test_a_node_starts_on_a_full_disk_and_recovers_once_there_is_room(cramped, disk, exhaust):
    node = cramped.installation
    function = cramped.deploy()
    cramped.config_maps.create(resources.config_map("old"))
    whole_reserve = reserved_bytes(node)
    node.stop()
    exhaust(disk)

    space = Space(node.start(), cramped.namespace)

    space.config_maps.delete("old")
    signs = signs_of_a_full_disk(space)
    assert all(signs.values()), signs
    disk.free()
    assert function.call().status == 200
    settles(lambda: reserved_bytes(node), whole_reserve)
    space.cli("check")


def test_a_node_that_has_no_reserve_to_start_with_says_so_and_loses_nothing(cramped, disk):
    node = cramped.installation
    function = cramped.deploy()
    node.stop()
    shutil.rmtree(node.data_dir / "reserve")
    disk.fill()

    message = node.refusal()

    disk.free()
    node.start()
    assert function.call().status == 200
    assert STORE_IS_FULL in message


def without_its_header(content):
    return b"x" * 100 + content[100:]


def cut_in_half(content):
    return content[: len(content) // 2]


def with_a_page_of_noise(content):
    start = content.rindex(b'"kind":"Function"') // PAGE * PAGE
    return content[:start] + b"\xa5" * PAGE + content[start + PAGE :]


def with_a_broken_object(content):
    return content.replace(b'"kind":"Function"', b'"kind":\0Function"')


def emptied(_):
    return b""


def cut_to_one_byte(content):
    return content[:1]


DAMAGES = [without_its_header, cut_in_half, cut_to_one_byte, emptied]


@pytest.mark.parametrize("damage", [*DAMAGES, with_a_page_of_noise, with_a_broken_object])
def test_a_damaged_store_stops_the_start_and_is_left_alone(own_space, damage):
    space = own_space()
    node, function = space.installation, space.deploy()
    node.stop()
    store = node.data_dir / "store.db"
    backup = store.read_bytes()
    store.write_bytes(damage(backup))

    message = node.refusal()

    assert store.read_bytes() == damage(backup)
    store.write_bytes(backup)
    node.start()
    assert function.call().status == 200
    assert_explains_damage(message, store, "backup")


def test_a_missing_store_stops_the_start(own_space):
    space = own_space()
    node, function = space.installation, space.deploy()
    node.stop()
    store = node.data_dir / "store.db"
    backup = store.rename(store.with_name("elsewhere"))

    message = node.refusal()

    assert not store.exists()
    backup.rename(store)
    node.start()
    assert function.call().status == 200
    assert f"{store} is missing" in message
    assert "backup" in message


@pytest.mark.sanitize
def test_a_store_that_is_damaged_under_a_node_stops_no_warm_function(own_space):
    space = own_space()
    node, function = space.installation, space.deploy(requestsPerPod=4)
    store = node.data_dir / "store.db"

    with Traffic(function) as traffic:
        # Another writer empties the journal, and makes the node drop the pages that it has cached.
        with closing(sqlite3.connect(store, isolation_level=None)) as other:
            other.execute("UPDATE last_version SET version = version + 1")
            assert other.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0
        with store.open("r+b") as file:
            file.seek(PAGE)
            file.write(b"\xa5" * (store.stat().st_size - PAGE))

        status = refusal(space.config_maps.create, resources.config_map("new"))
        traffic.sample()

    assert_explains_damage(status["message"], store, "backup")


def test_damaged_places_of_timers_stop_no_function_and_may_be_deleted(own_space, witness):
    space, calls = own_space(), witness.counter()
    node, function = space.installation, space.deploy(code=resources.puppet(call_gate=calls))
    space.timers.create(resources.timer("tick"))
    calls.visit()
    node.stop()
    places = node.data_dir / "positions.db"
    places.write_bytes(without_its_header(places.read_bytes()))

    timers = Space(node.start(), space.namespace).timers

    assert function.call().status == 200
    settles(lambda: timers.verdict("tick", "Ready"), ("False", "PositionUnavailable"))
    message = timers.condition("tick", "Ready")["message"]
    node.stop()
    places.unlink()
    so_far = len(calls.visits)
    node.start()
    calls.visit(so_far + 1)
    assert_explains_damage(message, places, "delete")


def test_a_damaged_archive_stops_no_warm_function_and_an_upload_mends_it(own_space):
    space = own_space()
    code = resources.zipped({"code.json": resources.puppet("sound")})
    archive_id = space.api.upload(code)
    function = space.deploy(code=resources.stored(archive_id))
    worker = function.worker()

    (space.installation.data_dir / "archives" / archive_id).write_bytes(cut_in_half(code))

    assert function.worker() == worker
    space.installation.stop()
    space.installation.start()
    response = space.api.request("GET", f"/fission-function/{function.qualified_name}")
    assert response.failure == (500, "executor", "specialization_failed")
    assert f"{archive_id} fails its checksum; upload it again" in response.json()["message"]
    space.api.upload(code)
    eventually(lambda: function.call().status == 200, "the function to load")
    assert function.describe()["version"] == "sound"
