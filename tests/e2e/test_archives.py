"""Archive storage keeps code by its content."""

import os

import pytest

from harness import resources
from harness.api import RefusedError
from harness.resources import digest
from harness.wire import LAST_CHUNK, Wire, chunk, head

pytestmark = [pytest.mark.sanitize, pytest.mark.cluster]


def archive(api, method, archive_id):
    return api.request(method, f"/v1/archive?id={archive_id}")


@pytest.fixture
def content(installation):
    """Bytes that no other test stores, with some that look like the end of a multipart field."""
    data = os.urandom(300_000) + b"\r\n--boundar\r\n\r\n--" + os.urandom(100)
    yield data
    archive(installation.api, "DELETE", digest(data))


def test_an_archive_is_stored_once_under_its_digest(installation, content):
    api = installation.api

    assert api.upload(content) == api.upload(content) == digest(content)

    assert api.archive_ids().count(digest(content)) == 1
    assert archive(api, "GET", digest(content)).ok().body == content
    assert archive(api, "HEAD", digest(content)).ok().headers["X-Fission-StorageType"] == "local"


def test_a_multipart_upload_stores_only_the_file(installation, content):
    form = (
        b'--boundary\r\nContent-Disposition: form-data; name="comment"\r\n\r\nignored\r\n'
        b'--boundary\r\nContent-Disposition: form-data; name="uploadfile"; filename="a.zip"\r\n'
        b"Content-Type: application/octet-stream\r\n\r\n" + content + b"\r\n--boundary--\r\n"
    )
    headers = {
        "Content-Type": "multipart/form-data; boundary=boundary",
        "X-File-Size": str(len(content)),
    }

    response = installation.api.request("POST", "/v1/archive", form, headers)

    assert response.ok().json() == {"id": digest(content)}
    assert archive(installation.api, "GET", digest(content)).body == content


def test_a_multipart_upload_without_the_file_is_refused(installation):
    form = b'--b\r\nContent-Disposition: form-data; name="other"\r\n\r\nx\r\n--b--\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b", "X-File-Size": "1"}

    assert installation.api.request("POST", "/v1/archive", form, headers).status == 400


def test_a_deleted_archive_is_gone(installation, content):
    api = installation.api
    archive_id = api.upload(content)

    archive(api, "DELETE", archive_id).ok()

    assert archive_id not in api.archive_ids()
    statuses = [archive(api, method, archive_id).status for method in ("GET", "HEAD", "DELETE")]
    assert statuses == [404, 404, 400]


@pytest.mark.parametrize("archive_id", ["../admin-token", "..%2Fstore.db", "."])
def test_an_id_cannot_name_another_file(installation, archive_id):
    assert archive(installation.api, "GET", archive_id).status == 404


def test_a_function_runs_from_a_stored_archive(space, content):
    code = resources.zipped({"code.json": resources.puppet("stored"), "ballast": content})

    function = space.deploy(code=resources.stored(space.api.upload(code)))

    assert function.describe()["version"] == "stored"


def test_an_archive_that_does_not_match_its_checksum_is_refused(space, content):
    reference = resources.stored(space.api.upload(resources.puppet()))
    reference["checksum"]["sum"] = digest(content)

    with pytest.raises(RefusedError, match=r"spec\.deployment\.checksum\.sum"):
        space.deploy(code=reference)


@pytest.mark.local
def test_an_archive_that_was_damaged_on_disk_is_not_run(own_space):
    space = own_space()
    archive_id = space.api.upload(resources.puppet())
    (space.installation.data_dir / "archives" / archive_id).write_bytes(resources.puppet("other"))

    function = space.deploy(code=resources.stored(archive_id))

    assert function.call().failure == (500, "executor", "specialization_failed")
    assert "checksum" in space.functions.condition("hello", "Ready")["message"]


def test_a_function_whose_archive_is_missing_fails_to_load(space, content):
    function = space.deploy(code=resources.stored(digest(content)))

    assert function.call().failure == (500, "executor", "specialization_failed")


@pytest.mark.local
def test_an_upload_past_the_limit_is_refused_and_leaves_nothing(new_node):
    node = new_node("--max-archive-bytes", 1000).start()
    fitting = node.api.upload(bytes(1000))
    headers = {**node.api.authorization, "Transfer-Encoding": "chunked"}

    declared = node.api.request("POST", "/v1/archive", bytes(1001), {"X-File-Size": "1001"})
    with Wire(node.admin_url) as wire:
        wire.send(head("POST", "/v1/archive", headers) + chunk(bytes(600)) * 2 + LAST_CHUNK)
        undeclared = wire.read_response()

    assert (declared.status, undeclared.status) == (413, 413)
    assert {*os.listdir(node.data_dir / "archives")} == {fitting, ".secrets-key"}


@pytest.mark.local
def test_the_cli_names_the_limit_that_an_upload_exceeds(own_space, tmp_path):
    space = own_space("--max-archive-bytes", 1000)
    space.environments.create(resources.environment("puppet"))
    # More than socket buffers hold, so the refusal comes while the CLI is still sending.
    (tmp_path / "large").write_bytes(bytes(32 * 2**20))

    result = space.cli("pkg", "create", "--env", "puppet", "--code", tmp_path / "large", status=1)

    assert "--max-archive-bytes" in result.stderr
    assert space.packages.names() == []
