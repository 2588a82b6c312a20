"""The web console in Chromium, used as an operator would use it."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from harness import admin, builds, resources
from harness.host import Process
from harness.space import Space
from harness.waiting import settles

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.local("a cluster serves the same files and views")


def test_an_operator_finds_a_broken_function_calls_a_working_one_and_sees_it_counted(new_node, tab):
    space, page = Space(new_node().start(), "default"), tab.page
    working = space.deploy("working", "def main(): return 'it works'", "python")
    broken = space.deploy("broken", "\ndef main(:\n", "python")
    assert broken.call().failure == (500, "executor", "specialization_failed")

    tab.sign_in(space.installation)
    expect(tab.figure("Total calls")).to_have_text("1")
    attention = tab.card("Needs attention")
    expect(attention.get_by_role("link")).to_have_text(["broken"])
    attention.get_by_role("link").click()
    expect(page.get_by_role("main")).to_contain_text(re.compile("LoadFailed.*SyntaxError", re.S))
    page.get_by_role("link", name="See the log").click()
    expect(page.get_by_role("log")).to_contain_text("SyntaxError")

    tab.open_function(working, "Test call")
    tab.call()
    expect(page.get_by_label("Response body")).to_have_text("it works")
    expect(tab.card("Response").get_by_role("status")).to_contain_text("200")
    tab.open_tab("Summary")
    expect(tab.figure("Total calls")).to_have_text("1")
    expect(tab.card("Recent cold starts").locator("tbody tr")).to_have_count(1)

    tab.open("Overview")
    expect(tab.figure("Total calls")).to_have_text("2")
    for _ in range(5):
        working.call().ok()
    expect(tab.figure("Total calls")).to_have_text("7")
    expect(tab.figure("Errors")).to_have_text("1")
    expect(tab.card("Busiest").get_by_role("link", name="working")).to_be_visible()
    assert [url for url in tab.requests if not url.startswith(space.installation.admin_url)] == []


def test_an_empty_node_says_what_to_do_and_shows_the_first_function_as_it_comes(new_node, tab):
    node = new_node().start()
    tab.sign_in(node)
    main = tab.page.get_by_role("main")

    for section, advice in [
        ("Overview", "troupe env create"),
        ("Routes", "troupe route create"),
        ("Triggers", "troupe timer create"),
        ("Background", "troupe fn test"),
        ("Keys", "--key-from"),
        ("Workflows", "troupe workflow run"),
        ("Pools", "troupe env create"),
        ("Functions", "troupe fn create"),
    ]:
        tab.open(section)
        expect(main).to_contain_text(advice)
    Space(node, "default").deploy()

    expect(tab.row("hello")).to_contain_text(re.compile("Idle|Untried"))


@pytest.mark.extended
def test_a_long_list_is_paged_searched_and_filtered_and_a_reload_keeps_the_place(space, console):
    page, links = console.page, console.page.get_by_role("table").get_by_role("link")
    space.deploy("working").call().ok()
    for number in range(60):
        space.functions.create(resources.function(f"orphan-{number:02}"))

    console.open("Functions")
    expect(links).to_have_count(50)
    links.last.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    links.last.click()
    expect(page.get_by_role("navigation", name="Function")).to_be_visible()
    assert page.evaluate("scrollY") == 0 < place
    page.go_back()
    settles(lambda: page.evaluate("scrollY"), place)
    console.press("Next")
    expect(page.get_by_text("51\N{EN DASH}61 of 61")).to_be_visible()
    page.get_by_role("searchbox").fill("orphan-5")
    expect(links).to_have_text([f"{space.namespace}/orphan-5{digit}" for digit in range(10)])
    page.reload()
    expect(links).to_have_count(10)
    console.press("Warm")
    console.press("Show all")
    expect(links).to_have_count(50)
    console.press("Warm")
    expect(links).to_have_text([f"{space.namespace}/working"])


def test_a_function_shows_its_build_failures_workers_routes_triggers_and_live_log(space, console):
    function, page = builds.serving(space).function, console.page
    space.timers.create(resources.timer("nightly", "@every 24h"))
    request_id = function.call(status=503).headers["X-Fission-Request-ID"]
    [worker] = function.workers()

    console.open_function(function, "Build log")
    expect(page.get_by_role("log")).to_contain_text(builds.announcement("1"))
    expect(page.get_by_role("main")).to_contain_text("1 of 1 call failed in the last minute")
    console.open_tab("Failures")
    expect(console.row(request_id)).to_contain_text(["answered 503", "503"])
    console.open_tab("Workers")
    expect(console.row(worker)).to_contain_text("Leased")
    console.open_tab("Routes and triggers")
    expect(console.row(function.path)).to_contain_text("Served")
    expect(console.row("@every 24h")).to_contain_text("Running")
    console.open_tab("Logs")
    for text in ("first", "second"):
        function.call(do="say", text=text).ok()
        expect(page.get_by_role("log")).to_contain_text(text)
    expect(page.get_by_role("log")).not_to_contain_text(builds.announcement("1"))

    space.functions.delete(function.name)
    expect(page.get_by_role("main")).to_contain_text("Not found")
    space.functions.create(resources.function(function.name))
    function.call(do="say", text="made again").ok()
    expect(page.get_by_role("log")).to_contain_text("made again")
    expect(page.get_by_role("log")).not_to_contain_text("second")


def test_a_test_call_arrives_as_typed_and_without_the_session(hello, console):
    page = console.page
    console.open_function(hello, "Test call")

    page.get_by_label("Method").select_option("PUT")
    page.get_by_label("Headers").fill("X-Colour: green")
    page.get_by_label("Body").fill("grün")
    console.call("/orders/7?status=201")
    account = json.loads(page.get_by_label("Response body").inner_text())

    assert (account["method"], account["target"]) == ("PUT", "/orders/7?status=201")
    assert account["sha256"] == hello.call("grün".encode()).json()["sha256"]
    headers = {name.lower(): value for name, value in account["headers"]}
    assert (headers["x-colour"], headers.get("authorization")) == ("green", None)
    expect(console.card("Response").get_by_role("status")).to_contain_text("201")


ODD_ANSWERS = """
import base64
from flask import Response, request

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
PNG += "DUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

def main():
    if "image" in request.args:
        return Response(base64.b64decode(PNG), content_type="image/png")
    text = "gr\\xfcn " + request.args["tag"] + request.headers.get("X-Troupe-Show-Cookies", "")
    answer = Response(text.encode("latin-1"), content_type=request.args["type"])
    answer.set_cookie("first", "1", expires=0)
    answer.set_cookie("second", "2")
    return answer
"""


def test_a_test_call_shows_cookies_latin_1_and_images_and_sends_a_hash(space, console):
    page = console.page
    console.open_function(space.deploy(code=ODD_ANSWERS, env="python"), "Test call")

    for number, media_type in enumerate(["text/plain;charset=iso-8859-1", "text/plain"]):
        console.call(f"?type={media_type}&tag=#{number}")
        expect(page.get_by_label("Response body")).to_have_text(f"grün #{number}")
    cookies = page.locator("dt:text-is('set-cookie') + dd")
    expect(cookies).to_have_text([re.compile("^first=1; Expires=Thu, "), re.compile("^second=2")])
    console.call("?image")
    expect(console.card("Response").get_by_role("img")).to_have_js_property("naturalWidth", 1)


def test_the_routes_page_puts_unserved_routes_first_and_tells_which_takes_a_url(space, console):
    page, verdict = console.page, console.card("Which route takes a URL?").get_by_role("status")
    space.deploy()
    space.route("item", relativeurl=space.path("/api/{id}"))
    space.route("admin", prefix=space.path("/api/admin"))
    space.cli("route", "update", "--name", "admin", "--access", "apikey")
    absent = {"type": "name", "name": "absent", "alias": "prod"}
    space.route("lost", functionref=absent, relativeurl=space.path("/api/lost/{id}"))

    console.open("Routes")
    page.get_by_role("searchbox").fill(space.path("/api"))
    expect(page.locator("tbody tr")).to_contain_text(["Not served", "/api/admin", "/api/{id}"])
    expect(page.locator("td[data-title=Access]")).to_have_text(["Default", "API key", "Default"])
    link = console.row("Not served").get_by_role("link")
    expect(link).to_have_attribute("href", f"#/functions/{space.namespace}/absent")
    for path, text in [("/api/admin", "/admin (prefix"), ("/api/7", "/item"), ("/%", "escape")]:
        page.get_by_label("URL", exact=True).fill(space.path(path))
        expect(verdict).to_contain_text(text)


def test_a_rollback_is_confirmed_and_then_serves(space, console, tmp_path):
    function = space.deploy(code="def main(): return 'first'", env="python")
    function.call().ok()
    (tmp_path / "second.py").write_text("def main(): return 'second'")
    space.cli("fn", "update", "--name", "hello", "--code", tmp_path / "second.py")
    rows = console.card("Versions").locator("tbody tr")

    console.open_function(function, "Versions")
    expect(rows).to_contain_text([re.compile("hello-v2.*Live.*code"), "hello-v1"])
    console.press("Roll back to hello-v1")
    console.press("Cancel")
    assert function.call().text == "second"
    console.press("Roll back to hello-v1")
    console.press("Roll back")

    expect(rows.first).to_contain_text(re.compile("hello-v3.*Live.*back to hello-v1"))
    settles(lambda: function.call().text, "first")


def test_the_overview_is_well_only_while_nothing_is_in_trouble(own_space, tab):
    space, main = own_space(), tab.page.get_by_role("main")
    space.deploy().call().ok()
    tab.sign_in(space.installation)
    expect(main).to_contain_text("All is well")

    space.timers.create(resources.timer("lost", "@yearly", "absent"))

    expect(tab.card("Triggers in trouble")).to_contain_text("absent")
    expect(main).not_to_contain_text("All is well")


@pytest.mark.extended
def test_long_names_fit_and_the_next_run_has_a_year_and_a_zone_and_is_never_past(space, console):
    page, name = console.page, "w" * 40
    function = space.deploy(name, env=name)
    space.timers.create(resources.timer(name, "@yearly", name))
    function.call().ok()
    page.set_viewport_size({"width": 1280, "height": 720})
    overflow = "(table) => table.offsetWidth - table.parentElement.clientWidth"

    for section in ("Functions", "Routes", "Pools", "Actors", "Triggers"):
        console.open(section)
        page.get_by_role("searchbox").fill(name)
        expect(console.row(name).first).to_be_visible()
        assert page.get_by_role("table").evaluate(overflow) <= 0, section

    next_run = console.row(name).locator("time")
    expect(next_run).to_have_text(re.compile(r"\w+ \d\d \d{4} \d\d:\d\d:\d\d [A-Z]+"))
    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=400))
    expect(next_run).to_have_text("Due now")


def test_actions_happen_once_they_are_confirmed(own_space, tab):
    space, page = own_space(), tab.page
    node, function = space.installation, space.deploy()
    worker = function.worker()
    tab.sign_in(node)

    tab.open_function(function)
    tab.press("Recycle workers")
    tab.press("Cancel")
    assert function.worker() == worker
    tab.press("Recycle workers")
    tab.press("Recycle")
    settles(function.workers, [])

    tab.open("Actors")
    tab.press("Restart canary")
    tab.press("Restart")
    expect(tab.row("canary").get_by_role("cell").nth(4)).to_have_text("1")

    tab.open("Nodes")
    level = page.get_by_label("Log level of")
    page.route("**/log-level?*", lambda route: route.abort(), times=1)
    level.select_option("warn")
    expect(page.get_by_text("That did not work")).to_be_visible()
    expect(level).to_have_value("info")
    level.select_option("debug")
    settles(lambda: admin.listed(node.api, "nodes")[0]["logLevel"], "debug")
    with Process.find(node.pid).paused():
        expect(page.get_by_role("button", name="Waiting")).to_be_visible()
    expect(page.get_by_role("button", name="Live")).to_be_visible()
    page.route("**/admin/nodes", lambda route: route.abort())
    expect(page.get_by_role("alert")).to_contain_text("The node does not answer")
    page.unroute("**/admin/nodes")
    page.get_by_role("button", name="Drain").click()
    tab.press("Drain")
    node.wait()
    expect(page.get_by_role("main")).to_contain_text("local was drained")
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.extended
def test_the_keyboard_alone_finds_a_function_calls_it_and_walks_the_actors(space, hello, console):
    page, keys = console.page, console.page.keyboard
    space.deploy("other")
    focus = page.locator(":focus")

    def move_to(key, target):
        expect(target).to_be_visible()
        for _ in range(30):
            if focus.and_(target).count():
                return
            keys.press(key)
        pytest.fail(f"{key} does not lead to {target}")

    keys.type("gf")
    expect(console.row("other")).to_be_visible()
    keys.type("/hello")
    expect(console.row("other")).to_be_hidden()
    keys.press("ArrowDown")
    hello.call().ok()
    expect(console.row("hello")).to_contain_text("Warm")
    expect(focus).to_have_text(hello.qualified_name)
    keys.press("Enter")
    move_to("Tab", page.get_by_role("link", name="Test call"))
    keys.press("Enter")
    move_to("Tab", page.get_by_label("Path and query"))
    keys.type("?status=202")
    keys.press("Control+Enter")
    expect(console.card("Response").get_by_role("status")).to_contain_text("202")

    move_to("Shift+Tab", page.get_by_role("link", name="Summary"))
    keys.type("ga")
    move_to("Tab", page.get_by_role("button", name="supervisor"))
    move_to("ArrowDown", page.get_by_role("button", name="router", exact=True))
    keys.press("ArrowRight")
    expect(console.row(f"function {hello.qualified_name}")).to_be_visible()
    keys.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Keyboard shortcuts")
    keys.press("Escape")
    expect(focus).to_have_text("router")


def test_an_expired_link_says_so_and_a_new_one_can_be_pasted(node, tab):
    page = tab.page

    def paste(text):
        page.get_by_label("paste the link").fill(text)
        tab.press("Sign in")

    expired = node.cli("console", "--valid-for", "1s").stdout.strip()
    page.goto(expired)
    expect(page.get_by_role("alert")).to_contain_text("expired")
    expect(page.get_by_role("main")).to_contain_text("troupe console")
    paste(expired)
    expect(page.get_by_role("alert")).to_have_text("That token is wrong, or has expired.")
    paste(node.cli("console").stdout.strip())
    tab.shows("Overview")

    tab.press("Sign out")
    page.reload()
    paste(node.token)
    tab.shows("Overview")
    assert node.token not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
