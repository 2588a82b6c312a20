"""Secrets are encrypted in the store, and backups of the data folder still restore."""

import base64
import secrets
import shutil
import subprocess
import zipfile

import pytest

from harness import fixtures, resources, showcase
from harness.api import Api
from harness.credentials import API_KEY, bearer, call, guard, new_key
from harness.space import Function, Space

pytestmark = pytest.mark.local

NAMESPACE = "shop"
PASSWORD = "correct-horse-battery-staple"
OWN_KEY = "archives/.secrets-key"
# As every release has documented them. Users have them in their cron jobs, so they never change.
BACKUP_STEPS = """
mkdir -m 700 backup
sqlite3 "$data/store.db" '.backup backup/store.db'
cp -a "$data/archives" backup/
"""


def store_password(node):
    node.api.collection("secrets", NAMESPACE).create(resources.secret("db", password=PASSWORD))
    return node


def password_in(node):
    stored = node.api.collection("secrets", NAMESPACE).get("db")
    return base64.b64decode(stored["data"]["password"]).decode()


def files_with(text, folder):
    """The names of the files that hold it, as it is or as the API encodes it."""
    forms = text.encode(), base64.b64encode(text.encode())
    files = (path for path in folder.iterdir() if path.is_file())
    return [path.name for path in files if any(form in path.read_bytes() for form in forms)]


def key_file(path):
    path.write_text(secrets.token_hex(32) + "\n")
    return path


def back_up(node, folder):
    command = ["sh", "-ec", f"data=$1\n{BACKUP_STEPS}", "sh", node.data_dir]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "backup"


def test_the_store_and_its_log_hold_no_secret_in_clear(new_node):
    node = store_password(new_node().start())
    space = Space(node, NAMESPACE)
    space.secrets.patch("db", {"stringData": {"later": "a-value-of-an-update"}})
    space.config_maps.create(resources.config_map("site", title="a-value-that-is-no-secret"))
    key = new_key(space)

    for stop in (lambda: None, node.stop):
        stop()
        assert files_with("a-value-that-is-no-secret", node.data_dir)
        for text in (PASSWORD, "a-value-of-an-update", key):
            assert files_with(text, node.data_dir) == []

    assert password_in(node.start()) == PASSWORD
    assert (node.data_dir / OWN_KEY).stat().st_mode & 0o777 == 0o600
    assert node.api.archive_ids() == []
    assert node.api.request("GET", "/v1/archive?id=.secrets-key").status >= 400


def test_a_folder_of_format_1_is_encrypted_at_its_first_start(new_node, tmp_path_factory):
    old = fixtures.FOLDER / "v0.1.0" / "data"
    data = shutil.copytree(old, tmp_path_factory.mktemp("node"), dirs_exist_ok=True)
    assert files_with(showcase.PASSWORD, data) == ["store.db"]

    node = new_node(data_dir=data).start()

    assert files_with(showcase.PASSWORD, data) == []
    assert node.get("/shop/fn/inline").text.startswith(showcase.PASSWORD)


def test_the_backup_steps_from_before_encryption_still_restore(new_node, tmp_path_factory):
    space = Space(store_password(new_node().start()), NAMESPACE)
    code = resources.stored(space.api.upload(resources.puppet()))
    variables = [{"name": "DB", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]
    guard(space.deploy(code=code, variables=variables), access=API_KEY)
    key = bearer(new_key(space))

    backup = back_up(space.installation, tmp_path_factory.mktemp("node"))
    restored = Function(Space(new_node(data_dir=backup).start(), NAMESPACE), "hello")

    assert call(restored, key).json()["environment"]["DB"] == PASSWORD
    assert call(restored).status == 401


def test_with_the_key_outside_a_backup_opens_only_with_it(new_node, tmp_path, tmp_path_factory):
    flag = ("--secrets-key-file", key_file(tmp_path / "key"))
    wrong = ("--secrets-key-file", key_file(tmp_path / "wrong"))
    node = store_password(new_node(*flag).start())
    backup = back_up(node, tmp_path_factory.mktemp("node"))

    for flags in ((), wrong):
        refusal = new_node(*flags, data_dir=backup).refusal()
        assert "the secret shop/db is encrypted with a key that is not in" in refusal

    assert list((backup / "archives").iterdir()) == []
    assert password_in(new_node(*flag, data_dir=backup).start()) == PASSWORD


@pytest.mark.extended
def test_the_key_is_moved_out_replaced_and_moved_back(new_node, tmp_path):
    first, second = key_file(tmp_path / "first"), key_file(tmp_path / "second")
    with new_node() as node:
        data = store_password(node).data_dir

    def password_with(*flags):
        with new_node(*flags, data_dir=data) as node:
            return password_in(node)

    assert password_with("--secrets-key-file", first) == PASSWORD
    assert not (data / OWN_KEY).exists()

    shutil.copy(first, data / OWN_KEY)
    assert password_with("--secrets-key-file", second) == PASSWORD
    assert "is encrypted with" in new_node("--secrets-key-file", first, data_dir=data).refusal()

    shutil.copy(second, data / OWN_KEY)
    assert password_with() == PASSWORD


def test_a_key_file_that_is_missing_or_short_stops_the_start(new_node, tmp_path):
    (tmp_path / "short").write_text("hunter2\n")

    for name in ("missing", "short"):
        assert "at least 32 characters" in new_node("--secrets-key-file", tmp_path / name).refusal()


@pytest.mark.usefixtures("needs_sandbox")
def test_a_key_file_that_functions_could_read_stops_the_start(new_node, tmp_path):
    node = new_node("--secrets-key-file", key_file(tmp_path / "key"), "--sandbox-mount", tmp_path)

    assert "functions could read" in node.refusal()


@pytest.mark.extended
def test_a_dump_carries_api_keys_and_no_api_tokens(new_node, tmp_path):
    space = Space(new_node().start(), NAMESPACE)
    guard(space.deploy(), access=API_KEY)
    key = bearer(new_key(space))
    token = space.installation.cli("apitoken", "create", "--name", "ci", "-A").stdout.strip()
    dump = tmp_path / "dump.zip"

    space.installation.cli("dump", "--file", dump)
    target = new_node().start()
    target.cli("restore", "--file", dump)

    restored = Function(Space(target, NAMESPACE), "hello")
    assert [call(restored, caller).status for caller in ({}, key)] == [401, 200]
    assert Api(target.admin_url, token).request("GET", "/admin/overview").status == 401
    with zipfile.ZipFile(dump) as content:
        assert b"apitoken" not in content.read("troupe-dump.json")
