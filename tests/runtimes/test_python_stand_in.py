"""`troupe.testing` with keyed and plain functions, and the examples' own tests on it."""

import asyncio
import base64
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import fastapi
import flask
import pytest

from python_module import MODULE_FOLDER, Node, troupe
from runtime_process import REPOSITORY

actor = troupe.actor


@pytest.fixture
def node():
    return Node(now=datetime(2030, 1, 1, tzinfo=UTC))


def add(amount):
    actor.state["n"] = actor.state.get("n", 0) + amount
    return {"n": actor.state["n"]}


def wsgi_app():
    app = flask.Flask(__name__)
    app.put("/a b")(lambda: add(flask.request.json * int(flask.request.args["times"])))
    return app


def asgi_app():
    app = fastapi.FastAPI()

    @app.put("/a b")
    def put(times: int, amount: int = fastapi.Body()):
        return add(amount * times)

    return app


HANDLERS = {
    "fission": lambda: add(flask.request.json * int(flask.request.args["times"])),
    "flask-request": lambda request: add(request.json * int(request.args["times"])),
    "payload": lambda amount: add(amount * 3),
    "wsgi": wsgi_app(),
    "asgi": asgi_app(),
}


@pytest.mark.parametrize("format", HANDLERS)
def test_a_handler_of_each_format_has_its_request_and_its_key(node, format):
    node.function("counter", HANDLERS[format], keyed=True, alarm=lambda: add(100), format=format)
    where = {"method": "PUT", "path": "a b", "query": {"times": 3}}

    answers = [node.call("counter", 2, key=key, **where) for key in ("é", "other", "é")]

    assert [answer.json()["n"] for answer in answers] == [6, 6, 12]
    assert "x-troupe-changes" not in answers[0].headers
    assert node.state("counter", "é") == {"n": 12}


def test_fissions_form_needs_no_flask(node, monkeypatch):
    monkeypatch.delitem(sys.modules, "flask")
    node.function("counter", lambda: (add(1), 201, {"X-Key": actor.key}), keyed=True)
    answer = node.call("counter", key=7)
    assert (answer.status, answer.headers["X-Key"], answer.json()) == (201, "7", {"n": 1})


def test_a_turn_that_raises_commits_nothing_and_shows_its_exception(node):
    def main():
        add(1)
        troupe.send("mail")
        raise KeyError("k")

    node.mock("mail")
    node.function("counter", main, keyed=True)
    with pytest.raises(troupe.ResponseError, match="KeyError: 'k'") as raised:
        node.call("counter", key="a")

    assert isinstance(raised.value.__cause__, KeyError)
    assert (node.state("counter", "a"), node.sent()) == ({}, [])


def test_the_node_refuses_what_a_real_one_would(node):
    def account(rest):
        add(1)
        return troupe.call("account", rest[1:], key=rest[0]).json()

    node.function("account", account, keyed=True, format="payload")
    node.function("sender", lambda: troupe.send("account") and "sent", keyed=True)
    for name, key, message in [
        ("absent", None, "there is no function 'absent'"),
        ("account", None, "'account' is keyed"),
        ("account", "a", "the calls form a cycle: account/a -> account/b -> account/a"),
        ("sender", "a", "'account' is keyed.*turn_failed"),
    ]:
        with pytest.raises(troupe.ResponseError, match=message):
            node.call(name, ["b", "a"], key=key)
    assert node.state("account", "a") == {}


def test_an_idempotency_key_gives_one_turn(node):
    node.function("counter", add, keyed=True, format="payload")
    answers = [node.call("counter", 1, key="a", idempotency_key=one) for one in "xxy"]
    for _ in range(2):
        node.send("counter", 10, key="a", idempotency_key="z")

    assert [answer.json()["n"] for answer in answers] == [1, 1, 2]
    assert node.state("counter", "a") == {"n": 12}


def test_an_idempotency_key_is_refused_for_another_key_or_body(node):
    node.function("counter", add, keyed=True, format="payload")
    node.call("counter", 1, key="a", idempotency_key="x")
    for amount, key in (1, "b"), (2, "a"):
        with pytest.raises(troupe.ResponseError, match="key_reused"):
            node.call("counter", amount, key=key, idempotency_key="x")


@pytest.mark.parametrize("status", [303, 404])
def test_a_stored_call_commits_only_if_it_succeeds(node, status):
    node.function("counter", lambda: (add(1), status), keyed=True)
    with pytest.raises(troupe.ResponseError, match="stored call to 'counter'"):
        node.send("counter", key="a")
    assert node.state("counter", "a") == {}


def proxy():
    """Passes on the headers of a server that asks for the key to be emptied."""
    return "passed on", {"x-troupe-changes": base64.b64encode(b'{"clear":true}').decode()}


async def asgi_proxy(scope, receive, send):
    await fastapi.Response(headers=proxy()[1])(scope, receive, send)


@pytest.mark.parametrize(("format", "handler"), [("fission", proxy), ("asgi", asgi_proxy)])
def test_an_answers_own_header_changes_nothing(node, format, handler):
    node.function("counter", add, keyed=True, format="payload")
    node.call("counter", 1, key="a")
    node.function("counter", handler, keyed=True, format=format)
    node.call("counter", key="a")
    assert node.state("counter", "a") == {"n": 1}


async def asgi_echo(scope, receive, send):
    names = list(fastapi.Request(scope).headers)
    await fastapi.responses.JSONResponse(names)(scope, receive, send)


@pytest.mark.parametrize(
    ("format", "handler"),
    [("fission", lambda: list(flask.request.headers.keys(lower=True))), ("asgi", asgi_echo)],
)
def test_the_requests_headers_do_not_show_the_state(node, format, handler):
    node.function("echo", handler, keyed=True, format=format)
    assert set(node.call("echo", key="a").json()) == {"host", "content-length"}


def test_the_clock_runs_alarms_and_delayed_calls_at_their_times(node):
    begin, log = node.now, []

    def note(what):
        log.append((what, (node.now - begin).seconds))

    def main():
        actor.set_alarm(10)
        troupe.send("note", "sent", delay=25)
        return actor.alarm.isoformat()

    async def alarm():
        note(f"alarm {add(1)['n']}, and then {actor.alarm}")
        actor.set_alarm(timedelta(seconds=20))

    node.mock("note", note)
    node.function("timer", main, keyed=True, alarm=alarm)
    assert node.call("timer", key="a").text == "2030-01-01T00:00:10+00:00"
    assert [call.due_at - begin for call in node.sent("note")] == [timedelta(seconds=25)]
    node.advance(49)

    assert log == [("alarm 1, and then None", 10), ("sent", 25), ("alarm 2, and then None", 30)]
    assert node.alarm("timer", "a") - node.now == timedelta(seconds=1)


def test_an_alarm_that_fails_is_raised_in_the_test(node):
    node.function("timer", lambda: actor.set_alarm(1) or "set", keyed=True)
    node.call("timer", key="a")
    with pytest.raises(troupe.ResponseError, match=r"alarm of 'timer'.*no function named 'alarm'"):
        node.advance(1)


def test_a_plain_function_uses_receipts_from_an_event_loop(node):
    import troupe.aio as aio

    async def double(number):
        await asyncio.sleep(0)
        return 2 * number

    async def main(_):
        run, late = await aio.send("flow", 1, key="r"), await aio.send("double", 0, delay=1)
        await aio.signal("flow", run.run_id, "add", (await aio.call("double", 2)).json())
        return [(await run.result()).json(), await late.done(), await late.cancel()]

    node.mock("double", double)
    node.mock("main", main)
    node.workflow("flow", lambda number: number + troupe.workflow.wait_for("add"))

    assert node.call("main").json() == [5, False, "cancelled"]
    node.advance(1)
    assert [call.json() for call in node.calls("double")] == [2]


def test_an_id_starts_one_run(node):
    node.workflow("flow", lambda input: input)
    assert [node.start("flow", input, id="same").output for input in (1, 2)] == [1, 1]
    with pytest.raises(troupe.ResponseError, match="has ended"):
        node.run("flow", "same").signal("late")


def test_the_examples_pass_their_own_tests():
    examples = [REPOSITORY / "examples/python" / name for name in ("cart", "order")]
    variables = {"PYTHONPATH": str(MODULE_FOLDER), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-B", "-m", "pytest", "-c", os.devnull, "-p", "no:cacheprovider"]
    done = subprocess.run([*command, *examples], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
