"""`troupe dump` and `troupe restore`, with Troupe's own file."""

import hashlib
import json
import stat
import zipfile

import pytest

from harness import inventory, resources, showcase
from harness.failing_link import FailingLink
from harness.space import Function, Space
from harness.waiting import eventually

client_only = pytest.mark.local("the client alone decides this")

MANIFEST = "troupe-dump.json"


@pytest.fixture
def furnished(space):
    showcase.furnish(space)
    return space


@pytest.fixture
def dump(furnished, tmp_path):
    furnished.cli("dump", "--file", tmp_path / "dump.zip")
    return tmp_path / "dump.zip"


@pytest.fixture
def fresh(new_node, space):
    """The same namespace on a node that has never been used."""
    return Space(new_node().start(), space.namespace)


def restore(target, dump, *flags, status=0):
    return target.installation.cli("restore", "--file", dump, *flags, status=status)


def members(dump):
    with zipfile.ZipFile(dump) as archive:
        return {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}


def dumped(dump):
    objects = json.loads(members(dump)[MANIFEST])["objects"]
    return {f"{each['kind'].lower()}s/{each['metadata']['name']}": each for each in objects}


def with_manifest(dump, **manifest):
    files = members(dump)
    return resources.zipped(files | {MANIFEST: json.dumps(json.loads(files[MANIFEST]) | manifest)})


def names(space):
    return inventory.names(space, with_history=True)


def assert_untouched(space):
    assert (inventory.names(space), space.api.archive_ids()) == (set(), [])


def test_a_dump_holds_every_kind_and_the_archives_in_use(furnished, tmp_path):
    furnished.api.upload(b"nothing refers to this")
    dump = tmp_path / "dump.zip"

    furnished.cli("dump", "--file", dump)

    digest = furnished.packages.get("stored")["spec"]["deployment"]["checksum"]["sum"]
    files = members(dump)
    assert files.keys() == {MANIFEST, f"archives/{digest}"}
    assert hashlib.sha256(files[f"archives/{digest}"]).hexdigest() == digest
    assert json.loads(files[MANIFEST])["version"] == 1
    assert dumped(dump).keys() == names(furnished)
    assert stat.S_IMODE(dump.stat().st_mode) == 0o600


def test_a_dump_restores_into_another_namespace(furnished, dump, new_space):
    expected = inventory.names(furnished)
    furnished.clear()
    target = new_space()

    target.cli("restore", "--file", dump)

    assert (inventory.names(target), inventory.names(furnished)) == (expected, set())
    assert showcase.answers(target, routed_under=furnished.namespace) == showcase.ANSWERS
    before = inventory.versions(target)
    target.cli("restore", "--file", dump)
    assert inventory.versions(target) == before


@pytest.mark.local
def test_a_machine_moves_to_a_fresh_one_with_the_same_answers_and_no_build(new_node, tmp_path):
    old, new = new_node().start(), new_node().start()
    shop, builds = Space(old), Space(old)
    showcase.furnish(shop)
    answer = showcase.add_built_function(builds).call().ok().text
    contents = [inventory.contents(shop), inventory.contents(builds)]
    archives = sorted(shop.api.archive_ids())
    old.cli("dump", "--file", tmp_path / "dump.zip")
    old.stop()

    new.cli("restore", "--file", tmp_path / "dump.zip")

    shop, builds = Space(new, shop.namespace), Space(new, builds.namespace)
    assert showcase.answers(shop) == showcase.ANSWERS
    showcase.await_code(builds, "built")
    assert Function(builds, "built").call().ok().text == answer
    assert [inventory.contents(shop), inventory.contents(builds)] == contents
    assert sorted(shop.api.archive_ids()) == archives
    # The source came along, and still builds.
    builds.cli("pkg", "rebuild", "--name", "built")
    eventually(lambda: Function(builds, "built").call().ok().text != answer, "the new build")


@client_only
def test_no_secrets_leaves_them_out(furnished, dump):
    furnished.cli("dump", "--file", dump, "--no-secrets")

    assert dumped(dump).keys() == names(furnished) - {"secrets/login"}


@client_only
def test_a_dump_over_a_readable_file_is_private_too(furnished, dump):
    dump.chmod(0o644)

    furnished.cli("dump", "--file", dump)

    assert stat.S_IMODE(dump.stat().st_mode) == 0o600


@client_only
def test_a_dump_that_lacks_an_archive_fails_and_replaces_no_earlier_one(furnished, dump):
    previous = dump.read_bytes()
    furnished.packages.create(resources.package("lost", deployment=resources.stored("0" * 64)))

    assert "lost" in furnished.cli("dump", "--file", dump, status=1).stderr

    assert dump.read_bytes() == previous
    assert dumped(f"{dump}.incomplete").keys() == names(furnished)


@pytest.mark.local
def test_a_dump_that_fails_leaves_the_previous_file(dump, fresh):
    previous = dump.read_bytes()
    fresh.installation.stop()

    fresh.cli("dump", "--file", dump, status=1)

    assert dump.read_bytes() == previous
    assert list(dump.parent.iterdir()) == [dump]


@pytest.mark.local
def test_a_dry_run_says_what_would_happen_and_writes_nothing(dump, fresh):
    output = restore(fresh, dump, "--dry-run").stdout

    assert "3 functions would be created" in output
    assert_untouched(fresh)


@client_only
def test_a_restore_onto_its_own_origin_changes_nothing(furnished, dump):
    before = inventory.versions(furnished)

    restore(furnished, dump)

    assert inventory.versions(furnished) == before


def test_a_different_object_stops_the_restore_unless_it_may_be_overwritten(furnished, dump):
    contents = inventory.contents(furnished)
    furnished.triggers.delete("stored")
    furnished.functions.patch("inline", {"spec": {"concurrency": 9}})
    furnished.secrets.patch("login", {"data": {"password": "Y2hhbmdlZA=="}})
    before = inventory.versions(furnished)

    refused = restore(furnished, dump, status=1).stderr

    assert all(word in refused for word in ("inline", "login", "--overwrite")), refused
    assert showcase.PASSWORD not in refused
    assert inventory.versions(furnished) == before
    restore(furnished, dump, "--overwrite")
    assert inventory.contents(furnished) == contents


@pytest.mark.local
def test_an_object_that_the_target_refuses_stops_the_restore_unless_skipped(dump, fresh):
    objects = dumped(dump)
    cobol = resources.environment("cobol", runtime={"image": "example.test/cobol-env"})
    cobol["metadata"]["namespace"] = fresh.namespace
    dump.write_bytes(with_manifest(dump, objects=[*objects.values(), cobol]))

    refused = restore(fresh, dump, status=1).stderr

    assert all(word in refused for word in ("cobol", "spec.runtime.image", "--skip-invalid"))
    assert_untouched(fresh)
    warned = restore(fresh, dump, "--skip-invalid").stderr
    assert "Warning: not carried over: " in warned
    assert "cobol" in warned
    assert names(fresh) == objects.keys()


@pytest.mark.local
def test_two_namespaces_that_share_a_name_cannot_be_merged(own_space, tmp_path):
    one = own_space()
    two, merged = Space(one.installation), Space(one.installation)
    one.config_maps.create(resources.config_map("settings", colour="red"))
    two.config_maps.create(resources.config_map("settings", colour="blue"))
    one.installation.cli("dump", "--file", tmp_path / "dump.zip")

    assert "settings" in merged.cli("restore", "--file", tmp_path / "dump.zip", status=1).stderr
    assert inventory.names(merged) == set()


@pytest.mark.local
@pytest.mark.parametrize("last_write", [1, 5, 9])
def test_an_interrupted_restore_can_be_run_again(furnished, dump, fresh, last_write):
    with FailingLink(fresh.installation, last_write) as link:
        fresh.installation.cli("restore", "--file", dump, status=1, env=link.cli_settings)
    assert len(names(fresh)) + len(fresh.api.archive_ids()) == last_write
    assert inventory.names(fresh) < inventory.names(furnished)

    restore(fresh, dump)

    assert inventory.contents(fresh) == inventory.contents(furnished)
    assert showcase.answers(fresh) == showcase.ANSWERS


def with_archives(dump, change):
    files = members(dump)
    manifest = {MANIFEST: files.pop(MANIFEST)}
    return resources.zipped(manifest | change(files))


@pytest.mark.local
def test_an_archive_that_the_dump_lacks_is_reported(dump, fresh):
    dump.write_bytes(with_archives(dump, lambda _: {}))

    warned = restore(fresh, dump).stderr

    assert f"not carried over: the deployment of package {fresh.namespace}/stored" in warned


def with_a_flipped_bit(dump):
    content = bytearray(dump.read_bytes())
    content[len(content) // 2] ^= 1
    return content


DAMAGE = {
    "newer version": (lambda dump: with_manifest(dump, version=3), "version 3"),
    "truncated": (lambda dump: dump.read_bytes()[:-2000], "damaged"),
    "flipped bit": (with_a_flipped_bit, "damaged"),
    "other archive": (
        lambda dump: with_archives(dump, lambda files: dict.fromkeys(files, b"other")),
        "checksum",
    ),
    "another zip": (lambda _: resources.zipped({"main.py": "pass"}), MANIFEST),
    "another JSON file": (lambda _: b'{"name": "shop"}', "dump"),
    "empty": (lambda _: b"", "dump.zip"),
}


@pytest.mark.local
@pytest.mark.parametrize(("damage", "cause"), DAMAGE.values(), ids=DAMAGE)
def test_a_file_that_cannot_be_trusted_is_refused_before_any_write(dump, fresh, damage, cause):
    dump.write_bytes(damage(dump))

    assert cause in restore(fresh, dump, status=1).stderr
    assert_untouched(fresh)


@client_only
def test_a_restore_names_the_secrets_that_are_missing(space, fresh, tmp_path):
    space.secrets.create(resources.secret("login", password="open sesame"))
    space.deploy(secrets=space.references("login"))
    space.cli("dump", "--no-secrets", "--file", tmp_path / "dump.zip")
    missing = f"secret {space.namespace}/login is not in the dump, and was not found here"

    warned = restore(fresh, tmp_path / "dump.zip").stderr

    assert f"{missing}; create it for function hello" in warned
    fresh.secrets.create(resources.secret("login", password="open sesame"))
    assert missing not in restore(fresh, tmp_path / "dump.zip").stderr


@client_only
def test_no_secrets_also_leaves_out_the_credentials_in_other_objects(space, tmp_path):
    space.deploy(code={"type": "url", "url": "https://ali:sesame@127.0.0.1:1/code.zip"})
    queue = ["--name", "orders", "--function", "hello", "--topic", "orders"]
    queue += ["--mqtype", "nats-jetstream", "--metadata", "password=sesame"]
    space.cli("mqt", "create", *queue, "--metadata", "natsServer=nats://ali:sesame@127.0.0.1:1")

    said = space.cli("dump", "--no-secrets", "--file", tmp_path / "dump.zip").stderr

    objects = dumped(tmp_path / "dump.zip")
    assert "sesame" not in json.dumps(objects) + said
    assert objects["packages/hello"]["spec"]["deployment"]["url"] == "https://127.0.0.1:1/code.zip"
    assert [key for key in ("password", "natsServer", "url") if f"in '{key}' of" not in said] == []
