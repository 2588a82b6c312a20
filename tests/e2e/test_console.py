"""The web console in Chromium, used as an operator would use it."""

import json
import re

import pytest
from playwright.sync_api import expect

from harness import admin, builds, resources
from harness.space import Space
from harness.waiting import settles

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.local("a cluster serves the same files and views")


def test_an_operator_finds_a_broken_function_calls_a_working_one_and_sees_it_counted(new_node, tab):
    space, page = Space(new_node().start(), "default"), tab.page
    working = space.deploy("working", "def main(): return 'it works'", "python")
    broken = space.deploy("broken", "\ndef main(:\n", "python")
    assert broken.call().status >= 500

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
        ("Pools", "troupe env create"),
        ("Functions", "troupe fn create"),
    ]:
        tab.open(section)
        expect(main).to_contain_text(advice)
    Space(node, "default").deploy()

    expect(tab.row("hello")).to_contain_text("Idle")


def test_a_long_list_is_paged_searched_and_filtered_and_a_reload_keeps_the_place(space, console):
    page, links = console.page, console.page.get_by_role("table").get_by_role("link")
    space.deploy("working")
    for number in range(60):
        space.functions.create(resources.function(f"orphan-{number:02}"))

    console.open("Functions")
    expect(links).to_have_count(50)
    console.press("Next")
    expect(page.get_by_text("51\N{EN DASH}61 of 61")).to_be_visible()
    page.get_by_role("searchbox").fill("orphan-5")
    expect(links).to_have_text([f"{space.namespace}/orphan-5{digit}" for digit in range(10)])
    page.reload()
    expect(links).to_have_count(10)
    console.press("Idle")
    console.press("Show all")
    expect(links).to_have_count(50)
    console.press("Idle")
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
    expect(console.row(request_id)).to_contain_text("503")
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
    page.get_by_label("Log level of").select_option("debug")
    settles(lambda: admin.listed(node.api, "nodes")[0]["logLevel"], "debug")
    page.get_by_role("button", name="Drain").click()
    tab.press("Drain")
    expect(page.get_by_role("alert")).to_contain_text("The node does not answer")
    node.wait()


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
