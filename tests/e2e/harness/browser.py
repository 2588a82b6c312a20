"""The system's Chromium, headless, for the web console."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, Page, expect, sync_playwright

from harness.installation import Installation
from harness.waiting import PATIENCE

# A name that resolves to loopback, as a hostile site's does after DNS rebinding.
REBOUND_HOST = "rebound.test"


@contextmanager
def chromium(*hosts: str) -> Iterator[Browser]:
    """It can reach only loopback, and the addresses in `hosts`."""
    program = shutil.which("chromium")
    assert program, "there is no chromium on PATH: run scripts/setup --dev"
    rules = [f"MAP {REBOUND_HOST} 127.0.0.1", "MAP * ~NOTFOUND"]
    rules += [f"EXCLUDE {host}" for host in ("127.0.0.1", *hosts)]
    flags = ["--disable-gpu", "--no-proxy-server", f"--host-resolver-rules={', '.join(rules)}"]
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        try:
            yield browser
        finally:
            browser.close()


def sign_in_link(installation: Installation) -> str:
    """As `troupe console` prints it for a node."""
    session = installation.api.request("POST", "/v1/console-session").ok().json()
    return f"{installation.admin_url}/console/#token={session['token']}"


class Tab:
    """A page with storage of its own, and a record of what it asked for and complained of."""

    def __init__(self, browser: Browser, **context_options: Any) -> None:
        self.context = browser.new_context(**context_options)
        self.context.set_default_timeout(PATIENCE * 1000)
        self.page: Page = self.context.new_page()
        self.requests: list[str] = []
        # Uncaught exceptions, console errors and violations of the content security policy.
        self.complaints: list[str] = []
        self.context.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("console", self._note)

    def close(self) -> None:
        self.context.close()

    def _note(self, message: ConsoleMessage) -> None:
        # Chromium logs every answer of 400 or more, though the page handles it.
        is_status = message.text.startswith("Failed to load resource: the server responded")
        is_file = "/console/" in message.location["url"]
        if message.type == "error" and (is_file or not is_status):
            self.complaints.append(f"{message.text} ({message.location['url']})")


@contextmanager
def open_console(link: str) -> Iterator[Tab]:
    """A browser that shows the console's overview, which keeps refreshing until the block ends."""
    with chromium() as browser:
        tab = Tab(browser)
        tab.page.goto(link)
        expect(tab.page.get_by_role("heading", name="Overview", level=1)).to_be_visible()
        yield tab
