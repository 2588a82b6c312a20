"""The web console in Chromium, with several nodes behind it."""

import pytest
from playwright.sync_api import expect

from harness.lab import CONTEXT
from harness.pods import NODE
from harness.terminal import on_terminal

pytest_plugins = ["harness.browser"]


@pytest.mark.extended
@pytest.mark.exclusive
def test_the_console_shows_every_node_and_names_the_one_that_is_silent(cluster, hello, tab):
    page, silent = tab.page, cluster.routers[-1]
    main, rows = page.get_by_role("main"), page.locator("tbody tr")
    for url in cluster.router_urls:
        hello.begin_at(url).read_response().ok()

    with on_terminal(cluster, "console", "--kube-context", CONTEXT) as command:
        command.read_until("http://")
        page.goto("http://" + command.read_until("\n").strip())
        tab.shows("Overview")
        expect(main).to_contain_text(f"{len(cluster.nodes)} nodes")
        tab.open_function(hello, "Workers")
        for router in cluster.routers:
            expect(tab.card("Routers")).to_contain_text(router.name)
        tab.open("Actors")
        expect(page.get_by_role("table")).to_have_count(len(cluster.nodes))
        tab.open("Nodes")
        ready = rows.filter(has=page.get_by_text("Ready", exact=True))
        expect(ready).to_have_count(len(cluster.nodes))

        with silent.process(NODE).paused():
            unreachable = rows.filter(has=page.get_by_text("Unreachable", exact=True))
            expect(unreachable.locator(".name")).to_have_text([silent.name])
            expect(unreachable.get_by_role("button")).to_have_count(0)
            tab.open("Overview")
            expect(main.locator(".callout", has_text="Not everything")).to_contain_text(silent.name)
            expect(main).not_to_contain_text("All is well")
        cluster.connect()

        tab.open("Nodes")
        expect(ready).to_have_count(len(cluster.nodes))
