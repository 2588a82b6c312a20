"""Counters and accounts as keys of one function, their clients, and an audit of what they saw."""

import http.client
import itertools
import math
import os
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Self

from harness.client import Response, connection_to
from harness.keyed import BY_QUERY, committed
from harness.ledger import look, retries
from harness.linearizability import Account, Operation, violation
from harness.space import Function, Space
from harness.waiting import PATIENCE, eventually, settles
from harness.witness import Gate

SEED = int(os.environ.get("TROUPE_TEST_SEED", 1))
COUNTERS = ("hits", "misses")
ACCOUNTS = ("ada", "bob", "cy", "di")
OPENING_BALANCE = 100
# A transfer is a debit that sends its credit. Nobody waits for a credit, so it keeps its answer
# in a field, which also makes the accounts too large to travel with their turns.
CODE = """
const http = require("node:http");
const { actor, send } = require("troupe");

const visit = (url) => new Promise((resolve, reject) => {
  http.get(url, (answer) => answer.resume().on("end", resolve)).on("error", reject);
});

module.exports = async ({ request: { query } }) => {
  const amount = Number(query.amount);
  const found = await actor.state.get("account", [0, 0]);
  if (query.visit) await visit(query.visit);
  const isChange = amount !== 0 && found[1] + amount >= 0;
  const body = { found, left: isChange ? [found[0] + 1, found[1] + amount] : found };
  if (isChange) actor.state.set("account", body.left);
  if (isChange && query.to) {
    await send("bank", null, { key: query.to, query: { amount: -amount, credit: query.id } });
  }
  if (query.credit) actor.state.set(`credit/${query.credit}`, body);
  return { status: 200, body };
};
"""


def deploy_bank(space: Space) -> Function:
    limits = {"concurrency": 2, "requestsPerPod": 32, "invocation": retries(100_000, "20ms")}
    return space.deploy("bank", CODE, "nodejs", "", keyed=BY_QUERY, **limits)


class Clients:
    """A context in which they count, transfer and read, at the routers `urls`.

    Each repeats a call under its idempotency key, at the next router, until it has an answer.
    """

    def __init__(
        self, bank: Function, urls: Sequence[str], count: int = 8, timeout: float = PATIENCE
    ) -> None:
        self.failures: Counter[str] = Counter()
        self._bank, self._urls, self._count, self._timeout = bank, urls, count, timeout
        self._history: dict[str, list[Operation]] = {key: [] for key in (*COUNTERS, *ACCOUNTS)}
        # By id: the receiver, the amount, and when the debit began.
        self._transfers: dict[str, tuple[str, int, float]] = {}
        self._ids = itertools.count()
        self._closing, self._abandoned = threading.Event(), threading.Event()
        self._threads = ThreadPoolExecutor(count + len(urls))
        self._work: list[Future[None]] = []

    def __enter__(self) -> Self:
        for account in ACCOUNTS:
            self._operate(0, account, OPENING_BALANCE)
        for counter in COUNTERS:
            self._operate(0, counter, 1)
        self._work += [self._threads.submit(self._keep_calling, n) for n in range(self._count)]
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._abandoned.set()
        self._threads.shutdown()

    def await_progress(self, count: int = 5) -> None:
        """Waits until every key has answered so many more calls."""
        goals = {key: len(history) + count for key, history in self._history.items()}

        def reached() -> bool:
            self._check_threads()
            return all(len(self._history[key]) >= goal for key, goal in goals.items())

        eventually(reached, f"{count} more answers from every key")

    @contextmanager
    def held_turns(self, gate: Gate, key: str, routers: Sequence[int] = (0,)) -> Iterator[None]:
        """Meanwhile a turn from each of these routers has read the key, and is yet to add to it."""
        held = [self._threads.submit(self._operate, n, key, 1, visit=gate) for n in routers]
        self._work += held
        try:
            gate.visit(len(routers))
            yield
        finally:
            gate.open()

    def audit(self) -> list[str]:
        """Ends the calls, waits for the credits, and returns whatever is wrong."""
        self._closing.set()
        eventually(lambda: all(work.done() for work in self._work), "the last answers")
        self._check_threads()
        settles(self._open_credits, 0)
        for key in self._history:
            self._operate(0, key, 0)
        findings = list(self._check_totals())
        credits: defaultdict[str, list[Operation]] = defaultdict(list)
        for account in ACCOUNTS:
            findings += self._check_credits(account, credits[account])
        for key, history in self._history.items():
            if fault := violation(history + credits[key]):
                findings.append(f"{key} is not linearizable: {fault}")
        calls = sum(map(len, self._history.values()))
        print(f"seed {SEED}: {calls} calls, {len(self._transfers)} transfers, {self.failures}")
        return findings

    def _check_totals(self) -> Iterator[str]:
        balances = {key: history[-1].left.balance for key, history in self._history.items()}
        if sum(balances[account] for account in ACCOUNTS) != OPENING_BALANCE * len(ACCOUNTS):
            yield f"the sum does not hold: {balances}"
        for key in COUNTERS:
            acknowledged = sum(operation.amount for operation in self._history[key])
            if balances[key] != acknowledged:
                yield f"{key} is at {balances[key]} after {acknowledged} acknowledged turns"

    def _check_credits(self, account: str, credits: list[Operation]) -> Iterator[str]:
        kept = committed(self._bank, account)
        del kept["account"]
        for transfer, (receiver, amount, began) in self._transfers.items():
            if receiver != account:
                continue
            if answer := kept.pop(f"credit/{transfer}", None):
                found, left = Account(*answer["found"]), Account(*answer["left"])
                credits.append(Operation(amount, began, math.inf, found, left))
            else:
                yield f"{account} has not got the transfer {transfer}"
        yield from (f"{account} has a {credit} without a debit" for credit in kept)

    def _open_credits(self) -> int | None:
        view = look(self._bank.space, "/admin/backlogs", function=self._bank.name)
        counts = (each["waiting"] + each["running"] for each in view["backlogs"])
        return None if view["trouble"] else sum(counts)

    def _check_threads(self) -> None:
        for work in self._work:
            if work.done():
                work.result()

    def _keep_calling(self, number: int) -> None:
        chance = random.Random(f"{SEED}/{number}")
        while not self._closing.is_set():
            payer, receiver = chance.sample(ACCOUNTS, 2)
            match chance.choice(("count", "transfer", "read")):
                case "count":
                    self._operate(number, chance.choice(COUNTERS), 1)
                case "transfer":
                    self._operate(number, payer, -chance.randint(1, 60), to=receiver)
                case _:
                    self._operate(number, chance.choice(list(self._history)), 0)

    def _operate(self, router: int, key: str, amount: int, **orders: object) -> None:
        name, began = str(next(self._ids)), time.monotonic()
        target = self._bank.target(key=key, amount=amount, id=name, **orders)
        headers = {"Idempotency-Key": name} if amount else {}
        while not (answer := self._attempt(self._urls[router % len(self._urls)], target, headers)):
            router += 1
            assert not self._abandoned.wait(0.02), "the test has ended"
        found, left = (Account(*answer.json()[part]) for part in ("found", "left"))
        self._history[key].append(Operation(amount, began, time.monotonic(), found, left))
        if "to" in orders and left != found:
            self._transfers[name] = (str(orders["to"]), -amount, began)

    def _attempt(self, url: str, target: str, headers: dict[str, str]) -> Response | None:
        try:
            with closing(connection_to(url)) as connection:
                connection.timeout = self._timeout
                connection.request("POST", target, b"", headers)
                answer = connection.getresponse()
                response = Response(answer.status, answer.headers, answer.read())
        except (OSError, http.client.HTTPException):
            self.failures["cut"] += 1
            return None
        if response.status == 429 or response.status >= 500:
            self.failures[response.headers.get("X-Troupe-Error", str(response.status))] += 1
            return None
        return response.ok()
