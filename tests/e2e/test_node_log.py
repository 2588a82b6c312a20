"""The node's own log, as text or as JSON."""

import json
import re
from datetime import UTC, datetime

import pytest

from harness.waiting import eventually

pytestmark = pytest.mark.local

# A warning quotes a load's error, and so a function's author chooses its text.
UNRULY = 'raise Exception("one\\n\\"two\\" \\\\ \\x1b[31m \\u2603 {} %s")'


def entries(node):
    """Of the lines that are whole by now."""
    return [json.loads(line) for line in node.log().split("\n")[:-1]]


def fail_a_load(space):
    assert space.deploy("unruly", UNRULY, env="python").call().status == 500
    eventually(lambda: "unruly" in space.installation.log(), "the failure to be logged")


def test_each_line_is_one_json_object_from_start_to_exit(own_space):
    started = datetime.now(UTC).replace(microsecond=0)
    space = own_space("--log-format", "json", "--log-level", "debug", GATEWAY_API_ENABLED="true")
    node = space.installation
    fail_a_load(space)
    node.stop()

    logged = entries(node)

    assert {tuple(entry) for entry in logged} == {("time", "level", "node", "message")}
    assert {entry["node"] for entry in logged} == {"local"}
    assert {"info", "warn"} <= {e["level"] for e in logged} <= {"debug", "info", "warn", "error"}
    for entry in logged:
        assert started <= datetime.fromisoformat(entry["time"]) <= datetime.now(UTC)
    assert any("GATEWAY_API_ENABLED" in entry["message"] for entry in logged)


def test_the_format_and_the_level_are_variables_too(own_space):
    space = own_space(TROUPE_LOG_FORMAT="json", TROUPE_LOG_LEVEL="warn")

    fail_a_load(space)

    assert {entry["level"] for entry in entries(space.installation)} == {"warn"}


def test_text_is_the_default_and_a_function_cannot_forge_a_line_or_steer_a_terminal(own_space):
    space = own_space()
    fail_a_load(space)
    space.installation.stop()

    log = space.installation.log()

    assert "\x1b" not in log
    assert [line for line in log.splitlines() if re.match(r'[{"]', line)] == []


def test_an_unknown_format_is_refused(new_node):
    refusal = new_node("--log-format", "xml").refusal()

    assert "--log-format" in refusal
    assert "json" in refusal
