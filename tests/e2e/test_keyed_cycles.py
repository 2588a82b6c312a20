"""Calls that would wait for each other's keys for ever are refused at once."""

import pytest

from harness.keyed import BY_QUERY, committed
from harness.keyed_hops import deploy_hop, walk

pytestmark = pytest.mark.local("the shared cluster has no ledger")


@pytest.fixture
def account(space):
    return deploy_hop(space, "account", keyed=BY_QUERY)


def test_a_cycle_fails_and_is_named_also_through_a_plain_function(space, account):
    deploy_hop(space, "plain")

    assert walk(account, "a", "account/b", "plain", "account/c") == {"status": 200}
    for hops, cycle in (
        (["account/a"], "account/a -> account/a"),
        (["account/b", "account/a"], "account/a -> account/b -> account/a"),
        (["account/b", "plain", "account/a"], "account/a -> account/b -> account/a"),
    ):
        end = walk(account, "a", *hops)
        assert (end["status"], end["code"], cycle in end["error"]) == (508, "call_cycle", True), end
    assert committed(account, "a") == {"turns": 4}


def test_two_turns_that_call_each_others_keys_do_not_both_wait(account, witness):
    gate = witness.gate()
    wires = [account.begin(key=own, hops=f"account/{to}", visit=gate) for own, to in ("ab", "ba")]
    gate.visit(2)

    gate.open()

    served, cut = sorted((w.read_response().ok().json() for w in wires), key=lambda e: e["status"])
    assert (served["status"], cut["code"]) == (200, "call_cycle")
    assert all(key in cut["error"] for key in ("account/a", "account/b"))
