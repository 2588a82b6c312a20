"""Every function in examples/ does what it says. Those that need a build are tested with theirs."""

import pytest

from runtime_process import REPOSITORY

EXAMPLES = REPOSITORY / "examples"


@pytest.mark.parametrize(("name", "file"), [("python", "hello.py"), ("nodejs", "hello.mjs")])
def test_hello(start, name, file):
    runtime = start(name).load((EXAMPLES / name / file).read_bytes())
    assert runtime.call().text == "Hello, world!\n"
    assert runtime.call(headers={"X-Fission-Params-Name": "Ada"}).text == "Hello, Ada!\n"


def test_wordcount(python):
    files = (EXAMPLES / "python/wordcount").glob("*.*")
    python.load({file.name: file.read_bytes() for file in files})
    assert python.call("POST", "/?top=1", "The cat, the dog and the Cat").json == {"cat": 2}


def test_echo(nodejs):
    nodejs.load((EXAMPLES / "nodejs/echo.cjs").read_bytes())
    answer = nodejs.call("POST", "/?a=1", "[2]", {"Content-Type": "application/json"})
    assert answer.json == {"method": "POST", "query": {"a": "1"}, "body": [2]}


def test_shout(binary):
    binary.load((EXAMPLES / "binary/shout.sh").read_bytes())
    assert binary.call("POST", body="quiet").text == "QUIET"
    assert binary.log == "POST with 5 bytes\n"


@pytest.mark.parametrize(("name", "file"), [("python", "chat.py"), ("nodejs", "chat.mjs")])
def test_chat(start, name, file):
    runtime = start(name).load((EXAMPLES / name / file).read_bytes())
    with runtime.websocket() as speaker, runtime.websocket("/any/path?a=1") as listener:
        for message in ("héllo", b"\xff\x00", ""):
            speaker.send(message)
            assert (speaker.recv(), listener.recv()) == (message, message)
    assert runtime.log == ""


@pytest.mark.parametrize(
    ("name", "file"), [("python", "countdown.py"), ("nodejs", "countdown.mjs")]
)
def test_countdown(start, name, file):
    answer = start(name).load((EXAMPLES / name / file).read_bytes()).call(path="/?from=0")
    assert answer.headers.get_content_type() == "text/event-stream"
    assert answer.text == "data: liftoff\n\n"
