"""The metrics and the view of backlogs."""

import pytest

from harness.callee import hold
from harness.ledger import LATER, look, publish, retries
from harness.metrics import metrics, of
from harness.waiting import eventually, settles

pytest_plugins = ["harness.ledger_fixtures"]
pytestmark = [
    pytest.mark.local("the shared cluster has no ledger"),
    pytest.mark.usefixtures("backend"),
]

TOTALS = ("stored_calls_accepted", "stored_call_attempts", "stored_calls_succeeded", "dead_letters")


def test_backlog_attempts_and_dead_letters_are_counted(space, backend, new_receiver):
    orders = new_receiver(invocation=retries(3))
    labels = of(orders.function)
    orders.react = lambda call: call.answer(int(call.body))
    for status in (b"200", b"200", b"500"):
        orders.send(status).result()
    for _ in range(3):
        orders.send(b"x" * 1000, LATER)

    def scraped():
        now = metrics(space)
        totals = [now.total(f"troupe_{name}_total", **labels) for name in TOTALS]
        return now.by("troupe_stored_calls", "state", **labels), totals

    settles(scraped, ({"waiting": 3, "running": 0, "dead": 1}, [6, 5, 2, 1]))
    view = look(space, "/admin/backlogs")
    [backlog] = view["backlogs"]
    assert (view["ledger"], view["trouble"]) == (backend, "")
    assert [backlog[name] for name in ("accepted", "attempts", "succeeded", "died")] == [6, 5, 2, 1]
    assert metrics(space).total("troupe_stored_call_bytes", **labels) == backlog["bytes"] > 3000
    assert metrics(space).total("troupe_ledger_up") == 1


def test_the_age_of_the_oldest_call_grows_until_it_has_run(space, orders):
    orders.react = hold
    orders.subscribe("news")
    labels = {**of(orders.function), "trigger": "orders"}

    def age():
        return metrics(space).total("troupe_stored_call_oldest_seconds", **labels)

    for body in (b"running", b"waiting"):
        publish(space, "news", body).ok()

    eventually(age, "the oldest call to have an age")
    states = {"waiting": 1, "running": 1, "dead": 0}
    settles(lambda: metrics(space).by("troupe_stored_calls", "state", **labels), states)
    orders.open()
    settles(age, 0)
