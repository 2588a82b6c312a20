"""Whatever a function or a caller wrote cannot steer a terminal, and passes a pipe unchanged."""

import json
import subprocess

import pytest

from harness import admin, binary, builds, resources
from harness.terminal import on_terminal
from harness.waiting import settles
from harness.wire import head

pytestmark = pytest.mark.local("the command line escapes text wherever it is from")

# A new title, a colour, the same in C1, text from right to left, and a line written over.
STEERING = ["\x1b]0;title\x07", "\x1b[31;5m", "\x9b31m", "\u202e", "\rover"]
TEXT = f"begin{''.join(STEERING)} grüß end"
CODE = f"""# {TEXT.replace(chr(13), "")}
def main():
    print({TEXT!r}, flush=True)
    return {TEXT!r}
"""
HALTING = """
import http.client, urllib.parse

def main():
    yield {first!r}
    gate = urllib.parse.urlsplit({gate!r})
    witness = http.client.HTTPConnection(gate.netloc)
    witness.request("GET", gate.path)
    witness.getresponse().read()
    yield {rest!r}
"""


def shown(space, *arguments, status=0):
    with on_terminal(space.installation, *arguments, "-n", space.namespace, size=(50, 400)) as tty:
        assert tty.wait() == status, tty.output
        return tty.output


def piped(space, *arguments):
    command = [binary.BINARY, *arguments, "-n", space.namespace]
    settings = binary.environment(space.installation.cli_settings)
    return subprocess.run(command, env=settings, capture_output=True, check=False)


def assert_harmless(output):
    text = output.decode()
    assert "begin" in text
    assert [each for each in [*STEERING, "\x07"] if each in text] == [], text


def test_an_answer_a_log_and_code_are_escaped_on_a_terminal_and_exact_in_a_pipe(space):
    function = space.deploy(code=CODE, env="python")
    function.call().ok()
    admin.await_logged(function, "end")

    for command, exact in [("logs", f"{TEXT}\n"), ("test", TEXT), ("get", CODE)]:
        assert piped(space, "fn", command, "--name", "hello").stdout == exact.encode()
        output = shown(space, "fn", command, "--name", "hello")
        assert_harmless(output)
        assert r"begin\x1b]0;title\x07" in output.decode()
        assert "grüß end" in output.decode()


@pytest.mark.parametrize(("character", "is_kept"), [("ü", True), ("\x9b", False)])
def test_a_character_that_comes_in_two_pieces_is_judged_whole(space, witness, character, is_kept):
    gate, whole = witness.gate(), character.encode()
    code = HALTING.format(first=b"begin" + whole[:1], gate=gate.url, rest=whole[1:] + b"end")
    space.deploy(code=code, env="python")
    arguments = ["fn", "test", "--name", "hello", "-n", space.namespace]

    with on_terminal(space.installation, *arguments) as terminal:
        terminal.read_until("begin")
        gate.open()

        assert (terminal.read_until("end") == f"{character}end") == is_kept


def test_a_failed_load_is_escaped_in_every_command_that_tells_of_it(space):
    space.deploy(code=f"raise ValueError({TEXT!r})", env="python").call()
    settles(lambda: space.functions.verdict("hello", "Ready"), ("False", "LoadFailed"))
    always = [
        (0, "fn", "describe", "--name", "hello"),
        (1, "fn", "test", "--name", "hello"),
        (1, "wait", "fn/hello", "--timeout", "100ms"),
    ]

    for status, *arguments in always:
        assert_harmless(shown(space, *arguments, status=status))
        result = piped(space, *arguments)
        assert_harmless(result.stdout + result.stderr)
    assert_harmless(shown(space, "top", "--count", 1))
    assert_harmless(piped(space, "top").stdout)
    for form in ("wide", "json", "yaml"):
        assert_harmless(shown(space, "fn", "list", "-o", form))


def test_a_callers_path_is_escaped_among_the_failures(space, hello):
    path = f"{hello.path}/begin\x9b31m\u202e%1b[31;5m"
    assert space.connect().send(head("GET", f"{path}?status=500")).read_response().status == 500
    admin.details_after(hello, 1)

    assert_harmless(shown(space, "fn", "describe", "--name", "hello"))


def test_a_header_and_a_failing_body_are_escaped(space, hello):
    length = len(TEXT.encode())
    answer = "HTTP/1.1 500 begin\x9b31m\r\nX-Fission-Component: \x9b31m\u202e\r\n"
    answer += f'Warning: 299 - "\x9b31m"\r\nContent-Length: {length}\r\n\r\n{TEXT}'
    orders = ["-q", "do=recite", "-q", f"text={answer}", "-v", 2]

    assert_harmless(shown(space, "fn", "test", "--name", "hello", *orders, status=1))


def test_fields_that_take_any_text_are_escaped(space):
    space.environments.create(
        resources.environment("odd", runtime={**resources.puppet_runtime(), "image": TEXT})
    )
    space.deploy(env="odd", entry=TEXT)
    space.functions.patch("hello", {"metadata": {"annotations": {"note": TEXT}}})
    space.config_maps.create(resources.config_map("settings", note=TEXT))

    assert_harmless(shown(space, "env", "list"))
    assert_harmless(shown(space, "fn", "describe", "--name", "hello"))
    assert_harmless(shown(space, "fn", "getmeta", "--name", "hello", "-o", "yaml"))
    assert_harmless(shown(space, "fn", "get", "--name", TEXT, status=1))
    as_json = shown(space, "configmap", "get", "--name", "settings", "-o", "json")
    assert_harmless(as_json)
    assert json.loads(as_json)["data"] == {"note": TEXT}


def test_a_build_log_is_escaped(space):
    builds.build(space, builds.source(script=f"print({TEXT!r}); deliver()")).succeeds()

    for command in ("logs", "info"):
        assert_harmless(shown(space, "pkg", command, "--name", "hello"))
