"""Which outcomes of a stored call are tried again, how often, and when."""

from datetime import UTC, datetime, timedelta

import pytest

from harness import resources
from harness.api import refusal
from harness.callee import Call, hold
from harness.ledger import ASYNC, Ticket, answering, refused, retries
from harness.releases import Released
from harness.waiting import Stopwatch, eventually

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

EXCUSED_DEATHS = 3
DEFAULT_ATTEMPTS = 15


def attempts_seen(receiver):
    return [int(call.headers["X-Fission-Invocation-Attempt"]) for call in receiver.calls]


def test_the_status_decides_between_success_retry_and_dead_letter(new_receiver):
    orders = new_receiver(invocation=retries(2))
    orders.react = lambda call: call.answer(int(call.body), b"")
    expected = {
        **dict.fromkeys((200, 204, 299), ("succeeded", "", 1)),
        302: ("dead", "http_3xx", 1),
        **dict.fromkeys((400, 404), ("dead", "http_4xx", 1)),
        **dict.fromkeys((408, 429, 500, 503), ("dead", "retries exhausted", 2)),
    }

    tickets = {status: orders.send(b"%d" % status) for status in expected}

    for status, (state, reason, attempts) in expected.items():
        tickets[status].reach(state, reason=reason, attempts=attempts, statusCode=status)
        assert orders.bodies.count(b"%d" % status) == attempts


def test_a_call_may_have_any_number_of_attempts_which_share_its_id(new_receiver):
    orders = new_receiver(invocation=retries(1000))
    orders.react = lambda call: call.answer(200 if len(orders.calls) == 39 else 500)

    ticket = orders.send()

    ticket.reach("succeeded", attempts=40)
    assert attempts_seen(orders) == list(range(1, 41))
    assert {(c.headers["X-Fission-Invocation-Id"], c.body) for c in orders.calls} == {
        (ticket.id, b"order")
    }


def test_waits_double(new_receiver):
    orders = new_receiver(invocation={"retry": {"backoffBase": "50ms", "jitter": False}})
    orders.react = answering(500)
    clock = Stopwatch()

    orders.send()

    orders.call(4)
    assert clock.seconds >= 0.345


def test_jitter_spreads_waits_and_cuts_them_by_half_at_most(new_receiver):
    orders = new_receiver(invocation=retries(2, "2h")).reacting(answering(500))
    start = datetime.now(UTC) - timedelta(seconds=1)

    tickets = [orders.send() for _ in range(20)]

    dues = [datetime.fromisoformat(t.reach("waiting", attempts=1)["dueAt"]) for t in tickets]
    assert start + timedelta(hours=1) <= min(dues)
    assert max(dues) <= datetime.now(UTC) + timedelta(hours=2)
    assert max(dues) - min(dues) > timedelta(minutes=10)


def test_the_defaults_outlast_an_outage_of_ten_minutes(new_receiver):
    """Ten waits that double from half a second make 511 s, and four more follow."""
    patient = new_receiver().reacting(answering(503))
    hasty = new_receiver("hasty", invocation={"retry": {"backoffBase": "1ms", "backoffCap": "1ms"}})
    slowest = new_receiver("slowest", invocation={"retry": {"backoffBase": "5m", "jitter": False}})
    hasty.react = slowest.react = answering(503)
    clock, start = Stopwatch(), datetime.now(UTC)

    patient.send()
    patient.call(2)

    assert clock.seconds >= 0.499
    hasty.send().reach("dead", attempts=DEFAULT_ATTEMPTS)
    due = datetime.fromisoformat(slowest.send().reach("waiting", attempts=1)["dueAt"])
    assert due - start >= timedelta(minutes=4, seconds=59)


def test_a_call_that_would_be_too_old_for_its_next_attempt_expires(new_receiver):
    orders = new_receiver(invocation={**retries(5, "4h"), "maxAge": "1h"})
    orders.react = answering(500, b"not now")

    ticket = orders.send()

    ticket.reach("dead", reason="expired", attempts=1)
    assert ticket.read().body == b"not now"


def test_a_call_that_grows_too_old_while_it_waits_is_not_made(new_receiver):
    orders = new_receiver(invocation={"maxAge": "200ms"})
    orders.fails_to_load = True

    ticket = orders.send()

    ticket.reach("dead", reason="expired", attempts=0)
    assert refused(ticket.read()) == (502, "no_answer")


def test_a_call_that_did_not_arrive_uses_no_attempt(new_receiver):
    orders = new_receiver(invocation=retries(1))
    orders.fails_to_load = True
    ticket = orders.send()
    eventually(lambda: "specialization_failed" in ticket.record()["cause"], "a load to fail")

    orders.fails_to_load = False

    ticket.reach("succeeded", attempts=1)
    assert attempts_seen(orders) == [1]


def test_a_few_deaths_of_workers_use_no_attempt_but_a_poison_call_ends(new_receiver):
    orders = new_receiver(invocation=retries(1)).reacting(Call.die)

    ticket = orders.send()

    record = ticket.reach("dead", reason="retries exhausted")
    assert len(orders.calls) == EXCUSED_DEATHS + 1
    assert "function_error" in record["cause"]
    assert refused(ticket.read()) == (502, "no_answer")


def test_an_attempt_ends_at_the_functions_timeout(new_receiver):
    orders = new_receiver(functionTimeout=1, invocation=retries(1)).reacting(hold)

    record = orders.send().reach("dead", reason="retries exhausted")

    assert "function_timeout" in record["cause"]


@pytest.mark.extended
@pytest.mark.timeout(600)
def test_an_attempt_outlasts_fissions_five_minutes_and_runs_once(new_receiver):
    orders = new_receiver(functionTimeout=4 * 3600).reacting(hold)
    clock = new_receiver("clock")
    ticket = orders.send()
    call = orders.call()

    for _ in range(16):
        clock.send(headers={"X-Troupe-Delay": "20s"}).result().ok()
    call.answer()

    ticket.reach("succeeded", attempts=1)
    assert len(orders.calls) == 1


def test_each_attempt_has_the_functions_current_policy_and_code(space, witness):
    gate = witness.gate()
    hello = space.deploy(code=resources.puppet(call_gate=gate), invocation=retries(1))
    ticket = Ticket(space, space.installation.get(hello.path, ASYNC))
    first = gate.visit()

    hello.update(invocation=retries(2))
    hello.replace_code(resources.puppet("mended"))
    gate_free = {"do": "describe"}
    eventually(lambda: hello.describe(**gate_free)["version"] == "mended", "the new code")
    first.release("500")

    assert ticket.result().ok().json()["version"] == "mended"


@pytest.mark.extended
def test_a_call_keeps_its_alias_or_falls_back_to_the_live_version(space, tmp_path):
    orders = Released(space, tmp_path, "--async-rate", "1/h")
    orders.release("2")
    orders.alias("create", "--version", 1)
    target = f"/admin/call/{orders.qualified_name}:prod"

    def send():
        return Ticket(space, space.api.request("POST", target, b"", ASYNC))

    def answer(ticket):
        return ticket.reach("succeeded")["answer"]["body"]

    assert answer(send()) == resources.literal("1")["literal"]
    orphan = send()
    orders.alias("delete")
    orders.update(invocation={"rate": None})
    assert answer(orphan) == resources.literal("2")["literal"]


def test_a_policy_that_cannot_work_is_refused_by_its_field(space, orders):
    both = {"function": {"type": "name", "name": "a"}, "topic": {"topic": "a"}}

    for field, invocation in (
        ("maxAttempts", {"retry": {"maxAttempts": -1}}),
        ("backoffBase", {"retry": {"backoffBase": "soon"}}),
        ("backoffCap", {"retry": {"backoffBase": "2s", "backoffCap": "1s"}}),
        ("maxAge", {"maxAge": "8785h"}),
        ("concurrency", {"concurrency": -1}),
        ("rate", {"rate": "fast"}),
        ("rate", {"rate": "0/s"}),
        ("maxBacklogCalls", {"maxBacklogCalls": -1}),
        ("onSuccess", {"onSuccess": both}),
        ("onFailure", {"onFailure": {}}),
    ):
        status = refusal(orders.configure, **invocation)
        assert (status["code"], field in status["message"]) == (422, True), status
