"""A pytest plug-in with the system's Chromium, headless, for the web console."""

import shutil
from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, ConsoleMessage, Locator, expect, sync_playwright

from harness.installation import Installation
from harness.space import Function
from harness.waiting import PATIENCE


class Tab:
    """A page with storage of its own, and a record of what it asked for and complained of."""

    def __init__(self, browser: Browser) -> None:
        self.context = browser.new_context()
        self.context.set_default_timeout(PATIENCE * 1000)
        self.page = self.context.new_page()
        self.requests: list[str] = []
        # Uncaught exceptions, console errors and violations of the content security policy.
        self.complaints: list[str] = []
        self.context.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("console", self._note)

    def sign_in(self, installation: Installation, *flags: str) -> None:
        self.page.goto(installation.cli("console", *flags).stdout.strip())
        self.shows("Overview")

    def shows(self, title: str) -> None:
        expect(self.page.get_by_role("heading", level=1)).to_have_text(title)

    def open(self, section: str) -> None:
        self.page.get_by_label("Sections").get_by_role("link", name=section).click()
        self.shows(section)

    def open_function(self, function: Function, tab: str = "Summary") -> None:
        self.open("Functions")
        name = function.qualified_name.removeprefix("default/")
        self.page.get_by_role("link", name=name, exact=True).click()
        self.open_tab(tab)

    def open_tab(self, tab: str) -> None:
        tabs = self.page.get_by_role("navigation", name="Function")
        tabs.get_by_role("link", name=tab).click()

    def call(self, path: str = "") -> None:
        """Sends the test call's form."""
        self.page.get_by_label("Path and query").fill(path)
        self.press("Send")

    def press(self, button: str) -> None:
        self.page.get_by_role("button", name=button, exact=True).click()

    def card(self, title: str) -> Locator:
        return self.page.get_by_role("region", name=title, exact=True)

    def row(self, text: str) -> Locator:
        return self.page.get_by_role("row").filter(has_text=text)

    def figure(self, label: str) -> Locator:
        """The large number of a tile or a chart."""
        return self.page.get_by_label(label, exact=True).locator("strong")

    def _note(self, message: ConsoleMessage) -> None:
        # Chromium logs every request that fails, though the page handles it.
        is_request = message.text.startswith("Failed to load resource")
        is_file = "/console/" in message.location["url"]
        if message.type == "error" and (is_file or not is_request):
            self.complaints.append(f"{message.text} ({message.location['url']})")


# Not for the session: while Playwright is up, no other test could run an asyncio loop.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    """It can reach only loopback, also as `rebound.test`, like a site after DNS rebinding."""
    program = shutil.which("chromium")
    assert program, "there is no chromium on PATH: run scripts/setup --dev"
    rules = "MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    flags = ["--disable-gpu", "--no-proxy-server", f"--host-resolver-rules={rules}"]
    expect.set_options(timeout=PATIENCE * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=flags) as chromium,
    ):
        yield chromium


@pytest.fixture
def tab(browser: Browser) -> Iterator[Tab]:
    """It fails the test if its page complained."""
    blank = Tab(browser)
    yield blank
    blank.context.close()
    assert blank.complaints == [], blank.complaints


@pytest.fixture
def console(installation: Installation, tab: Tab) -> Tab:
    """A tab that has signed in."""
    tab.sign_in(installation)
    return tab
