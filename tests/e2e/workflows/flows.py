"""The workflows of the tests. flows.mjs has the same, and harness/workflows.py starts them."""

from functools import partial
from urllib.request import ProxyHandler, build_opener

from troupe import Cancelled, ChildError, PermanentError, StepError, send, signal, workflow

RELEASE = 1
HOUR = 3600


def fetch(url):
    with build_opener(ProxyHandler({})).open(url) as answer:
        return answer.read().decode()


class Flows:
    def __init__(self, order):
        self.order = order

    def ask(self, name):
        """The verdict of the test's gate of that name, or the name if there is no such gate."""
        gate = self.order["gates"].get(name)
        return fetch(f"{gate}?note={RELEASE}") if gate else name

    def act(self, name):
        fetch(f"{self.order['log']}?note={name}&worker={workflow.step_key}")
        verdict = self.ask(name)
        if verdict == "fail":
            raise ValueError("not now")
        if verdict == "refuse":
            raise PermanentError("never")
        return verdict

    def step(self, name, **options):
        return workflow.step(name, lambda: self.act(name), **options)

    def start_child(self, flow):
        return workflow.child(self.order["function"], self.order | {"flow": flow})

    def notify(self):
        send("mailer", {"run": workflow.id}, delay=HOUR)
        return self.act("notify")

    def charge(self):
        return self.step("charge", **self.order.get("options", {}))

    def purchase(self):
        return [self.step("reserve"), self.charge(), self.step("ship")]

    def approval(self):
        reserved = self.step("reserve")
        approved = workflow.wait_for("approved")
        return [reserved, approved, self.step("ship"), RELEASE]

    def nap(self):
        before = self.step("before")
        workflow.sleep(self.order["seconds"])
        return [before, self.step("after")]

    def deadline(self):
        answer = workflow.wait_for("approved", timeout=self.order["seconds"], default="late")
        return [answer, workflow.wait_for("go")]

    def votes(self):
        self.step("open")
        return [workflow.wait_for(name) for name in ("close", "vote", "vote", "vote")]

    def fork(self):
        both = workflow.parallel(partial(self.step, "left"), partial(self.step, "right"))
        return [*both, self.step("join")]

    def lanes(self):
        def lane(name):
            return [workflow.wait_for(name), self.step(name)]

        return workflow.parallel(partial(lane, "left"), partial(lane, "right"))

    def parent(self):
        return [self.step("first"), self.start_child(self.order["child"])]

    def forgiving(self):
        try:
            outcome = self.start_child("charge") if "child" in self.order else self.charge()
        except (StepError, ChildError) as error:
            outcome = error.code
        workflow.wait_for("go")
        return outcome

    def saga(self):
        self.step("reserve")
        try:
            workflow.sleep(self.order["seconds"])
            return self.charge()
        except (Cancelled, StepError):
            self.step("refund")
            workflow.wait_for("refunded")
            self.step("release")
            raise

    def guarded(self):
        try:
            return workflow.wait_for("go")
        except Exception:
            return self.step("caught")
        finally:
            self.step("finally")

    def fickle(self):
        self.step("reserve")
        path = self.ask("path")
        if path == "end":
            return "early"
        try:
            self.step(path)
        except Exception:
            return "swallowed"
        return workflow.wait_for("go")

    def mail(self):
        workflow.step("notify", self.notify, backoff=0.001)
        send("mailer", {"run": workflow.id}, delay=HOUR)
        return workflow.wait_for("go")

    def approver(self):
        signal(self.order["function"], self.order["other"], "approved", workflow.id)

    def oversized(self):
        return workflow.step("download", lambda: "x" * 2**20)

    def endless(self):
        while True:
            workflow.step("again", lambda: None)

    def eventful(self):
        operations = [
            partial(self.step, "reserve"),
            partial(workflow.sleep, 0.001),
            partial(workflow.wait_for, "approved"),
            partial(workflow.step, "notify", self.notify),
            partial(self.start_child, "charge"),
            partial(workflow.parallel, partial(self.step, "left"), partial(self.step, "right")),
        ]
        results = []
        for number, operation in enumerate(operations):
            self.ask(f"boundary-{number}")
            results.append(operation())
        self.ask(f"boundary-{len(operations)}")
        return results


def main(order):
    if isinstance(order, dict) and "flow" in order:
        return getattr(Flows(order), order["flow"])()
    return workflow.step("echo", lambda: {"id": workflow.id, "input": order})
