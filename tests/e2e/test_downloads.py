"""A package's archives may be on any web server."""

import hashlib
import os
from contextlib import ExitStack

import pytest

from harness import builds, resources
from harness.certificates import Authority
from harness.file_server import FileServer, by_url
from harness.space import Function
from harness.waiting import settles
from harness.wire import LAST_CHUNK, chunk

CODE = resources.zipped({"code.json": resources.puppet("fetched"), "ballast": os.urandom(300_000)})
DIGEST = hashlib.sha256(CODE).hexdigest()
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
TOO_MANY = "it redirects more than 10 times"
CUT_SHORT = "the download was cut short"
alike_in_a_pod = pytest.mark.local("a pod downloads with the same code")


@pytest.fixture
def files(installation):
    with FileServer(installation.witness_host) as server:
        yield server


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def secure_files(installation, authority):
    """Makes a server with a certificate for the given address, by default its own."""
    host = installation.witness_host
    with ExitStack() as cleanup:

        def make(address=host):
            return cleanup.enter_context(FileServer(host, authority.issue(address, address)))

        yield make


def version_from(space, url, content=CODE):
    return space.deploy(code=by_url(url, content)).describe()["version"]


def load_failure(space, url, content=None):
    function = space.deploy(code=by_url(url, content))
    assert function.call().failure == (500, "executor", "specialization_failed")
    settles(lambda: space.functions.verdict("hello", "Ready"), ("False", "LoadFailed"))
    return space.functions.condition("hello", "Ready")["message"]


def redirects(files, count):
    """The start of a chain that ends at the code."""
    url = files.offer("/0", CODE)
    for number in range(1, count + 1):
        url = files.redirect(f"/{number}", url)
    return url


@pytest.mark.sanitize
@pytest.mark.cluster
def test_a_deployment_is_downloaded_through_redirects_without_credentials(space, files):
    files.offer("/c/code.zip?signed=a%2Fb", CODE)
    files.redirect("/b/sibling", "../c/code.zip?signed=a%2Fb", 308)
    files.redirect("/b/rooted", "sibling", 307)
    files.redirect("/a/bare", "/b/rooted", 303)
    files.redirect("/absolute", files.url.removeprefix("http:") + "/a/bare", 302)
    url = files.redirect("/start?x=1", files.url + "/absolute", 301)

    assert version_from(space, url) == "fetched"

    assert len(files.downloads) == 6
    for download in files.downloads:
        assert download.headers["Host"] == files.url.removeprefix("http://")
        assert not [name for name in download.headers if "auth" in name.lower()]


@alike_in_a_pod
@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(CHUNKED + chunk(CODE[:9]) + chunk(CODE[9:]) + LAST_CHUNK, id="chunked"),
        pytest.param(b"HTTP/1.0 200 OK\r\n\r\n" + CODE, id="until closed"),
    ],
)
def test_a_download_needs_neither_a_length_nor_a_checksum(space, files, answer):
    assert version_from(space, files.recite("/code", answer), None) == "fetched"


@alike_in_a_pod
def test_ten_redirects_are_followed(space, files):
    assert version_from(space, redirects(files, 10), None) == "fetched"


@pytest.mark.sanitize
@alike_in_a_pod
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        pytest.param(lambda files: files.url + "/absent", "answered 404", id="absent"),
        pytest.param(lambda files: redirects(files, 11), TOO_MANY, id="eleven redirects"),
        pytest.param(lambda files: files.redirect("/a", "a"), TOO_MANY, id="loop"),
        pytest.param(lambda files: files.offer_half("/a", CODE), CUT_SHORT, id="cut body"),
        pytest.param(
            lambda files: files.recite("/a", CHUNKED + chunk(CODE)), CUT_SHORT, id="no last chunk"
        ),
        pytest.param(
            lambda files: files.offer("/a", CODE[:-50]), "damaged or cut short", id="cut zip"
        ),
    ],
)
def test_a_download_that_fails_fails_the_load_with_its_cause(space, files, fault, cause):
    assert cause in load_failure(space, fault(files))


@alike_in_a_pod
def test_a_redirect_does_not_lead_to_a_file(space, files, tmp_path):
    (tmp_path / "code.zip").write_bytes(CODE)

    url = files.redirect("/a", f"file://{tmp_path}/code.zip")
    assert "is not an http or https URL" in load_failure(space, url)


def test_a_download_that_fails_its_checksum_replaces_no_file(space, files, tmp_path):
    space.deploy(code=by_url(files.offer("/code", b"swapped"), CODE))
    kept = tmp_path / "code.zip"
    kept.write_bytes(CODE)

    space.cli("pkg", "getdeploy", "--name", "hello", "--output", kept, status=1)

    assert kept.read_bytes() == CODE


def test_code_that_does_not_match_its_checksum_is_not_run(space, files):
    expected = resources.puppet(space.namespace)
    url = files.offer("/code", resources.puppet("swapped"))

    assert "checksum" in load_failure(space, url, expected)

    files.offer("/code", expected)
    function = Function(space, "hello")
    settles(lambda: function.call().status, 200)
    assert function.describe()["version"] == space.namespace


@pytest.mark.sanitize
@pytest.mark.local
def test_a_download_past_the_archive_limit_is_refused(own_space, files):
    space = own_space("--max-archive-bytes", 100_000)
    url = files.recite("/code", CHUNKED + chunk(CODE) + LAST_CHUNK)

    assert "--max-archive-bytes" in load_failure(space, url)


@pytest.mark.local("each pod downloads for itself")
def test_a_second_worker_downloads_nothing(own_space, files):
    function = own_space().deploy(code=by_url(files.offer("/code", CODE), CODE), onceOnly=True)

    assert function.worker() != function.worker()

    assert files.targets == ["/code"]


@pytest.mark.local
def test_https_trusts_the_authority_in_ssl_cert_file(own_space, authority, files, secure_files):
    space = own_space(SSL_CERT_FILE=str(authority.certificate))
    url = secure_files().offer("/code", CODE)

    assert version_from(space, files.redirect("/plain", url)) == "fetched"


def test_a_certificate_of_an_unknown_authority_is_refused(space, secure_files):
    files = secure_files()

    assert "certificate" in load_failure(space, files.offer("/code", CODE))
    assert files.downloads == []


@pytest.mark.local
def test_a_certificate_for_another_address_is_refused(own_space, authority, secure_files):
    space = own_space(SSL_CERT_FILE=str(authority.certificate))
    files = secure_files("127.0.0.2")

    assert "certificate" in load_failure(space, files.offer("/code", CODE))
    assert files.downloads == []


def test_a_source_is_downloaded_and_checked_for_its_build(space, files):
    first, second = builds.source("1"), builds.source("2")
    package = builds.serving(space, by_url(files.redirect("/v1", files.offer("/1", first)), first))

    package.replace_source(by_url(files.offer("/2", builds.source("swapped")), second))

    package.fails("checksum")
    assert builds.announcement("swapped") not in package.log()
    assert package.function.describe()["version"] == "1"


@builds.decided_by_the_actor
def test_a_source_that_moves_with_its_checksum_starts_no_build(space, files, witness):
    runs = witness.counter()
    code = builds.source(gate=runs)
    package = builds.build(space, code).succeeds()

    package.replace_source(by_url(files.offer("/code", code), code))

    package.outlast_a_build()
    assert (package.status(), len(runs.visits), files.downloads) == ("succeeded", 1, [])


@builds.decided_by_the_actor
def test_a_source_without_a_checksum_is_fetched_anew_for_each_build(space, files):
    package = builds.build(space, by_url(files.url + "/latest"))
    package.fails("answered 404")

    for version in "12":
        files.offer("/latest", builds.source(version))
        space.cli("pkg", "rebuild", "--name", "hello")
        package.succeeds(version)

    package.replace_source(by_url(files.offer("/other", builds.source("3"))))
    assert package.succeeds("3").expose().describe()["version"] == "3"


def create_package(space, *flags, status=0, env=None):
    create = ["pkg", "create", "--name", "hello", "--env", "puppet", "--namespace", space.namespace]
    return space.installation.cli(*create, *flags, status=status, env=env)


def stored_archive(space, part="deployment"):
    return space.packages.get("hello")["spec"][part]


@pytest.mark.parametrize(
    ("flag", "part"), [("--code", "deployment"), ("--deploy", "deployment"), ("--src", "source")]
)
def test_the_cli_stores_a_url_with_the_checksum_that_it_finds(space, files, flag, part):
    url = files.redirect("/latest", files.offer("/code", CODE))

    create_package(space, flag, url)

    assert stored_archive(space, part) == by_url(url, CODE)
    assert files.targets == ["/latest", "/code"]
    assert space.installation.token not in str([str(each.headers) for each in files.downloads])


@pytest.mark.parametrize(
    ("flags", "part", "checksum"),
    [
        (["--deploychecksum", DIGEST, "--deploy"], "deployment", DIGEST),
        (["--srcchecksum", DIGEST, "--src"], "source", DIGEST),
        (["--insecure", "--deploy"], "deployment", ""),
    ],
    ids=["deploychecksum", "srcchecksum", "insecure"],
)
def test_the_cli_can_be_spared_the_download(space, files, flags, part, checksum):
    create_package(space, *flags, files.offer("/code", CODE))

    assert stored_archive(space, part).get("checksum", {}).get("sum", "") == checksum
    assert files.downloads == []


def test_the_cli_stores_nothing_if_it_cannot_download(space, files):
    absent, half = files.url + "/absent", files.offer_half("/half", CODE)

    assert "answered 404" in create_package(space, "--deploy", absent, status=1).stderr
    assert CUT_SHORT in create_package(space, "--deploy", half, status=1).stderr

    assert space.packages.names() == []


def test_the_cli_checks_certificates_too(space, authority, secure_files):
    url = secure_files().offer("/code", CODE)

    assert "certificate" in create_package(space, "--deploy", url, status=1).stderr
    create_package(space, "--deploy", url, env={"SSL_CERT_FILE": str(authority.certificate)})

    assert stored_archive(space) == by_url(url, CODE)


def test_getdeploy_downloads_from_the_packages_url(space, files, tmp_path):
    create_package(space, "--deploy", files.offer("/code", CODE))

    space.cli("pkg", "getdeploy", "--name", "hello", "-o", tmp_path / "copy")

    assert (tmp_path / "copy").read_bytes() == CODE
