"""`top`, into a pipe and on a terminal."""

import re

import pytest

from harness import admin, resources
from harness.host import Process
from harness.terminal import on_terminal
from harness.waiting import settles

pytestmark = pytest.mark.local("the command prints the same views on a cluster")

CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
OTHER_SCREEN, OWN_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"


def rows(space, text):
    """The first word of each line that is about a function."""
    lines = [line for line in text.splitlines() if space.namespace in line]
    return [
        name for line in lines for name in ("broken", "busy", "calm") if name in line.split()[0]
    ]


def live_top(space, **options):
    arguments = ["top", "--interval", "100ms", "-n", space.namespace]
    return on_terminal(space.installation, *arguments, **options)


def test_into_a_pipe_it_prints_one_plain_frame_with_trouble_first(space, new_space):
    new_space().deploy("foreign")
    space.deploy("calm")
    busy = space.deploy("busy")
    busy.call().ok()
    admin.details_after(busy, 1)
    space.functions.create(resources.function("broken"))

    frame = space.cli("top").stdout

    assert rows(space, frame) == ["broken", "busy", "calm"]
    assert "\x1b" not in frame
    assert "foreign" not in frame
    assert rows(space, space.cli("top", "--sort", "calls", "--limit", 1).stdout) == ["busy"]
    twice = space.cli("top", "--count", 2, "--interval", "100ms", "--limit", 1).stdout
    assert rows(space, twice) == ["broken", "broken"]


@pytest.mark.parametrize(
    ("flag", "value"), [("--sort", "size"), ("--interval", "0s"), ("--count", "-1")]
)
def test_a_bad_flag_is_refused_by_name(space, flag, value):
    assert flag in space.cli("top", flag, value, status=1).stderr


@pytest.mark.parametrize("key", ["q", "\x03"], ids=["q", "Ctrl-C"])
def test_on_a_terminal_it_follows_changes_and_leaves_the_terminal_as_it_was(space, hello, key):
    with live_top(space) as terminal:
        terminal.read_until("hello")
        hello.call(status=500)
        terminal.read_until("failing")

        terminal.type(key)

        assert terminal.wait() == 0
        assert terminal.has_its_first_modes
        assert terminal.output.count(OTHER_SCREEN) == terminal.output.count(OWN_SCREEN) == 1


def test_a_frame_fits_the_terminal(space):
    for number in range(30):
        space.functions.create(resources.function(f"{'long-' * 10}{number}"))

    with live_top(space, size=(12, 60)) as terminal:
        terminal.read_until("\x1b[H")
        frame = CONTROL.sub("", terminal.read_until("\x1b[H")).split("\n")

    assert 6 < len(frame) <= 12
    assert max(map(len, frame)) <= 60


@pytest.mark.extended
def test_it_outlasts_a_node_that_hangs_or_goes_away(own_space):
    space = own_space()
    space.deploy()

    with live_top(space) as terminal:
        terminal.read_until("hello")
        with Process.find(space.installation.pid).paused():
            terminal.read_until("cannot")
        terminal.read_until("hello")
        space.installation.stop()
        terminal.read_until("cannot")
        terminal.type("q")
        assert terminal.wait() == 0

        assert terminal.has_its_first_modes


def test_a_function_whose_callers_wait_ranks_above_a_busier_one(space, witness):
    busy, gate = space.deploy("busy"), witness.gate()
    busy.call().ok()
    calm = space.deploy("calm", concurrency=1)
    calls = [calm.begin(visit=gate) for _ in range(2)]
    gate.visit()

    settles(lambda: rows(space, space.cli("top").stdout), ["calm", "busy"])

    gate.open()
    assert [call.read_response().status for call in calls] == [200, 200]
