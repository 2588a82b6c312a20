"""The console's page for stored calls."""

import re

import pytest
from playwright.sync_api import expect

from harness import admin
from harness.ledger import ASYNC, LARGEST_BODY, LATER
from harness.waiting import settles

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.local("a cluster serves the same files and views")

MARKUP = "<img/src=x/class=planted>"


def store(function, body=b"order", headers=None, **orders):
    """Returns as much of the call's id as the console shows."""
    fields = {**ASYNC, **(headers or {})}
    answer = function.space.installation.request("POST", function.target(**orders), body, fields)
    return answer.ok().json()["invocationId"][-8:]


def figure(function, name):
    query = {"namespace": function.space.namespace, "function": function.name}
    return sum(backlog[name] for backlog in admin.listed(function.space.api, "backlogs", **query))


def open_calls(console, function):
    console.open("Background")
    console.page.get_by_role("searchbox").fill(function.qualified_name)
    console.page.get_by_role("link", name=function.qualified_name, exact=True).click()
    console.shows(f"Stored calls of {function.qualified_name}")


def open_list(console, tab):
    tabs = console.page.get_by_role("navigation", name="Stored calls")
    tabs.get_by_role("link", name=tab).click()


def test_a_dead_letter_is_read_as_text_and_redriven_and_a_waiting_call_cancelled(hello, console):
    page = console.page
    answer = f"HTTP/1.1 422 No\r\nContent-Length: {len(MARKUP)}\r\n\r\n{MARKUP}"
    dead = store(hello, f"{MARKUP}\u202e".encode(), {"X-Note": MARKUP}, do="recite", text=answer)
    waiting = store(hello, headers=LATER)
    settles(lambda: figure(hello, "deadLetters"), 1)

    open_calls(console, hello)
    expect(console.row(dead)).to_contain_text("Refused by the function")
    page.get_by_role("link", name=dead).click()
    expect(page.get_by_label("Request body")).to_have_text(rf"{MARKUP}\u202e")
    expect(page.get_by_label("Request headers")).to_contain_text(MARKUP)
    expect(page.get_by_label("Answer body")).to_have_text(MARKUP)
    expect(console.card("Last answer")).to_contain_text("422")
    assert page.locator("main img, .planted").count() == 0
    console.press(f"Redrive {dead}")
    settles(lambda: figure(hello, "died"), 2)

    page.go_back()
    open_list(console, "Waiting")
    console.press(f"Cancel {waiting}")
    console.press("Yes, cancel")
    expect(console.card("Waiting calls")).to_contain_text("No call waits")


@pytest.mark.extended
def test_all_of_one_function_are_paged_redriven_and_purged_once_confirmed(space, hello, console):
    other = space.deploy("other")
    store(other, status=400)
    for _ in range(51):
        store(hello, status=400)
    settles(lambda: (figure(hello, "deadLetters"), figure(other, "deadLetters")), (51, 1))
    rows = console.card("Dead letters").locator("tbody tr")

    open_calls(console, hello)
    expect(rows).to_have_count(50)
    console.press("Next")
    expect(rows).to_have_count(1)
    rows.get_by_role("button", name="Purge").click()
    console.press("Purge")
    expect(rows).to_have_count(50)
    console.press(f"Purge all of {hello.qualified_name}")
    console.press("Cancel")
    console.press(f"Redrive all of {hello.qualified_name}")
    console.press("Redrive")
    settles(lambda: figure(hello, "died"), 101)
    console.press(f"Purge all of {hello.qualified_name}")
    console.press("Purge")

    expect(console.card("Dead letters")).to_contain_text("No dead letters")
    assert (figure(other, "deadLetters"), figure(other, "died")) == (1, 1)


@pytest.mark.extended
def test_large_and_binary_bodies_are_cut_on_a_narrow_screen_with_a_keyboard(space, console):
    page, keys, hello = console.page, console.page.keyboard, space.deploy("w" * 40)
    large = store(hello, b"x" * LARGEST_BODY, status=400)
    settles(lambda: figure(hello, "deadLetters"), 1)  # The list is in the order of their ends.
    binary = store(hello, bytes(range(256)) * 4, status=400)
    settles(lambda: figure(hello, "deadLetters"), 2)
    page.set_viewport_size({"width": 320, "height": 640})
    body, focus = page.get_by_label("Request body"), page.locator(":focus")

    def assert_fits():
        assert page.evaluate("document.documentElement.scrollWidth") == 320

    open_calls(console, hello)
    page.get_by_role("link", name=large).focus()
    assert_fits()
    keys.press("Enter")
    expect(console.card("Request")).to_contain_text(re.compile("16 MiB.*first 64 KiB"))
    assert len(body.inner_text()) == 2**16
    assert_fits()
    page.go_back()
    page.get_by_role("link", name=large).focus()
    keys.press("ArrowDown")
    expect(focus).to_have_text(binary)
    keys.press("Enter")
    expect(body).to_have_text(bytes(range(256)).hex(" "))
    for key in ("Tab", "Tab", "Tab", "Enter", "Tab", "Enter"):
        keys.press(key)

    expect(console.card("Dead letters").get_by_role("link")).to_have_text([large])


@pytest.mark.extended
@pytest.mark.parametrize(
    ("ledger", "words"),
    [
        ("off", "There is no ledger.*TROUPE_LEDGER"),
        ("postgres:///troupe?host={folder}", "The ledger is in trouble.*that PostgreSQL runs"),
    ],
)
def test_a_ledger_that_is_missing_or_down_is_shown_with_the_way_out(
    own_space, tab, tmp_path_factory, ledger, words
):
    # No server has its socket in that folder.
    space = own_space(TROUPE_LEDGER=ledger.format(folder=tmp_path_factory.mktemp("empty")))
    tab.sign_in(space.installation)
    main = tab.page.get_by_role("main")

    tab.open("Background")
    expect(main).to_contain_text(re.compile(words, re.S))
    tab.page.evaluate("location.hash = '/background/default/hello'")
    tab.shows("Stored calls of hello")
    expect(main).to_contain_text(re.compile(words, re.S))
    expect(main).not_to_contain_text("No dead letters")
