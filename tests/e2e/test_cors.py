"""A route's `corsConfig`, as the headers show it and as a browser takes it."""

import json
import re
import sqlite3
import subprocess
import threading
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.api import refusal
from harness.client import with_query
from harness.waiting import PATIENCE, settles

SHOP = "https://shop.example"
SETTINGS = {
    "allowOrigins": ["https://other.example", SHOP],
    "allowMethods": ["GET", "PUT"],
    "allowHeaders": ["Content-Type", "X-Token"],
    "exposeHeaders": ["X-Total", "X-Page"],
    "allowCredentials": True,
    "maxAge": "10m",
}
GRANTED = {"allow-origin": SHOP, "allow-credentials": "true", "expose-headers": "X-Total, X-Page"}
STRANGERS = ["https://evil.example", "http://shop.example", f"{SHOP}:8443", f"{SHOP}.evil", "null"]
FUNCTIONS_OWN = {"allow-origin": "https://own.example", "max-age": "5"}

router_only = pytest.mark.local("a cluster's router is the same")


def recital(**headers):
    """The puppet's orders for an empty answer with these headers."""
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return {"do": "recite", "text": f"HTTP/1.1 200 OK\r\n{lines}Content-Length: 0\r\n\r\n"}


WITH_OWN_HEADERS = recital(**{f"Access-Control-{k}": v for k, v in FUNCTIONS_OWN.items()})


def cors_headers(response):
    """By the rest of their names. Repeated ones are joined, so that a comparison shows them."""
    prefix = "access-control-"
    names = {name.lower() for name in response.headers if name.lower().startswith(prefix)}
    return {name.removeprefix(prefix): " & ".join(response.headers.get_all(name)) for name in names}


def add_route(space, settings, methods=("GET", "PUT")):
    space.route("api", relativeurl=space.path("/api"), methods=methods, corsConfig=settings)


def preflight(space, origin):
    headers = {"Origin": origin, "Access-Control-Request-Method": "PUT"}
    return space.installation.request("OPTIONS", space.path("/api"), headers=headers)


def call(space, origin, orders=WITH_OWN_HEADERS):
    return space.get(with_query("/api", orders), {"Origin": origin} if origin else {})


@pytest.mark.warm
def test_an_allowed_origin_gets_the_settings_in_place_of_the_functions_headers(space, hello):
    add_route(space, SETTINGS)

    asked, answered = preflight(space, SHOP), call(space, SHOP).ok()

    assert asked.status == 204
    assert cors_headers(asked) == {
        "allow-origin": SHOP,
        "allow-credentials": "true",
        "allow-methods": "GET, PUT",
        "allow-headers": "Content-Type, X-Token",
        "max-age": "600",
    }
    assert cors_headers(answered) == GRANTED
    for response in (asked, answered):
        assert "Origin" in ", ".join(response.headers.get_all("Vary", []))


@router_only
def test_a_preflight_starts_no_worker_and_offers_the_routes_methods_by_default(space, hello):
    add_route(space, {"allowOrigins": [SHOP]}, methods=["PUT", "DELETE"])

    headers = cors_headers(preflight(space, SHOP).ok())

    assert set(headers.pop("allow-methods").split(", ")) == {"PUT", "DELETE"}
    assert headers == {"allow-origin": SHOP}
    assert hello.workers() == []


@router_only
def test_a_star_allows_every_origin(space, hello):
    add_route(space, {"allowOrigins": ["*"]})

    assert cors_headers(preflight(space, SHOP).ok())["allow-origin"] == "*"
    assert cors_headers(call(space, SHOP).ok()) == {"allow-origin": "*"}


@router_only
def test_another_origin_fails_the_preflight_and_loses_the_functions_headers(space, hello):
    add_route(space, SETTINGS)

    for origin in STRANGERS:
        asked = preflight(space, origin)
        assert (asked.status, cors_headers(asked)) == (403, {}), origin
    for origin in [*STRANGERS, None]:
        assert cors_headers(call(space, origin).ok()) == {}, origin


@router_only
@pytest.mark.parametrize("settings", [{"allowOrigins": []}, {}])
def test_without_origins_even_the_functions_headers_are_removed(space, hello, settings):
    add_route(space, settings)

    assert preflight(space, SHOP).status == 403
    assert cors_headers(call(space, SHOP).ok()) == {}


@router_only
def test_the_admin_listener_allows_no_origin(space, hello):
    add_route(space, SETTINGS)
    api = space.installation.router_api
    target = with_query(f"/fission-function/{hello.qualified_name}", WITH_OWN_HEADERS)
    asking = {"Origin": SHOP, "Access-Control-Request-Method": "PUT"}

    assert api.request("OPTIONS", target, headers=asking).status == 403
    assert cors_headers(api.request("GET", target, headers={"Origin": SHOP}).ok()) == {}


@router_only
def test_without_settings_cors_is_the_functions_business(space, hello):
    add_route(space, None)

    assert cors_headers(call(space, SHOP).ok()) == FUNCTIONS_OWN
    assert preflight(space, SHOP).status == 405

    space.triggers.patch("api", {"spec": {"methods": ["OPTIONS"]}})
    asked = preflight(space, SHOP).ok()
    assert (asked.json()["method"], cors_headers(asked)) == ("OPTIONS", {})


@router_only
def test_an_options_request_that_is_no_preflight_reaches_the_function(space, hello):
    add_route(space, SETTINGS, methods=["OPTIONS"])

    response = space.installation.request("OPTIONS", space.path("/api"), headers={"Origin": SHOP})

    assert response.ok().json()["method"] == "OPTIONS"
    assert cors_headers(response) == GRANTED


@router_only
def test_the_routers_own_errors_can_be_read_by_an_allowed_origin(space, hello):
    add_route(space, SETTINGS)

    response = call(space, SHOP, {"do": "die"})

    assert response.failure == (500, "function", "function_error")
    assert cors_headers(response) == GRANTED


@router_only
def test_a_change_of_origins_applies_to_the_next_requests(space, hello):
    add_route(space, SETTINGS)
    preflight(space, SHOP).ok()

    space.triggers.patch("api", {"spec": {"corsConfig": {"allowOrigins": [STRANGERS[0]]}}})

    settles(lambda: preflight(space, SHOP).status, 403)
    preflight(space, STRANGERS[0]).ok()


@router_only
@pytest.mark.parametrize(
    ("field", "settings"),
    [
        ("allowOrigins", {"allowOrigins": ["shop.example"]}),
        ("allowOrigins", {"allowOrigins": [f"{SHOP}/path"]}),
        ("allowOrigins", {"allowOrigins": SHOP}),
        ("allowCredentials", {"allowOrigins": ["*"], "allowCredentials": True}),
        ("allowMethods", {"allowMethods": ["GET\r\nX-Extra: 1"]}),
        ("allowHeaders", {"allowHeaders": ["X-Token\r\nX-Extra: 1"]}),
        ("exposeHeaders", {"exposeHeaders": ["X-Total\r\nX-Extra: 1"]}),
        ("maxAge", {"maxAge": "soon"}),
        ("maxAge", {"maxAge": "-1s"}),
    ],
)
def test_bad_settings_are_refused_with_the_field(space, field, settings):
    status = refusal(add_route, space, {"allowOrigins": [SHOP], **settings})

    [cause] = status["details"]["causes"]
    assert re.match(rf"spec\.corsConfig\.{field}", cause["field"]), status
    assert space.triggers.names() == []


@pytest.mark.local
def test_a_route_with_bad_settings_that_an_earlier_release_stored_still_serves(own_space):
    space = own_space()
    node = space.installation
    space.deploy("hello")
    add_route(space, SETTINGS)
    node.stop()
    with closing(sqlite3.connect(node.data_dir / "store.db")) as store, store:
        store.execute("UPDATE objects SET json = replace(json, 'other.example', 'other.example/')")

    node.start()

    assert cors_headers(call(space, SHOP).ok()) == {}
    route = node.api.collection("httptriggers", space.namespace).get("api")
    [reason] = {one["reason"] for one in route["status"]["conditions"]}
    assert reason == "InvalidCorsConfig"


# Each PUT needs a preflight. The page's text ends up as what its script could read of each answer.
PAGE = """<!doctype html>
<body><script>
  const put = (url) =>
    fetch(url, { method: "PUT", headers: { "X-Token": "1" }, credentials: "include" }).then(
      ({ status, headers }) => [status, headers.get("X-Total"), headers.get("X-Private")],
      (error) => error.name,
    );
  Promise.all(URLS.map(put)).then((seen) => (document.body.textContent = JSON.stringify(seen)));
</script>
"""


@contextmanager
def site(folder):
    """Serves the folder, and yields its origin."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def text_in_chromium(url, profile):
    command = [
        "chromium",
        "--headless",
        "--no-sandbox",  # Its sandbox refuses root, and the page is our own.
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-first-run",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--user-data-dir={profile}",
        "--virtual-time-budget=10000",  # That clock stands still while a request is under way.
        "--dump-dom",
        url,
    ]
    browser = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    body = re.search(r"<body>(.*)</body>", browser.stdout, re.DOTALL)
    assert body, browser.stderr
    return body[1]


@pytest.mark.local
def test_chromium_calls_a_route_that_allows_its_origin_and_no_other(
    space, hello, witness, tmp_path
):
    calls = {"allows": witness.counter(), "refuses": witness.counter()}
    orders = recital(**{"X-Total": "7", "X-Private": "secret"})
    urls = [
        space.installation.url + with_query(space.path(f"/{name}"), {"visit": gate.url, **orders})
        for name, gate in calls.items()
    ]
    (tmp_path / "index.html").write_text(PAGE.replace("URLS", json.dumps(urls)))

    with site(tmp_path) as origin:
        for name, allowed in (("allows", origin), ("refuses", SHOP)):
            settings = {**SETTINGS, "allowOrigins": [allowed]}
            space.route(
                name, relativeurl=space.path(f"/{name}"), methods=["PUT"], corsConfig=settings
            )
        seen = text_in_chromium(origin, tmp_path / "profile")

    assert json.loads(seen) == [[200, "7", None], "TypeError"]
    assert [len(gate.visits) for gate in calls.values()] == [1, 0]
