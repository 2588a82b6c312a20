"""A million keys, as copies in SQL of one that a real turn has made. Turns would take minutes."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from harness.node import Node

KEY_FORMAT = "%07d"
FIRST_KEY = KEY_FORMAT % 0
HOUR_MS = 3_600_000

# These expressions give a copy's columns, by its number `n`.
_KEY = f"printf('{KEY_FORMAT}', n)"
_LAST_SERIAL = "(SELECT last_serial FROM troupe_ledger)"


def multiply_key(node: Node, count: int, overdue_hours: int = 0) -> None:
    """Restarts the node with `count` keys. Its ledger must have `FIRST_KEY` and nothing else.

    With `overdue_hours` the key has an alarm, which is moved that far back and copied too.
    """
    node.stop()
    with _ledger(node) as ledger:
        # Each copy has a serial number of its own for the key and for its alarm.
        actor, alarm = f"{_LAST_SERIAL} + 2 * n - 1", f"{_LAST_SERIAL} + 2 * n"
        if overdue_hours:
            shift = overdue_hours * HOUR_MS
            ledger.execute("UPDATE troupe_actors SET alarm = alarm - ?", [shift])
            ledger.execute("UPDATE troupe_calls SET due = due - ?1, starts = starts - ?1", [shift])
            _copy(ledger, "calls", count, serial=alarm, id="printf('%032x', n)", actor=_KEY)
            _copy(ledger, "requests", count, serial=alarm)
            ledger.execute(
                "UPDATE troupe_backlogs SET open_calls = ?1, accepted = ?1, "
                "open_bytes = open_bytes * ?1 WHERE open_calls = 1",
                [count],
            )
        _copy(ledger, "actors", count, serial=actor, version=actor, name=_KEY)
        _copy(ledger, "fields", count, actor=actor)
        ledger.execute("UPDATE troupe_ledger SET last_serial = last_serial + 2 * ?", [count])
    node.start()


def counts(node: Node) -> dict[int, int]:
    """How many keys have each value in their field `count`."""
    query = "SELECT value, count(*) FROM troupe_fields WHERE name = 'count' GROUP BY value"
    with _ledger(node) as ledger:
        return {int(value): keys for value, keys in ledger.execute(query)}


@contextmanager
def _ledger(node: Node) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(node.data_dir / "ledger.db")) as ledger, ledger:
        ledger.execute("PRAGMA cache_size = -200000")
        yield ledger


def _copy(ledger: sqlite3.Connection, name: str, count: int, /, **changed: str) -> None:
    table = f"troupe_{name}"
    found = ledger.execute(f"SELECT * FROM {table}")
    [row] = found.fetchall()
    original = dict(zip((column[0] for column in found.description), row, strict=True))
    values = ", ".join(changed.get(column, f":{column}") for column in original)
    numbers = f"SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count - 1}"
    copies = f"WITH RECURSIVE numbers (n) AS ({numbers}) SELECT {values} FROM numbers"
    ledger.execute(f"INSERT INTO {table} {copies}", original)
