"""Users' text stays text in the console, and other origins get nothing from its listener."""

import json
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from harness import admin, builds, resources
from harness.file_server import FileServer
from harness.waiting import eventually

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.local("a cluster serves the same files and views")

MARKUP = "<img/src=x/class=planted>"

# The status, `opaque` for an answer that the page may not read, or `blocked`.
FETCH = """([url, options]) => fetch(url, {credentials: "include", ...options}).then(
    (answer) => answer.status || answer.type, () => "blocked")"""


def recital(status, header, body=""):
    text = f"HTTP/1.1 {status} Puppet\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    return "?" + urlencode({"do": "recite", "text": text})


def assert_is_text(place):
    expect(place).to_contain_text(MARKUP)
    assert place.page.locator("main img, .planted").count() == 0


def test_markup_in_names_logs_headers_and_responses_stays_text(space, console):
    page, main = console.page, console.page.get_by_role("main")
    function = builds.serving(space, builds.source(script=f"print({MARKUP!r}); deliver()")).function
    function.call(do="say", text=f"{MARKUP} \x1b[2J \u202e").ok()
    fields = {"requestId": MARKUP, "level": MARKUP, "msg": MARKUP, MARKUP: [MARKUP]}
    function.call(do="say", text=json.dumps(fields)).ok()
    space.installation.get(function.target(status=500), {"X-Fission-Request-ID": MARKUP})
    # An object's own name cannot hold markup, but these can.
    named = space.deploy("named", entry=MARKUP)
    space.route("marked", relativeurl=space.path(f"/{MARKUP}"))
    raising = space.deploy("raising", f"raise ValueError({MARKUP!r})", "python")
    raising.call()

    console.open_function(function, "Logs")
    assert_is_text(page.get_by_role("log"))
    expect(page.get_by_role("log")).to_contain_text(r"\x1b[2J \u202e")
    console.open_tab("Failures")
    assert_is_text(console.card("Recent failures"))
    console.card("Recent failures").get_by_role("link").click()
    expect(page.get_by_label("Request id")).to_have_value(MARKUP)
    expect(page.locator(".log-text")).to_have_text(f'{MARKUP} level={MARKUP} {MARKUP}=["{MARKUP}"]')
    assert_is_text(page.get_by_role("log"))
    console.open_tab("Build log")
    assert_is_text(console.card("Build log"))
    console.open_tab("Test call")
    console.call(recital(200, f"Content-Type: text/html\r\nX-Note: {MARKUP}", MARKUP))
    assert_is_text(page.get_by_label("Response body"))
    assert_is_text(page.get_by_label("Response headers"))
    console.open_function(named)
    assert_is_text(console.card("Settings"))
    console.open_function(raising)
    assert_is_text(main.locator(".callout"))
    console.open("Routes")
    assert_is_text(console.row("marked"))


def test_the_page_s_policy_refuses_markup_even_from_its_own_code(console):
    with pytest.raises(Exception, match="TrustedHTML"):
        console.page.evaluate("(text) => { document.body.innerHTML = text }", MARKUP)

    eventually(lambda: console.page.title() and console.complaints, "the browser to complain")
    assert all("TrustedHTML" in complaint for complaint in console.complaints)
    console.complaints.clear()


def test_a_test_call_takes_the_session_nowhere_but_to_its_function(hello, console):
    recycle = f"/admin/functions/{hello.qualified_name}/recycle"
    worker = hello.worker()
    console.open_function(hello, "Test call")
    console.page.get_by_label("Method").select_option("POST")

    console.call(f"/../../..{recycle}")
    expect(console.card("Response")).to_contain_text("The path leaves the function")
    console.call(recital(307, f"Location: {recycle}"))
    expect(console.card("Response")).to_contain_text("answered with a redirect")

    assert hello.worker() == worker


def test_the_token_stays_out_of_the_address_the_requests_and_other_tabs(node, console):
    [token] = console.page.evaluate("Object.values(sessionStorage)")
    other = console.context.new_page()
    other.goto(node.admin_url)

    expect(other.get_by_role("heading")).to_have_text("Sign in")
    assert console.page.url == f"{node.admin_url}/console/#/"
    assert [url for url in console.requests if token in url.partition("#")[0]] == []
    assert console.context.cookies() == []


def test_a_link_opened_in_a_new_tab_is_signed_in_and_no_other_tab_with_it(console):
    link = console.page.get_by_label("Sections").get_by_role("link", name="Pools")
    with console.context.expect_page() as opening:
        link.click(modifiers=["Control"])
    opened = opening.value
    expect(opened.get_by_role("heading", level=1)).to_have_text("Pools")

    uninvited = console.context.new_page()
    uninvited.goto(opened.url)
    expect(uninvited.get_by_role("heading")).to_have_text("Sign in")
    # The first tab answers in order, so it has refused that one once it has let this one in.
    with console.context.expect_page() as opening:
        console.page.get_by_role("link", name="Nodes").click(button="middle")
    expect(opening.value.get_by_role("heading", level=1)).to_have_text("Nodes")
    assert uninvited.evaluate("sessionStorage.length + localStorage.length") == 0
    assert console.context.cookies() == []

    console.press("Sign out")
    expect(opened.get_by_role("heading")).to_have_text("Sign in")


@pytest.fixture
def stranger(console):
    """A page of another origin, beside a console that has signed in."""
    with FileServer("127.0.0.1") as site:
        page = console.context.new_page()
        page.goto(site.recite("/", b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<body>"))
        yield page


def test_another_origin_can_neither_read_nor_act(node, space, witness, stranger):
    calls = witness.counter()
    function = space.deploy(code=resources.puppet(call_gate=calls))
    function.call().ok()
    workers = function.workers()
    call = f"/admin/call/{function.qualified_name}"
    recycle = f"/admin/functions/{function.qualified_name}/recycle"

    def fetch(path, **options):
        return stranger.evaluate(FETCH, [node.admin_url + path, options])

    for path in ("/admin/functions", "/metrics", "/console/", "/api/v1/secrets", call):
        assert fetch(path) == "blocked", path
    for path in (recycle, call, "/admin/nodes/log-level?level=debug", "/v1/console-session"):
        assert fetch(path, method="POST", mode="no-cors") == "opaque", path
        # Not even with the token, for which the browser first asks the node's leave.
        assert fetch(path, method="POST", headers=node.api.authorization) == "blocked", path
    stranger.set_content(f'<form method="post" action="{node.admin_url}{recycle}"><button>')
    with stranger.expect_response(node.admin_url + recycle) as posted:
        stranger.get_by_role("button").click()

    assert posted.value.status == 401
    assert (function.workers(), len(calls.visits)) == (workers, 1)
    assert admin.listed(node.api, "nodes")[0]["logLevel"] == "info"


def test_another_origin_cannot_frame_the_console(node, stranger):
    with stranger.expect_console_message(lambda message: "frame-ancestors" in message.text):
        stranger.set_content(f'<iframe src="{node.admin_url}/console/"></iframe>')

    assert stranger.frames[1].get_by_role("heading", name="Sign in").count() == 0


def test_a_name_that_is_rebound_to_the_node_reads_nothing(node, console):
    page = console.context.new_page()
    page.goto(node.admin_url.replace("127.0.0.1", "rebound.test") + "/console/")

    expect(page.get_by_role("heading")).to_have_text("Sign in")
    for path in ("/metrics", "/admin/functions", "/api/v1/secrets"):
        assert page.evaluate(FETCH, [path, {}]) == 401, path
