"""The console's pages for keys and for workflows' runs."""

import json
import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from harness import admin
from harness.waiting import settles

pytest_plugins = ["harness.browser"]
pytestmark = pytest.mark.local("a cluster serves the same files and views")

MARKUP = "<img/src=x/class=planted>"
WAY_OUT = "troupe console --state"
# A double cannot hold it.
LONG_NUMBER = 12345678901234567891

CART = """
from urllib.request import ProxyHandler, build_opener
from flask import request
from troupe import actor

def main():
    if "gate" in request.args:
        build_opener(ProxyHandler({})).open(request.args["gate"])
    if "alarm" in request.args:
        actor.set_alarm(3600)
    actor.state.update(request.get_json(force=True, silent=True) or {})
    return "ok"
"""

ORDER = """
from troupe import workflow

def main(order):
    workflow.step("charge", lambda: order)
    return workflow.wait_for("approved")
"""

DECLINED = """
from troupe import workflow

def charge():
    raise ValueError("card declined")

def main():
    workflow.step("reserve", lambda: 1)
    return workflow.step("charge", charge, retries=0)
"""

STUBBORN = """
from troupe import workflow

def main():
    try:
        workflow.child("order", 7)
    except workflow.Cancelled:
        workflow.sleep(3600)
"""


@pytest.fixture
def cart(space):
    return space.deploy("cart", CART, "python", keyed={"from": "query:id"})


def deploy_workflow(space, name, code):
    return space.deploy(name, code, "python", handler="workflow")


def store(cart, key, fields, **orders):
    cart.call(json.dumps(fields).encode(), id=key, **orders).ok()


def start(workflow, run, value=None):
    flags = ("--name", workflow.name, "--id", run, "--input", json.dumps(value))
    workflow.space.cli("workflow", "run", *flags)


def visit(tab, section, function, item=""):
    address = f"/{section}/{function.qualified_name}/{quote(item, safe='')}".rstrip("/")
    tab.page.evaluate("(address) => { location.hash = address }", address)


def follow(tab, link):
    tab.page.get_by_role("link", name=link, exact=True).first.click()


def run_state(tab):
    return tab.page.locator(".page-header .badge")


def steps(tab):
    return tab.card("Timeline").locator("tbody tr")


def assert_fits(tab):
    assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_keys_and_runs_show_their_values_as_text_and_only_if_the_link_says_so(space, cart, console):
    page, main = console.page, console.page.get_by_role("main")
    key, order = f"50%/{MARKUP}?#", deploy_workflow(space, "order", ORDER)
    store(cart, key, {MARKUP: f"secret {MARKUP}"})
    start(order, key, f"secret {MARKUP}")

    console.open("Keys")
    follow(console, cart.qualified_name)
    follow(console, key)
    expect(console.card("Details")).to_contain_text("1 field")
    expect(main).to_contain_text(WAY_OUT)
    expect(main).not_to_contain_text("secret")
    console.open_function(order)
    follow(console, "Its runs")
    follow(console, key)
    expect(steps(console)).to_contain_text([re.compile("charge.*Succeeded"), "approved"])
    expect(main).to_contain_text(WAY_OUT)
    expect(main).not_to_contain_text("secret")

    console.sign_in(space.installation, "--state")
    visit(console, "keys", cart, key)
    expect(console.card("Fields").get_by_role("cell")).to_have_text([MARKUP, f'"secret {MARKUP}"'])
    assert page.locator("main img, .planted").count() == 0
    visit(console, "workflows", order, key)
    expect(steps(console).first).to_contain_text(f"secret {MARKUP}")
    expect(page.get_by_label("Signal", exact=True)).to_have_value("approved")
    page.get_by_label("Value, as JSON").fill("yes")
    console.press("Send")
    expect(page.get_by_role("alert")).to_contain_text("not JSON")
    page.get_by_label("Value, as JSON").fill(str(LONG_NUMBER))
    console.press("Send")

    expect(console.card("Output")).to_contain_text(str(LONG_NUMBER))
    expect(run_state(console)).to_have_text("Succeeded")
    expect(main).not_to_contain_text(WAY_OUT)
    assert page.locator("main img, .planted").count() == 0


@pytest.mark.extended
def test_a_live_key_shows_its_queue_and_state_and_cannot_be_restarted(
    space, cart, console, witness
):
    gate, live = witness.gate(), console.card("Live keys")
    row = live.get_by_role("row").filter(has_text=cart.qualified_name)
    store(cart, "a/b", {"coupon": "secret"})
    cart.begin(id="a/b", gate=gate)
    gate.visit()
    for _ in range(2):
        cart.begin(id="a/b")

    console.open("Keys")
    expect(row.locator("[data-title=Waiting]")).to_have_text("2")
    expect(row).to_contain_text(re.compile("Running.*1 field"))
    expect(live).to_contain_text(WAY_OUT)
    expect(live).not_to_contain_text("secret")
    console.sign_in(space.installation, "--state")
    console.open("Keys")
    expect(row).to_contain_text('coupon: "secret"')

    console.open("Actors")
    console.page.get_by_role("searchbox").fill(f"{cart.qualified_name}/a/b")
    follow(console, f"Fields of key {cart.qualified_name}/a/b")
    expect(console.card("Turn under way")).to_contain_text("Running")
    console.page.go_back()
    expect(console.row("a/b").get_by_role("button")).to_have_text([re.compile("^key ")])
    console.page.go_forward()
    expect(console.card("Turn under way")).to_be_visible()
    gate.open()
    expect(console.card("Turn under way")).to_be_hidden()


@pytest.mark.extended
def test_keys_and_fields_are_paged_and_long_ones_fit_a_narrow_screen(space, cart, tab):
    long_key, page = "w" * 512, tab.page
    for number in range(50):
        store(cart, f"cart-{number:02}", {"n": number})
    store(cart, long_key, {"a": "x" * 100_000, **{f"f{n:04}": n for n in range(1001)}})
    keys, fields = tab.card("Stored keys").get_by_role("link"), tab.card("Fields")
    tab.sign_in(space.installation, "--state")
    page.set_viewport_size({"width": 320, "height": 640})

    visit(tab, "keys", cart)
    expect(keys).to_have_count(50)
    tab.press("Next")
    expect(keys).to_have_text([long_key])
    assert_fits(tab)
    page.get_by_role("searchbox").fill("cart-4")
    expect(keys).to_have_text([f"cart-4{digit}" for digit in range(10)])
    page.get_by_role("searchbox").fill("w")
    follow(tab, long_key)
    expect(fields).to_contain_text("The first 4,096 of 100,002 characters")
    assert_fits(tab)
    tab.press("Next")
    expect(fields.locator("code")).to_have_text(["f0999", "f1000"])

    space.cli("key", "delete", "--function", "cart", "--key", long_key)
    expect(page.get_by_role("main")).to_contain_text("Nothing is stored")


@pytest.mark.extended
def test_a_failed_run_names_its_step_and_is_retried_on_its_own_or_the_live_version(
    space, tab, tmp_path
):
    order, page = deploy_workflow(space, "order", DECLINED), tab.page
    start(order, "first")
    tab.sign_in(space.installation, "--state")

    def failures():
        query = {"namespace": space.namespace, "function": "order"}
        return sum(backlog["died"] for backlog in admin.listed(space.api, "backlogs", **query))

    visit(tab, "workflows", order)
    tab.press("Succeeded")
    expect(page.get_by_role("main")).to_contain_text("No succeeded runs")
    tab.press("Failed")
    page.get_by_role("searchbox").fill("second")
    expect(page.get_by_role("main")).to_contain_text("No failed run has that id")
    page.get_by_role("searchbox").fill("first")
    follow(tab, "first")
    expect(steps(tab)).to_contain_text(["Succeeded", re.compile("charge.*card declined.*Failed")])
    (tmp_path / "fixed.py").write_text(DECLINED.replace("raise ValueError", "return str.upper"))
    space.cli("fn", "update", "--name", "order", "--code", tmp_path / "fixed.py")
    tab.press("Retry")
    settles(failures, 2)
    tab.press("Retry on the live version")
    tab.press("Yes, retry")

    expect(tab.card("Output")).to_contain_text("CARD DECLINED")
    expect(tab.card("Details")).to_contain_text("order-v2")


@pytest.mark.extended
def test_a_run_leads_to_its_child_and_is_cancelled_with_clean_up_and_then_by_force(space, console):
    deploy_workflow(space, "order", ORDER)
    batch = deploy_workflow(space, "batch", STUBBORN)
    start(batch, "first")
    console.page.set_viewport_size({"width": 320, "height": 640})

    visit(console, "workflows", batch, "first")
    steps(console).get_by_role("link", name="order").click()
    expect(steps(console)).to_contain_text(["charge", "approved"])
    assert_fits(console)
    follow(console, "first of batch")
    console.shows("Run first")
    console.press("Cancel run")
    console.press("Yes, cancel")
    expect(steps(console)).to_contain_text(["Cancelled", re.compile("sleep.*until.*Waiting")])
    expect(run_state(console)).to_have_text("Cancelling")
    console.press("Cancel by force")
    console.press("Yes, cancel")

    expect(run_state(console)).to_have_text("Cancelled")
    expect(console.card("Send a signal")).to_be_hidden()


@pytest.mark.extended
def test_the_backlogs_of_alarms_and_runs_lead_to_their_keys_and_runs(space, cart, console):
    page, order = console.page, deploy_workflow(space, "order", ORDER)
    store(cart, "mine", {}, alarm=1)
    start(order, "first", "secret")

    console.open("Background")
    page.get_by_role("searchbox").fill(space.namespace)
    expect(page.locator("tbody tr")).to_contain_text(["alarms of its keys", "the workflow's runs"])
    follow(console, cart.qualified_name)
    console.row("the alarm of the key mine").get_by_role("link").click()
    follow(console, "mine")
    console.shows("Key mine")

    visit(console, "workflows", order, "first")
    expect(steps(console)).to_have_count(2)
    console.card("Details").locator("a:has(code)").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Call ")
    expect(page.get_by_role("main")).to_contain_text(WAY_OUT)
    expect(page.get_by_role("main")).not_to_contain_text("secret")
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("dialog")).to_contain_text("clean-up code")
    console.press("No, keep")
    follow(console, "first")
    console.shows("Run first")
