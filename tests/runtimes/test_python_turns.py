"""Keyed functions in the Python runtimes, against a stand-in for the node's listener."""

import base64
import http.client
import json
import tempfile
import time
from pathlib import Path
from urllib.parse import parse_qsl, unquote

import pytest

from function_listener import HANG_UP, FunctionListener, answer, refusal
from python_module import changes_of, turn
from runtime_process import RuntimeProcess, extended_but, wait_until

COUNT = """
from troupe import actor

def count():
    actor.state["n"] = actor.state.get("n", 0) + 1
    for index in range(actor.state.get("large", 0)):
        actor.state[f"large-{index}"] = "x" * 1_040_000
    return actor.key
"""
ALARM = "def alarm():\n    actor.state['rang'] = actor.key\n"
WSGI = """
def app(environ, start_response):
    body = count().encode()
    start_response("200 OK", [])
    yield body
"""
ASGI = """
async def app(scope, receive, send):
    if scope["type"] == "http":
        body = count().encode()
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": body})
"""
FASTAPI = "from fastapi.responses import PlainTextResponse\n"
LAMBDA = "def main(event, context): return {'statusCode': 200, 'body': count()}\n"
# The runtime, the handler format and the code.
FORMATS = {
    "fission": ("python", "", "def main(): return count()\n" + ALARM),
    "fission-async": ("python", "", "async def main(): return count()\nasync " + ALARM),
    "wsgi": ("python", "wsgi", WSGI + "async " + ALARM),
    "asgi": ("python", "asgi", ASGI + ALARM),
    "flask-request": ("python", "flask-request", "def main(request): return count()\n" + ALARM),
    "lambda": ("python", "lambda", LAMBDA + ALARM),
    "detected": (
        "python",
        "",
        "import flask\napp = flask.Flask(__name__)\napp.post('/')(count)\n" + ALARM,
    ),
    "own-middleware": (
        "python",
        "wsgi",
        WSGI + ALARM + "from troupe import middleware\napp = middleware.wsgi(app, alarm)",
    ),
    "fastapi": (
        "fastapi",
        "",
        FASTAPI + "def main(request): return PlainTextResponse(count())\n" + ALARM,
    ),
    "fastapi-app": (
        "fastapi",
        "asgi",
        FASTAPI + "import fastapi\napp = fastapi.FastAPI()\n"
        "app.post('/', response_class=PlainTextResponse)(count)\nasync " + ALARM,
    ),
    "fastapi-wsgi": ("fastapi", "wsgi", WSGI + ALARM),
    "fastapi-lambda": ("fastapi", "lambda", LAMBDA + ALARM),
}

# Runs the request's body, and answers with what that leaves in `result`.
SCRIPTED = """
import asyncio, datetime, flask, troupe, troupe.aio
kept = {}

def main():
    names = {**globals(), "actor": troupe.actor, "status": 200, "result": None}
    try:
        exec(flask.request.get_data(), names)
    except Exception as error:
        return {"kind": type(error).__name__, "code": getattr(error, "code", None),
                "message": str(error)}, 500
    return [names["result"]], names["status"]
"""
LOCATION = f"/v1/call/order?troupe-call=POST-{'a' * 32}"


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    with FunctionListener(tmp_path_factory.mktemp("tokens")) as served:
        yield served


@pytest.fixture(scope="module")
def scripted(listener):
    with tempfile.TemporaryDirectory() as folder:
        runtime = RuntimeProcess("python", Path(folder), listener.variables)
        try:
            yield runtime.load(SCRIPTED, fileName="keyed.py")
        finally:
            runtime.stop()


@pytest.fixture
def run(scripted):
    return lambda script, headers=None: scripted.call("POST", "/", script.encode(), headers)


def load(start, name):
    runtime, handler, code = FORMATS[name]
    return start(runtime).load(COUNT + code, **{"handler": handler} if handler else {})


def query_of(request):
    return dict(parse_qsl(request.target.partition("?")[2]))


@pytest.mark.parametrize(
    "name",
    extended_but(list(FORMATS), "fission", "wsgi", "asgi", "flask-request", "lambda", "fastapi"),
)
def test_every_format_has_turns_and_alarms(start, name):
    connection = load(start, name).connect()

    called = connection.call("POST", "/", b"", turn({"n": 2**70}))
    rung = connection.call("POST", "/", b"", turn({"n": 1}, type="alarm"))

    assert (called.status, called.text) == (200, "ké y")
    assert called.headers.get_all("X-Troupe-Changes") == [called.headers["X-Troupe-Changes"]]
    assert changes_of(called) == {"set": {"n": str(2**70 + 1)}}
    assert (rung.status, changes_of(rung)) == (204, {"set": {"rang": '"ké y"'}})


@pytest.mark.parametrize("name", ["wsgi", "asgi"])
def test_both_servers_carry_the_largest_headers(start, name, monkeypatch):
    monkeypatch.setattr(http.client, "_MAXLINE", 7 * 1024 * 1024)
    headers = turn({"large": 4, "padding": "x" * 9200})
    assert len(headers["X-Troupe-Turn"]) > 12 * 1024

    called = load(start, name).call("POST", "/", b"", headers)

    assert len(called.headers["X-Troupe-Changes"]) > 5.25 * 1024 * 1024
    assert changes_of(called)["set"]["large-3"] == f'"{"x" * 1_040_000}"'


@pytest.mark.parametrize(("handler", "code"), [("wsgi", WSGI), ("asgi", ASGI)])
def test_an_alarm_without_its_function_says_so(python, handler, code):
    rung = python.load(code, handler=handler).call("POST", "/", b"", turn({}, type="alarm"))
    assert rung.status == 500
    assert "there is no function named 'alarm'" in unquote(rung.headers["X-Troupe-Cause"])


def test_a_plain_function_imports_nothing_for_turns(python):
    python.load("import sys\nfrom troupe import call\nmain = lambda: list(sys.modules)")
    imported = set(python.call().json)
    assert "troupe._calls" in imported
    assert imported.isdisjoint({"troupe._turn", "troupe._runs", "troupe_python.turns"})


def test_a_module_that_hides_ours_is_named(python):
    python.load({"troupe.py": "", "main.py": "main = lambda: 'fine'"})
    failed = python.call(headers=turn({}))
    assert failed.status == 500
    assert "Rename or remove" in unquote(failed.headers["X-Troupe-Cause"])


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("dict(actor.state)", None),
        ("actor.state['n'] = 1; actor.state['new'] = 1; del actor.state['new']", None),
        ("actor.state['list'].append('é')", {"set": {"list": '[1.5,{"a":1},"é"]'}}),
        ("actor.state.setdefault('new', []).append(None)", {"set": {"new": "[null]"}}),
        ("actor.state['by'] = {'7': {'null': 1}}", {"set": {"by": '{"7":{"null":1}}'}}),
        ("actor.state.pop('n'); actor.state.pop('absent', None)", {"delete": ["n"]}),
        ("actor.state.clear(); actor.state['n'] = 1", {"clear": True, "set": {"n": "1"}}),
        ("actor.cancel_alarm(); actor.expire_in('1h30m')", {"alarm": None, "expireIn": 5_400_000}),
        ("actor.state['n'] = 2; status = 404", {"set": {"n": "2"}}),
        ("actor.state['n'] = 2; troupe.send('f'); status = 500", None),
    ],
)
def test_a_turn_reports_only_what_it_has_changed(run, listener, script, expected):
    requests = listener.expect()
    called = run(script, turn({"n": 1, "list": [1.5, {"a": 1}]}))
    assert (called.json, changes_of(called), requests) == ([None], expected, [])


def test_an_alarm_is_read_and_set(run):
    due = (int(time.time()) + 86_400) * 1000
    script = """
result = [actor.alarm.isoformat()]
actor.set_alarm(actor.alarm + datetime.timedelta(seconds=1.5))
"""
    called = run(script, turn({}, alarm=due))
    assert called.json == [[time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(due / 1000))]]
    assert changes_of(called) == {"alarm": due + 1500}


def test_sends_events_and_signals_wait_for_the_commit(run, listener):
    requests = listener.expect()
    script = """
receipt = troupe.send("mail:prod", {"to": "é"}, key=7, delay="90s", query={"a": 1},
                      idempotency_key="once", headers={"Authorization": "secret"})
result = [troupe.publish("orders", b"raw"), troupe.signal("order", "o-1", "approved", [1])]
for use in (lambda: receipt.id, lambda: receipt.run_id, receipt.done, receipt.cancel):
    try:
        use()
    except troupe.TroupeError as error:
        result.append(error.code)
"""
    called = run(script, turn({}))

    assert (called.json, requests) == ([[None, None, *["in_turn"] * 4]], [])
    assert changes_of(called) == {
        "send": [
            {
                "function": "mail:prod",
                "key": "7",
                "method": "POST",
                "path": "/?a=1",
                "delay": 90_000,
                "idempotencyKey": "once",
                "headers": {"content-type": "application/json"},
                "body": base64.b64encode('{"to":"é"}'.encode()).decode(),
            }
        ],
        "publish": [{"topic": "orders", "contentType": "application/octet-stream", "body": "cmF3"}],
        "signal": [{"function": "order", "id": "o-1", "name": "approved", "value": "[1]"}],
    }


@pytest.mark.parametrize("headers", [{}, turn({})], ids=["plain", "keyed"])
def test_a_call_has_its_key_and_passes_the_chain_on(run, listener, headers):
    requests = listener.expect()
    chain = {"X-Troupe-Chain": "opaque", "X-Fission-Request-ID": "request-1"}
    run("troupe.call('account', key='a/é')", headers | chain)
    [(_, _, sent, _, _)] = requests
    assert (sent["X-Troupe-Key"], sent["X-Troupe-Chain"]) == ("a%2F%C3%A9", "opaque")


def test_a_keyed_call_is_repeated_only_where_that_is_safe(run, listener):
    requests = listener.expect(refusal(503, "turn_conflict"), answer(), HANG_UP, answer(), HANG_UP)
    assert run("troupe.call('f', key='k')").status == 200
    assert run("troupe.call('f', key='k', idempotency_key='once')").status == 200
    assert run("troupe.call('f', key='k')").json["code"] == "answer_lost"
    keys = [request.headers["Idempotency-Key"] for request in requests]
    assert keys == [None, None, "once", "once", None]


def test_a_plain_function_starts_and_signals_a_run(run, listener):
    requests = listener.expect(answer(202, {"runId": "o 1"}, Location=LOCATION), answer(204))
    script = "troupe.signal('order', troupe.send('order', key='o 1').run_id, 'approved', {'by': 1})"
    assert run(script).status == 200
    assert requests[0].headers["X-Troupe-Key"] == "o%201"
    assert requests[1].target == "/v1/runs/signal?function=order&id=o%201&signal=approved"
    assert requests[1].body == b'{"by":1}'


@pytest.mark.parametrize(
    "read",
    ["actor.state.get(name, 0)", "asyncio.run(troupe.aio.actor.state.get(name, 0))"],
    ids=["blocking", "awaited"],
)
def test_a_large_state_is_read_where_it_is_touched(run, listener, read):
    requests = listener.expect(answer(body={"fields": {"a&": "[1]"}}), answer(body={"fields": {}}))
    script = f"""
actor.state["blind"] = 1
troupe.aio.actor.state.delete("unread")
result = [{read} for name in ("a&", "absent", "a&", "absent", "blind", "unread")]
result[0].append(2)
"""
    called = run(script, turn())

    assert called.json == [[[1, 2], 0, [1, 2], 0, 1, 0]]
    assert changes_of(called) == {"delete": ["unread"], "set": {"blind": "1", "a&": "[1,2]"}}
    assert [query_of(request) for request in requests] == [
        {"key": "ké y", "version": "7", "name": name} for name in ("a&", "absent")
    ]


def test_a_large_state_is_listed_in_pages_with_the_turns_own_changes(run, listener):
    requests = listener.expect(
        answer(body={"fields": {"i/1": "", "i/2": ""}, "more": True}),
        answer(body={"fields": {"i/4": ""}, "more": False}),
    )
    script = """
actor.state.update({"i/3": 1, "other": 1})
actor.state.discard("i/1")
result = asyncio.run(troupe.aio.actor.state.keys("i/"))
"""
    assert run(script, turn()).json == [["i/2", "i/3", "i/4"]]
    asked = {"key": "ké y", "version": "7", "prefix": "i/", "values": "false"}
    assert [query_of(request) for request in requests] == [asked, {**asked, "after": "i/2"}]


def test_copying_a_large_state_takes_few_requests(run, listener):
    fields = {f"{index:03}": str(index) for index in range(100)}
    requests = listener.expect(
        answer(body={"fields": dict.fromkeys(fields, "")}),
        *(answer(body={"fields": {name: fields[name]}}) for name in list(fields)[:8]),
        answer(body={"fields": fields}),
    )
    called = run("result = dict(actor.state)", turn())
    assert called.json == [{name: json.loads(text) for name, text in fields.items()}]
    assert (len(requests), changes_of(called)) == (10, None)


@pytest.mark.parametrize(
    ("script", "kind", "message"),
    [
        ("actor.state['when'] = {1}", "TypeError", "the field 'when' has no JSON form"),
        ("actor.state['n'] = float('nan')", "ValueError", "the field 'n' has no JSON form"),
        ("actor.state['big'] = 'é' * 2**19", "ValueError", "the field 'big' is 1048578 bytes"),
        ("actor.state['by'] = [{'id': {7: 1}}]", "TypeError", "'by' has a dict with the key 7"),
        ("actor.state[7] = 1", "TypeError", "a field's name must be text"),
        ("actor.state[''] = 1", "ValueError", "must be 1 to 1024 bytes"),
        ("actor.state['a\\tb'] = 1", "ValueError", "without control characters"),
        ("actor.set_alarm('367d')", "ValueError", "at most 366 days"),
        ("actor.set_alarm('soon')", "ValueError", "text such as '90s', not 'soon'"),
        ("troupe.send('f', key='a\\n')", "ValueError", "without control characters"),
        ("troupe.call('f', key='')", "ValueError", "key must be 1 to 512 bytes"),
        ("[troupe.send('f') for _ in range(1001)]", "ValueError", "at most 1000 sends"),
        ("troupe.workflow.sleep(1)", "TroupeError", "Create the function with --workflow"),
    ],
)
def test_a_mistake_is_raised_where_it_is_made(run, script, kind, message):
    error = run(script, turn({})).json
    assert error["kind"] == kind
    assert message in error["message"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("actor.state['list'].append({1})", "the field 'list' has no JSON form"),
        ("actor.state['list'].append({None: 1})", "'list' has a dict with the key None"),
        ("actor.state.update({f'f{n}': 'x' * (10**6 + n) for n in range(5)})", "field is 'f4'"),
    ],
)
def test_a_mistake_that_shows_only_at_the_end_fails_the_turn(run, scripted, script, cause):
    failed = run(script, turn({"list": []}))
    assert (failed.status, changes_of(failed)) == (500, None)
    assert cause in unquote(failed.headers["X-Troupe-Cause"])
    wait_until(lambda: cause in scripted.log)


def test_actor_works_only_during_a_turn(run):
    run(
        "import contextvars; kept.update(state=actor.state, context=contextvars.copy_context())",
        turn({}),
    )
    late = ["kept['state']['n'] = 1", "kept['context'].run(troupe.send, 'f')"]
    assert [run(script, turn({})).json["code"] for script in late] == ["turn_ended"] * 2

    outside = run("actor.key").json
    assert outside["code"] == "not_configured"
    assert "--key-from" in outside["message"]
