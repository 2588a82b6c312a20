"""No acknowledged turn is lost or doubled, whatever fails, and even if a key has two owners.

TROUPE_TEST_SEED chooses other calls, and another order of the faults.
"""

import random
from dataclasses import replace

import pytest

from harness.bank import ACCOUNTS, COUNTERS, SEED, Clients, deploy_bank
from harness.host import worker_processes
from harness.ledger import POSTGRESQL, SQLITE
from harness.linearizability import Account, Operation, violation
from harness.servers import reserved_port
from harness.space import Space
from harness.waiting import PATIENCE, eventually

pytest_plugins = ["harness.keyed_fixtures"]
pytestmark = pytest.mark.local

# A commit compares the key's version with the one that its turn has read. This makes them equal.
FREEZE_VERSIONS = """
CREATE FUNCTION freeze_version() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN NEW.version = 1; RETURN NEW; END';
CREATE TRIGGER frozen BEFORE INSERT OR UPDATE ON troupe_actors
  FOR EACH ROW EXECUTE FUNCTION freeze_version()
"""


def kill_workers(ledger, bank):
    names = set(bank.workers())
    for worker in worker_processes(bank):
        worker.kill()
    eventually(lambda: names.isdisjoint(bank.workers()), "the node to miss its workers")


def kill_node(ledger, bank):
    ledger.node.kill()
    ledger.node.start()


def crash_postgresql(ledger, bank):
    ledger.server.kill()
    ledger.server.start()


@pytest.fixture
def address():
    """It stays the node's while that is down, so clients can go on trying it."""
    with reserved_port() as port:
        yield f"127.0.0.1:{port}"


def runs(backend, faults, rounds, *marks):
    return pytest.param(backend, faults * rounds, marks=marks, id=f"{backend}-{rounds}")


@pytest.mark.timeout(20 * PATIENCE)
@pytest.mark.parametrize(
    ("backend", "faults"),
    [
        runs(SQLITE, [kill_workers, kill_node], 1, pytest.mark.sanitize),
        runs(POSTGRESQL, [kill_workers, kill_node], 1),
        runs(SQLITE, [kill_workers, kill_node], 15, pytest.mark.extended),
        runs(POSTGRESQL, [kill_workers, kill_node, crash_postgresql], 10, pytest.mark.extended),
    ],
    indirect=["backend"],
)
def test_no_acknowledged_turn_is_lost_or_doubled(address, own_ledger, new_node, witness, faults):
    ledger = own_ledger("--listen", address, own_server=crash_postgresql in faults)
    bank, chance = deploy_bank(ledger.space), random.Random(SEED)

    with Clients(bank, [ledger.node.url]) as clients:
        for fault in chance.sample(faults, len(faults)):
            clients.await_progress()
            # The other keys' turns are at any stage, but this one is surely under way.
            with clients.held_turns(witness.gate(), chance.choice(COUNTERS)):
                fault(ledger, bank)
        clients.await_progress()

        assert clients.audit() == []
    assert clients.failures


@pytest.fixture
def race(shared_postgres, new_node, witness):
    """Audits two nodes that share a database and nothing else, so that each owns every key."""

    def run(*statements):
        url = shared_postgres.new_database()
        first = Space(new_node(env={"TROUPE_LEDGER": url}).start())
        second = Space(new_node(env={"TROUPE_LEDGER": url}).start(), first.namespace)
        bank, _ = deploy_bank(first), deploy_bank(second)
        for space in (first, second):
            space.get(f"/fn/bank?key={ACCOUNTS[0]}&amount=0").ok()
        for statement in statements:
            shared_postgres.psql(statement, url)

        with Clients(bank, [first.installation.url, second.installation.url]) as clients:
            # Two turns that have read the same version, however the others happen to interleave.
            with clients.held_turns(witness.gate(), "hits", routers=(0, 1)):
                pass
            clients.await_progress(15)
            return clients.audit(), clients.failures

    return run


def test_two_owners_of_a_key_never_both_commit(race):
    findings, failures = race()

    assert findings == []
    assert failures["turn_conflict"] > 0


def test_the_audit_fails_without_the_version_test_at_commit(race):
    findings, failures = race(FREEZE_VERSIONS)

    assert any(finding.startswith("hits is not linearizable") for finding in findings), findings
    assert any(finding.startswith("hits is at") for finding in findings), findings
    assert failures["turn_conflict"] == 0


def test_the_audit_tells_overlapping_calls_from_stale_lost_and_doubled_ones():
    none, one, two, three = (Account(count, count) for count in range(4))
    first, second = Operation(1, 0, 1, none, one), Operation(1, 2, 5, one, two)
    early_read = Operation(0, 3, 4, one, one)

    assert violation([first, second, early_read, Operation(-9, 6, 7, two, two)]) is None
    assert violation([replace(first, began=3, ended=9), second]) is None
    for history in (
        [first, second, replace(early_read, began=6, ended=7)],
        [replace(first, began=6, ended=7), second],
        [first, replace(second, found=none, left=one)],
        [first, replace(second, found=two, left=three)],
        [first, replace(second, amount=-1, left=one)],
    ):
        assert violation(history), history
