"""The README, the tutorial and three guides print what they show, and the links lead somewhere.

In those pages, a `console` block holds commands after `$ `, each followed by all that it
prints. `…` stands for any text within a line, and alone on a line for any number of lines. Any
other block is a file, whose name ends the paragraph before it, as in "Save this as `a.py`:".
"""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import binary
from harness.binary import REPOSITORY
from harness.node import Node
from harness.waiting import PATIENCE, settles

pytestmark = pytest.mark.local("it starts a node of its own, or needs none")

README = REPOSITORY / "README.md"
DOCS = REPOSITORY / "docs"
PAGES = [README, REPOSITORY / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]

# Commands that install or compile, each with the test that runs it.
LEFT_OUT = {
    "scripts/run": "tests/e2e/test_scripts.py",
    "scripts/test": "tests/package/from_clone.py",
}
# The test's node stands in for this command, and its log for the output.
SERVE = "troupe serve"
# The output of these commands may lag behind the page, and asking again changes nothing.
REPEATABLE = (
    *("troupe fn logs ", "troupe fn dlq list", "troupe call backlog", 'curl "$result"'),
    *(f"troupe workflow runs {view} " for view in ("list", "describe", "history")),
)

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


@dataclass(frozen=True)
class Command:
    line: str
    output: str


@dataclass(frozen=True)
class File:
    name: str
    text: str


def steps(page: str) -> list[Command | File]:
    assert "\n\n    " not in FENCED.sub("", page), "an indented block would not be run"
    found: list[Command | File] = []
    for block in FENCED.finditer(page):
        language, text = block.groups()
        if language == "console":
            before, *entries = re.split(r"^\$ ", text, flags=re.M)
            assert not before, f"a console block must begin with a command:\n{text}"
            found += [Command(*entry.split("\n", 1)) for entry in entries]
        else:
            named = re.search(r"`([\w.]+)`:\n\n\Z", page[: block.start()])
            assert named, f"this block is neither commands nor a named file:\n{text}"
            found.append(File(named[1], text))
    return found


def fits(shown: str, printed: str) -> bool:
    pattern = "".join(
        r"(?:.*\n)*" if line == "…" else ".+".join(map(re.escape, line.split("…"))) + r"\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, printed) is not None


class Reader:
    """Follows a page in a shell that keeps its folder and variables from command to command."""

    def __init__(self, node: Node, scratch: Path) -> None:
        self.node = node
        self.folder = scratch / "work"
        self.folder.mkdir()
        self._saved_variables = scratch / "variables"
        # curl shows its progress when it writes to a pipe, and must not use a proxy.
        (scratch / ".curlrc").write_text('silent\nshow-error\nnoproxy = "*"\n')
        self.variables = binary.environment({**node.cli_settings, "CURL_HOME": str(scratch)})

    def install_binary(self, folder: Path) -> None:
        folder.mkdir()
        (folder / "troupe").symlink_to(binary.BINARY)

    def follow(self, page: Path) -> None:
        found = steps(page.read_text())
        assert any(isinstance(step, Command) and step.output for step in found)
        for step in found:
            if isinstance(step, File):
                (self.folder / step.name).write_text(step.text)
            elif step.line not in LEFT_OUT:
                self._check(Command(self._on_our_ports(step.line), self._on_our_ports(step.output)))

    def _on_our_ports(self, text: str) -> str:
        for port, url in ((8888, self.node.url), (8889, self.node.admin_url)):
            text = re.sub(rf"(localhost|127\.0\.0\.1):{port}\b", url.removeprefix("http://"), text)
        return text

    def _check(self, command: Command) -> None:
        def outcome() -> str:
            """The page's own text if the output fits it, so that a failure shows both."""
            printed = self.node.log() if command.line == SERVE else self._run(command)
            return command.output if fits(command.output, printed) else printed

        if command.line == SERVE or command.line.startswith(REPEATABLE):
            settles(outcome, command.output)
        else:
            assert outcome() == command.output, command.line

    def _run(self, command: Command) -> str:
        result = subprocess.run(
            ["bash", "-ac", f"""trap 'env -0 >"$0"' EXIT\n{command.line}""", self._saved_variables],
            cwd=self.folder,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        status = 1 if re.search("^Error: ", command.output, re.M) else 0
        assert result.returncode == status, f"{command.line}\n{result.stdout}"
        saved = self._saved_variables.read_text().split("\0")[:-1]
        self.variables = dict(entry.split("=", 1) for entry in saved)
        self.folder = Path(self.variables["PWD"])
        return result.stdout


@pytest.fixture
def reader(new_node, tmp_path):
    return Reader(new_node().start(), tmp_path)


@pytest.fixture
def equipped_reader(reader, tmp_path):
    """One who has installed the program, pytest and the Python module."""
    reader.install_binary(tmp_path / "bin")
    folders = (tmp_path / "bin", Path(sys.executable).parent, reader.variables["PATH"])
    reader.variables["PATH"] = ":".join(map(str, folders))
    reader.variables["PYTHONPATH"] = str(REPOSITORY / "runtimes/python")
    # The pytest of a guide must not take the options and plug-ins of this one.
    reader.variables |= {"PYTEST_ADDOPTS": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    reader.variables["PYTHONDONTWRITEBYTECODE"] = "1"
    return reader


def test_the_readme_prints_what_it_shows(reader):
    shutil.copytree(REPOSITORY / "examples", reader.folder / "examples")
    reader.install_binary(reader.folder / "build")

    reader.follow(README)


def test_the_tutorial_prints_what_it_shows(equipped_reader):
    equipped_reader.follow(DOCS / "tutorial.md")


@pytest.mark.parametrize(
    ("page", "example"),
    [
        pytest.param("background.md", "webhook", marks=pytest.mark.extended),
        ("keyed.md", "cart"),
        ("workflows.md", "order"),
    ],
)
def test_a_guide_prints_what_it_shows_and_has_its_examples_code(equipped_reader, page, example):
    equipped_reader.follow(DOCS / page)

    files = list((REPOSITORY / "examples/python" / example).glob("*.py"))
    assert files
    for file in files:
        if not file.name.startswith("test_"):
            assert (equipped_reader.folder / file.name).read_text() == file.read_text()


def test_the_protocol_of_turns_quotes_the_go_example():
    [quoted] = [
        text for kind, text in FENCED.findall((DOCS / "turns.md").read_text()) if kind == "go"
    ]

    assert quoted in (REPOSITORY / "examples/go/counter/counter.go").read_text()


@pytest.mark.parametrize(
    "block",
    [
        "$ echo new\nold",
        "$ echo one; echo two\none",
        "$ echo one; echo two\n…two",
        "$ echo 'Error: none'\nError: none",
        "$ echo done; false\ndone",
    ],
)
def test_a_stale_page_is_noticed(reader, tmp_path, block):
    page = tmp_path / "stale.md"
    page.write_text(f"```console\n{block}\n```\n")

    with pytest.raises(AssertionError, match="echo"):
        reader.follow(page)


@pytest.mark.parametrize(("command", "test"), LEFT_OUT.items())
def test_a_command_that_is_left_out_is_run_elsewhere(command, test):
    assert Command(command, "") in steps(README.read_text())
    assert command in (REPOSITORY / test).read_text()


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def relative_links(page: Path) -> list[str]:
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target for target in targets if not re.match(r"\w+:", target)]


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_every_link_resolves(page):
    assert [link for link in relative_links(page) if not resolves(page, link)] == []


def test_the_index_names_every_page():
    pages = {page.name for page in DOCS.glob("*.md")} - {"README.md"}

    assert pages - set(relative_links(DOCS / "README.md")) == set()
