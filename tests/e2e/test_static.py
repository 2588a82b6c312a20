"""The handler format `static`: files that the router serves with no worker."""

import gzip
import random
import stat
from zipfile import ZipInfo

import pytest

from harness import resources
from harness.traffic import Traffic
from harness.wire import head

STYLE = "body { colour: green }\n" * 100
SITE = {
    "index.html": "home",
    "about.html": "about",
    "guide/index.html": "guide",
    "grüße aus/köln.txt": "grüße",
    "style.css": STYLE,
    "app.js": "plain",
    "app.js.br": "brotli",
    "digits.bin": "0123456789",
    ".env": "secret",
    ".git/config": "secret",
    "guide/.notes": "secret",
}


def link(name):
    entry = ZipInfo(name)
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


def deploy(space, files=SITE, **spec):
    return space.deploy(code=resources.zipped(files), handler="static", **spec)


@pytest.fixture
def get(space):
    def ask(tail, method="GET", **headers):
        fields = {name.replace("_", "-"): value for name, value in headers.items()}
        return space.installation.request(method, space.path(f"/fn/hello{tail}"), None, fields)

    return ask


@pytest.mark.cluster
@pytest.mark.sanitize
def test_a_stored_site_is_served_whole_with_no_environment_or_worker(space, get, tmp_path):
    film = random.Random(1).randbytes(5_000_000)
    (tmp_path / "index.html").write_text("home")
    (tmp_path / "film.mp4").write_bytes(film)

    space.cli(
        *("fn", "create", "--name", "hello", "--handler", "static", "--deploy", tmp_path),
        *("--prefix", space.path("/fn/hello")),
    )

    assert get("/").ok().text == "home"
    assert get("/film.mp4").ok().body == film
    assert space.environments.names() == []
    assert space.functions.verdict("hello", "Ready") == ("True", "Available")


def test_paths_find_files_index_pages_and_types(space, get):
    deploy(space)
    expected = {
        "/": ("home", "text/html"),
        "/about": ("about", "text/html"),
        "/guide/": ("guide", "text/html"),
        "/gr%C3%BC%C3%9Fe%20aus/k%C3%B6ln.txt?x=1": ("grüße", "text/plain"),
        "/app.js": ("plain", "text/javascript"),
        "/digits.bin": ("0123456789", "application/octet-stream"),
    }

    answers = {tail: get(tail).ok() for tail in expected}

    assert {k: (v.text, v.headers.get_content_type()) for k, v in answers.items()} == expected
    assert get("/missing").status == 404


def test_a_folder_is_redirected_to_its_slash_so_that_relative_links_work(space, get):
    deploy(space)

    answers = [get("/guide?page=2"), get("")]

    assert [(one.status, one.headers["Location"]) for one in answers] == [
        (301, "./guide/?page=2"),
        (301, "./hello/"),
    ]


@pytest.mark.sanitize
def test_no_dot_file_and_nothing_outside_the_folder_is_served(space, get):
    files = {f"public/{name}": text for name, text in SITE.items()} | {
        "private.txt": "secret",
        link("public/out.txt"): "../private.txt",
        link("public/up"): "..",
        link("public/shown.txt"): ".env",
        link("public/guide/loop"): "..",
        link("public/alias.html"): "about.html",
    }
    deploy(space, files, entry="public", fallback="index.html")
    tails = [
        *("/.env", "/%2Eenv", "/.git/config", "/guide/.notes", "/guide%2F.notes", "/out.txt"),
        *("/../private.txt", "/%2E%2E/private.txt", "/up/private.txt", "/shown.txt"),
    ]

    assert {tail: get(tail).status for tail in tails} == dict.fromkeys(tails, 404)
    assert get("/alias.html").ok().text == "about"


def test_the_fallback_answers_for_pages_but_not_for_missing_assets(space, get):
    deploy(space, SITE | {"404.html": "sorry"}, fallback="/index.html")

    assert get("/orders/7").ok().text == "home"
    assert get("/users/j.doe", Accept="text/html,*/*").ok().text == "home"
    missing = get("/missing.js", Accept="*/*")
    assert (missing.status, missing.text) == (404, "sorry")


def test_an_etag_holds_until_that_file_changes(space, get):
    function = deploy(space)
    home, about = (get(tail).headers["ETag"] for tail in ("/", "/about"))

    function.replace_code(resources.zipped(SITE | {"index.html": "moved"}))

    assert get("/", If_None_Match=home).ok().text == "moved"
    unchanged = get("/about", If_None_Match=f'"other", W/{about}')
    assert (unchanged.status, unchanged.body, unchanged.headers["ETag"]) == (304, b"", about)


@pytest.mark.sanitize
def test_ranges(space, get):
    deploy(space)
    whole = (200, "0123456789", None)
    expected = {
        "bytes=2-4": (206, "234", "bytes 2-4/10"),
        "bytes=7-": (206, "789", "bytes 7-9/10"),
        "bytes=-2": (206, "89", "bytes 8-9/10"),
        "bytes=-20": (206, "0123456789", "bytes 0-9/10"),
        "bytes=8-18446744073709551615": (206, "89", "bytes 8-9/10"),
        **dict.fromkeys(["bytes=4-2", "bytes=0-1,4-5", "bytes=-", "bytes=a-", "lines=1-2"], whole),
    }

    answers = {wanted: get("/digits.bin", Range=wanted) for wanted in expected}

    assert {
        k: (v.status, v.text, v.headers["Content-Range"]) for k, v in answers.items()
    } == expected
    for wanted in ("bytes=10-", "bytes=-0"):
        refused = get("/digits.bin", Range=wanted)
        assert (refused.status, refused.headers["Content-Range"]) == (416, "bytes */10")
    assert get("/digits.bin", Range="bytes=2-4", If_Range='"stale"').status == 200


def test_text_is_sent_compressed_to_those_who_accept_it(space, get):
    deploy(space)

    packed, plain = get("/style.css", Accept_Encoding="br, gzip"), get("/style.css")

    assert (packed.headers["Content-Encoding"], plain.headers["Content-Encoding"]) == ("gzip", None)
    assert gzip.decompress(packed.body).decode() == plain.text == STYLE
    assert packed.headers["ETag"] != plain.headers["ETag"]
    assert "Accept-Encoding" in plain.headers.get_all("Vary")
    assert get("/style.css", Accept_Encoding="gzip;q=0.0").text == STYLE
    assert get("/app.js", Accept_Encoding="gzip, br;q=0.5").text == "brotli"


def test_head_has_no_body_and_other_methods_are_refused(space, get):
    deploy(space)
    path = space.path("/fn/hello/about")

    wire = space.connect().send(head("HEAD", path) + head("GET", path))

    assert wire.read_head().ok().headers["Content-Length"] == "5"
    assert wire.read_response().ok().text == "about"
    assert [get("/", method).status for method in ("POST", "OPTIONS")] == [405, 204]


@pytest.mark.parametrize(
    ("spec", "advice"), [({"entry": "dist"}, "--entrypoint"), ({"fallback": "a"}, "--fallback")]
)
def test_a_missing_folder_or_fallback_is_explained(space, spec, advice):
    deploy(space, **spec)

    assert advice in space.cli("fn", "test", "--name", "hello", status=1).stderr


@pytest.mark.sanitize
def test_updates_under_load_fail_no_call_also_to_and_from_workers(space):
    function = space.deploy(requestsPerPod=1, concurrency=1)
    space.packages.create(resources.package("site", deployment=resources.literal("page")))
    space.triggers.delete("hello")
    space.route("hello", relativeurl=function.path)

    def use(package, handler):
        function.update(handler=handler, package={"packageref": {"name": package}})

    with Traffic(function) as traffic:
        for _ in range(2):
            use("site", "static")
            assert {one.text for one in traffic.sample()} == {"page"}
            use("hello", "fission")
            assert all("worker" in one.json() for one in traffic.sample())
