"""The lines that a call writes carry its request id."""

import json

import pytest

from runtime_process import wait_until

HEADER = "X-Fission-Request-ID"
# What a function writes, and what the log then has.
LINES = {
    "plain é": "requestId=a plain é",
    "": "requestId=a ",
    '{"level": "warn", "é": 1}': '{"requestId":"a","level": "warn", "é": 1}',
    "{ }": '{"requestId":"a" }',
    '{"requestId": "own"}': '{"requestId": "own"}',
    '{"in": {"requestId": 1}}': '{"requestId":"a","in": {"requestId": 1}}',
    "{'not': 'JSON'}": "requestId=a {'not': 'JSON'}",
    '{"a": 1} {"b": 2}': 'requestId=a {"a": 1} {"b": 2}',
    "unfinished": "requestId=a unfinished",
}
# As long as the router allows, with every character that it allows.
ODD_ID = bytes(range(ord("!"), ord("~") + 1)).decode().ljust(192, "x")
ODD_LINES = {"odd": f"requestId={ODD_ID} odd", "{}": f'{{"requestId":{json.dumps(ODD_ID)}}}'}
ECHO = {
    "python": """
import sys, flask
def main():
    sys.stdout.write(flask.request.get_data(as_text=True))
    return ""
""",
    "nodejs": """
module.exports = ({ request }) => {
  for (const byte of request.rawBody) process.stdout.write(Buffer.of(byte));
  return { status: 200 };
};
""",
    "binary": "cat >&2",
}

# Each call begins a line, waits for the other, ends the line, and fails.
THREADS = """
import threading
both = threading.Barrier(2)
def main(*_):
    print("one", end="", flush=True)
    both.wait()
    print(" line")
    raise KeyError("milk")
"""
TASKS = """
import asyncio
both = asyncio.Barrier(2)
async def finish():
    await both.wait()
    await asyncio.to_thread(print, "one line")
async def main(*_):
    await asyncio.create_task(finish())
    raise KeyError("milk")
"""
PROMISES = """
const waiting = [];
async function work() {
  process.stdout.write("one");
  await new Promise((resolve) => waiting.push(resolve) === 2 && waiting.forEach((go) => go()));
  await new Promise((resolve) => setTimeout(() => resolve(console.log(" line"))));
  throw new Error("milk");
}
"""
PIPES = """
printf one >&2
if mkfifo "$TMPDIR/both" 2>/dev/null; then : <"$TMPDIR/both"; else : >"$TMPDIR/both"; fi
printf ' line\\nmilk' >&2
exit 1
"""
ASGI = TASKS + "async def app(scope, receive, send):\n    if scope['type'] == 'http': await main()"
OVERLAPPING = {
    "python": ("python", THREADS, {}),
    "python-async": ("python", TASKS, {}),
    "wsgi": ("python", THREADS + "app = main", {"handler": "wsgi"}),
    "asgi": ("python", ASGI, {"handler": "asgi"}),
    "nodejs": ("nodejs", PROMISES + "module.exports = work", {}),
    "fetch": ("nodejs", PROMISES + "export default { fetch: work }", {"handler": "fetch"}),
    "nodejs-lambda": ("nodejs", PROMISES + "exports.handler = work", {"handler": "lambda"}),
    "binary": ("binary", PIPES, {}),
}


def test_lines_are_tagged_by_their_form_and_only_with_a_fit_id(runtime):
    connection = runtime.load(ECHO[runtime.name]).connect()

    def write(text, **headers):
        connection.call("POST", "/", text.encode(), {"Content-Type": "text/plain", **headers})

    write("\n".join(LINES), **{HEADER: "a"})
    wait_until(lambda: "unfinished" in runtime.log)
    write("none\n")
    write("space\n", **{HEADER: "a b"})
    write("long\n", **{HEADER: "a" * 193})
    write("\n".join(ODD_LINES) + "\n", **{HEADER: ODD_ID})
    untagged = ["none", "space", "long"]
    assert runtime.log.splitlines() == [*LINES.values(), *untagged, *ODD_LINES.values()]


@pytest.mark.parametrize(("name", "code", "fields"), OVERLAPPING.values(), ids=OVERLAPPING)
def test_overlapping_calls_keep_their_lines_and_traces_apart(start, name, code, fields):
    runtime = start(name).load(code, **fields)
    connections = {request_id: runtime.connect() for request_id in "ab"}
    for request_id, connection in connections.items():
        connection.request("GET", "/", headers={HEADER: request_id})
    assert [connection.answer().status for connection in connections.values()] == [500, 500]
    lines = runtime.log.splitlines()
    assert {line.partition(" ")[0] for line in lines} == {"requestId=a", "requestId=b"}
    for prefix in ("requestId=a ", "requestId=b "):
        assert f"{prefix}one line" in lines
        assert any(line.startswith(prefix) and "milk" in line for line in lines)


def test_pythons_streams_stay_text_files(python):
    code = """
import subprocess, sys
print("loading", end="", flush=True)
def main():
    sys.stdout.reconfigure(encoding="ascii", errors="replace")
    print("é")
    sys.stdout.buffer.write(bytearray(b"bytes\\n"))
    subprocess.run(["echo", "child"], stdout=sys.stdout)
    return [sys.stdout.fileno(), sys.stdout.isatty(), sys.stderr.name, sys.stdout.mode]
"""
    assert python.load(code).call(headers={HEADER: "a"}).json == [1, False, "<stderr>", "w"]
    assert python.log == "loading\nrequestId=a ?\nrequestId=a bytes\nchild\n"


def test_pino_is_tagged_in_the_listener_of_a_late_body(nodejs):
    code = """
const log = require("pino")();
module.exports = require("http").createServer((request, response) => {
  request.resume().on("end", () => response.end(log.warn("read")));
  console.log("waiting");
});
"""
    connection = nodejs.load(code, handler="node-http").connect()
    connection.request("POST", "/", headers={HEADER: "a", "Content-Length": "1"})
    wait_until(lambda: "waiting" in nodejs.log)
    connection.send(b"x")
    connection.answer()
    line = json.loads(nodejs.log.splitlines()[1])
    assert (line["requestId"], line["msg"]) == ("a", "read")


def test_a_programs_background_process_logs_after_the_answer(binary):
    binary.load('mkfifo "$TMPDIR/gate"; cat "$TMPDIR/gate" >&2 &')
    assert binary.call(headers={HEADER: "a"}).status == 200
    (binary.tmp / "gate").write_text("late")
    wait_until(lambda: binary.log == "requestId=a late\n")
