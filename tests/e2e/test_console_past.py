"""Searching a log and looking back a week, in Chromium."""

import pytest
from playwright.sync_api import expect

from harness import admin
from harness.past import DAY, HOUR, add_failed_calls, backdate_line, say, stopped

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.local("a cluster serves the same files and views")


def test_an_operator_looks_back_a_week_after_a_restart_and_searches_the_log(own_space, tab):
    space, page = own_space(), tab.page
    node, function = space.installation, space.deploy()
    uid = admin.details(function)["uid"]
    declined = '{"requestId": "order-7", "level": "error", "msg": "declined", "card": {"n": 4}}'
    say(function, "early", "requestId=order-7 paying", declined, "requestId=order-8 paying too")
    node.get(function.target(status=500), {"X-Fission-Request-ID": "order-7"})
    with stopped(node):
        add_failed_calls(node, uid, {3 * HOUR: 10, 6 * DAY: 100})
        backdate_line(node, "early", 2 * HOUR)
    tab.sign_in(node)

    expect(tab.figure("Errors")).to_have_text("0")
    for choice, errors in {"1 h": "1", "6 h": "11", "7 d": "111"}.items():
        tab.press(choice)
        expect(tab.figure("Errors")).to_have_text(errors)
    tab.open_function(function)
    tab.press("24 h")
    expect(tab.figure("Calls")).to_have_text("12")

    tab.open_tab("Failures")
    failures = tab.card("Recent failures").get_by_role("link")
    expect(failures).to_have_text(["order-7", f"aged-{3 * HOUR}"])
    tab.press("7 d")
    expect(failures).to_have_count(3)

    failures.first.click()
    lines = page.get_by_role("log").locator(".log-text")
    shown = 'error declined card={"n":4}'
    expect(lines).to_have_text(["paying", shown])
    tab.press("Show all")
    page.get_by_label("Since").select_option("1 h")
    expect(lines).to_have_text(["paying", shown, "paying too"])
    page.get_by_label("Level").select_option("warn")
    expect(lines).to_have_text([shown])
    tab.press("Show all")
    page.get_by_label("Search lines").fill("(early")
    expect(tab.card("Log")).to_contain_text("must be a regular expression")
    page.get_by_label("Search lines").fill("(early|too)$")
    page.reload()
    expect(lines).to_have_text(["early", "paying too"])
    page.get_by_role("log").get_by_role("link", name="order-8").click()
    expect(page.get_by_label("Request id")).to_have_value("order-8")
    say(function, "noise", "requestId=order-8 paid")
    expect(lines).to_have_text(["paying too", "paid"])
