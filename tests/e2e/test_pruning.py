"""Storage removes the archives that no package or version refers to, and no others."""

import os

import pytest

from harness import builds, resources
from harness.builds import Package, source
from harness.space import Space
from harness.waiting import Stopwatch, settles

pytestmark = pytest.mark.local


@pytest.fixture
def space(own_space):
    """Prunes nothing, so that an upload is safe however late its package comes."""
    return own_space("--prune-after", 0)


@pytest.fixture
def start_pruning(space, new_node):
    node = space.installation

    def start(after="200ms"):
        nonlocal node
        node.stop()
        node = new_node("--prune-after", after, data_dir=node.data_dir)
        return Space(node.start(), space.namespace)

    return start


def stored_ids(space):
    return set(space.api.archive_ids())


def delete(space, name):
    space.functions.delete(name)
    space.packages.delete(name)


def outlast_pruning(space):
    """Returns once an orphan that was uploaded after this moment is gone."""
    orphan = space.api.upload(os.urandom(16))
    settles(lambda: orphan in stored_ids(space), False)


def test_only_what_nothing_refers_to_is_removed(space, start_pruning):
    deployment, elsewhere, from_fission, _orphan = (
        space.api.upload(resources.puppet(version)) for version in "abcd"
    )
    source_id = space.api.upload(source())
    space.deploy("deployed", resources.stored(deployment))
    Space(space.installation).deploy(code=resources.stored(elsewhere))
    # As Fission's CLI writes it.
    url = f"http://storagesvc.troupe/v1/archive?id={from_fission}"
    space.deploy("uploaded", {"type": "url", "url": url})
    space.environments.patch("puppet", {"spec": {"builder": builds.builder()}})
    result = builds.serving(space, resources.stored(source_id)).result_id()

    space = start_pruning()
    outlast_pruning(space)

    assert stored_ids(space) == {deployment, elsewhere, from_fission, source_id, result}
    assert Package(space).function.describe()["version"] == "1"


def test_an_archive_stays_until_the_last_package_and_version_let_go_of_it(space, start_pruning):
    shared = space.api.upload(resources.puppet())
    for name in ("first", "second"):
        space.deploy(name, resources.stored(shared))
    space = start_pruning()

    delete(space, "first")
    outlast_pruning(space)
    assert stored_ids(space) == {shared}

    space.packages.delete("second")
    outlast_pruning(space)
    assert stored_ids(space) == {shared}

    space.functions.delete("second")
    settles(lambda: stored_ids(space), set())


def test_the_last_good_build_stays_until_its_version_goes(space, start_pruning):
    good = builds.serving(space).result_id()
    space = start_pruning()
    package = Package(space)

    package.overwrite(source("2", "sys.exit(1)"))
    package.fails("exited with status 1")
    outlast_pruning(space)
    assert good in stored_ids(space)
    assert package.function.describe()["version"] == "1"

    # Nothing refers to a result until its package is written, which may take longer than 200 ms.
    package = Package(start_pruning(after=0))
    package.replace_source(source("3"))
    package.succeeds("3").serves("3")
    latest = package.result_id()
    space = start_pruning()
    outlast_pruning(space)
    assert stored_ids(space) == {good, latest}
    space.cli("fn", "gc-versions", "--name", "hello", "--keep", 1)
    settles(lambda: stored_ids(space), {latest})


def test_the_time_counts_from_the_last_reference_and_not_from_the_upload(space, start_pruning):
    archive_id = space.api.upload(resources.puppet())
    space.deploy(code=resources.stored(archive_id))
    os.utime(space.installation.data_dir / "archives" / archive_id, (0, 0))
    space = start_pruning("1s")
    outlast_pruning(space)

    unreferenced = Stopwatch()
    delete(space, "hello")

    settles(lambda: stored_ids(space), set())
    assert unreferenced.seconds >= 1


def test_uploading_an_orphan_again_gives_it_the_full_time_again(own_space):
    space = own_space("--prune-after", "1s")
    clock = own_space("--prune-after", "500ms")
    space.api.upload(b"orphan")
    outlast_pruning(clock)

    uploaded = Stopwatch()
    space.api.upload(b"orphan")

    settles(lambda: stored_ids(space), set())
    assert uploaded.seconds >= 1


def test_zero_means_never(space, own_space):
    orphan = space.api.upload(b"orphan")

    outlast_pruning(own_space("--prune-after", "1s"))

    assert stored_ids(space) == {orphan}


@pytest.mark.sanitize
def test_an_older_store_prunes_nothing_that_a_newer_one_needs(space, start_pruning):
    node = space.installation
    store = node.data_dir / "store.db"
    node.stop()
    older = store.read_bytes()
    space = Space(node.start(), space.namespace)
    archive_id = space.api.upload(resources.puppet())
    space.deploy(code=resources.stored(archive_id))
    node.stop()
    store.write_bytes(older)

    for _ in range(2):
        space = start_pruning()
        outlast_pruning(space)
        assert stored_ids(space) == {archive_id}

    assert f"may need (1, such as {archive_id})" in space.installation.log()


def test_an_archive_that_the_node_has_never_seen_stays_until_a_package_lets_go(
    space, start_pruning
):
    archive_id = resources.digest(resources.puppet())
    space.installation.stop()
    (space.installation.data_dir / "archives" / archive_id).write_bytes(resources.puppet())
    space = start_pruning()
    outlast_pruning(space)
    assert stored_ids(space) == {archive_id}

    space.deploy(code=resources.stored(archive_id))
    outlast_pruning(space)
    delete(space, "hello")

    settles(lambda: stored_ids(space), set())
