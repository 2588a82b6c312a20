"""A line has its call's request id, and a log can be searched by that and more."""

import json
from urllib.parse import urlencode

import pytest

from harness import openapi
from harness.cluster import Cluster
from harness.past import log, say, texts
from harness.waiting import settles
from harness.wire import head

HEADER = "X-Fission-Request-ID"
# Both calls have begun before either goes on.
MEETING = """
import json, threading, flask
both = threading.Barrier(2)
def main():
    who = flask.request.args["who"]
    print(who, "arrives")
    both.wait(60)
    print(json.dumps({"level": "warn", "who": who}))
    return who
"""
SLOW = '{"requestId": "b", "level": "warning", "msg": "slow", "ms": 900}'
REFUSED = '{"requestId": "b", "severity": "ERROR", "msg": "card refused"}'
PAID = '{"requestId": "a", "level": 30, "msg": "card charged"}'


def found(function, *flags):
    return function.space.cli("fn", "logs", "--name", function.name, *flags).stdout.splitlines()


@pytest.mark.cluster
def test_calls_that_overlap_in_one_worker_each_get_their_own_lines(installation, space):
    function = space.deploy(code=MEETING, env="python", requestsPerPod=2, concurrency=1)
    chosen = head("GET", function.target(who="ann"), {HEADER: "order-7"})
    first = space.connect().send(chosen)
    given = function.call(who="bob").ok().headers[HEADER]
    first.read_response().ok()

    settles(lambda: len(log(function, grep="ann|bob")), 4)
    for who, request_id in {"ann": "order-7", "bob": given}.items():
        plain, structured = found(function, "--request-id", request_id)
        assert plain == f"{who} arrives"
        assert json.loads(structured) == {"requestId": request_id, "level": "warn", "who": who}
    [worker] = {line["worker"] for line in log(function, grep="ann|bob")}
    if isinstance(installation, Cluster):
        own = installation.lab.kubectl("logs", "-n", space.namespace, worker, "--all-containers")
        assert f"requestId={given} bob arrives" in own
        assert '{"requestId":"order-7",' in own


@pytest.mark.local("the runtimes' own suite has these ids, and a second pod would add nothing")
def test_any_id_that_the_router_accepts_finds_its_lines(space):
    function = space.deploy(code="def main(): print('text\\n{}'); return ''", env="python")
    request_id = '"a\\b"&<%20>'.ljust(192, "~")

    space.installation.get(function.path, {HEADER: request_id}).ok()

    settles(lambda: len(log(function, requestId=request_id)), 2)
    assert json.loads(found(function, "--request-id", request_id)[1]) == {"requestId": request_id}


def test_the_cli_filters_by_pattern_call_level_and_time(hello):
    many = [f"tick {number}" for number in range(30)]
    say(hello, "requestId=a card read", SLOW, *many, REFUSED, PAID)
    [last] = log(hello, tail=1)

    assert found(hello, "--grep", r"^tick \d+$") == many
    assert found(hello, "--grep", "tick", "--recordcount", 2) == many[-2:]
    assert found(hello, "--grep", "CARD") == []
    assert found(hello, "--grep", "(?i)CARD") == ["card read", REFUSED, PAID]
    assert found(hello, "--request-id", "a") == ["card read", PAID]
    assert found(hello, "--level", "warn") == [SLOW, REFUSED]
    assert found(hello, "--request-id", "b", "--grep", "card", "--level", "info") == [REFUSED]
    assert found(hello, "--request-id", "a", "-d")[0].endswith(" requestId=a card read")
    assert len(found(hello, "--since", "7d")) == 34
    assert found(hello, "--since", last["time"])[-1] == PAID
    assert found(hello, "--since", "2999-01-01T00:00:00+02:00") == []


@pytest.mark.sanitize
def test_a_json_line_keeps_its_level_and_fields_and_a_broken_one_its_text(hello):
    broken = ['{"level": "error"', '{"level": "error", }', "requestId=", '{"level": ["error"]}']
    say(hello, SLOW, *broken)

    slow, *others = map(json.loads, found(hello, "-o", "json"))

    assert (slow["requestId"], slow["level"], slow["fields"]) == ("b", "warn", json.loads(SLOW))
    assert [line["text"] for line in others] == broken
    assert [line for line in others if line.keys() & {"level", "requestId"}] == []
    assert texts(hello, after=slow["sequence"]) == broken
    path = f"/admin/logs/{hello.qualified_name}"
    openapi.check("GET", path, hello.space.api.request("GET", path))


@pytest.mark.sanitize
@pytest.mark.local("Kubernetes splits a pod's lines in its own way")
def test_every_piece_of_a_long_line_has_the_request_id(hello):
    plain, structured = "x" * 20_000, '{"requestId":"b","payload":"%s"}' % ("y" * 20_000)
    say(hello, f"requestId=a {plain}", structured, "done")

    assert "".join(texts(hello, requestId="a")) == plain
    assert "".join(texts(hello, requestId="b")) == structured


def test_a_followed_search_shows_old_and_new_matches_only(hello):
    say(hello, "old match", "old noise")
    query = urlencode({"follow": "true", "tail": 10, "grep": "match"})

    with hello.space.api.stream(f"/admin/logs/{hello.qualified_name}?{query}") as lines:
        assert next(lines)["text"] == "old match"
        say(hello, "new noise", "new match")
        assert next(lines)["text"] == "new match"


def test_a_bad_filter_is_refused_with_what_would_do(space, hello):
    for flag, value, advice in [
        ("--grep", "(card", "regular expression: missing )"),
        ("--since", "yesterday", "an age such as"),
        ("--request-id", "", "is empty"),
        ("--level", "loud", "debug, info, warn, error"),
    ]:
        refused = space.cli("fn", "logs", "--name", "hello", flag, value, status=1)
        assert advice in refused.stderr
        assert refused.stdout == ""
