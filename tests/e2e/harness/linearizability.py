"""Whether what the clients of one account saw fits some order of one operation at a time.

That order must also keep to the clock: an operation that ended before another began comes first.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Account(NamedTuple):
    changes: int = 0
    balance: int = 0

    def after(self, amount: int) -> "Account":
        """An amount of 0 only reads, and one that would overdraw the account is refused."""
        if amount == 0 or self.balance + amount < 0:
            return self
        return Account(self.changes + 1, self.balance + amount)


@dataclass(frozen=True)
class Operation:
    """It lasts from its first attempt to the answer of its last, which is what it left behind."""

    amount: int
    began: float
    ended: float
    found: Account
    left: Account


def violation(history: Iterable[Operation]) -> str | None:
    """Says where no order can go on, or returns None if the history is linearizable.

    An account counts its changes, so it never returns to a state. What found a state and left it
    alone must therefore come before the one change to it, and there is no choice to backtrack on.
    """
    later = deque(sorted(history, key=lambda operation: operation.began))
    possible: list[Operation] = []
    account = Account()
    while later or possible:
        while later and all(later[0].began <= operation.ended for operation in possible):
            possible.append(later.popleft())
        fitting = [o for o in possible if (o.found, o.left) == (account, account.after(o.amount))]
        if not fitting:
            overdue = min(possible, key=lambda operation: operation.ended)
            return f"nothing can follow {account}, but there is still {overdue}"
        chosen = min(fitting, key=lambda operation: operation.left.changes)
        possible.remove(chosen)
        account = chosen.left
    return None
