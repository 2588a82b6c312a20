"""A route that two functions share, and the canary that moves it."""

import re
import secrets
from typing import Self

from harness import resources
from harness.api import Object
from harness.client import Response, with_query
from harness.space import Space
from harness.waiting import eventually, settles


class Split:
    """A route between the functions `old` and `new`. Its canary has the same name."""

    def __init__(self, space: Space, name: str = "split") -> None:
        self.space = space
        self.name = name
        self.path = space.path(f"/{name}")

    def deploy(self, old: int = 100, new: int = 0, **code: bytes) -> Self:
        """Creates the route, and the functions if missing, from any `old_code` and `new_code`."""
        for function in {"old", "new"} - set(self.space.functions.names()):
            self.space.deploy(function, code.get(f"{function}_code"), requestsPerPod=30)
        reference = resources.weighted(old=old, new=new)
        self.space.route(self.name, relativeurl=self.path, functionref=reference)
        return self

    def call(self, **orders: object) -> Response:
        return self.space.installation.get(with_query(self.path, orders))

    def weights(self) -> tuple[int, int]:
        return weights_of(self.space.triggers.get(self.name))

    def set_weights(self, old: int, new: int) -> None:
        reference = resources.weighted(old=old, new=new)
        self.space.triggers.patch(self.name, {"spec": {"functionref": reference}})

    def changes(self) -> int:
        """How often the route's spec has changed."""
        return int(self.space.triggers.get(self.name)["metadata"]["generation"]) - 1

    def start_canary(self, **spec: object) -> None:
        self.space.canaries.create(resources.canary(self.name, self.name, **spec))

    def status(self) -> tuple[str | None, ...]:
        """`status.status`, the reason, and the states of Progressing and Ready."""
        status = self.space.canaries.get(self.name).get("status", {})
        conditions = {each["type"]: each for each in status.get("conditions", [])}
        progressing, ready = (conditions.get(kind, {}) for kind in ("Progressing", "Ready"))
        states = progressing.get("status"), ready.get("status")
        return status.get("status"), ready.get("reason"), *states

    def ending(self) -> str | None:
        status = self.status()[0]
        return None if status == "pending" else status

    def message(self) -> str:
        return str(self.space.canaries.condition(self.name, "Ready").get("message", ""))

    def counts(self) -> tuple[int, int]:
        """The failures and the calls that the message gives."""
        message = self.message()
        found = re.search(r"(\d+) of (\d+)", message)
        assert found, message
        return int(found[1]), int(found[2])

    def call_until_ended(self, **orders: object) -> str:
        def call_and_look() -> str | None:
            for _ in range(5):
                self.call(**orders)
            return self.ending()

        return eventually(call_and_look, "the canary to end")


def weights_of(route: Object) -> tuple[int, int]:
    weights = route["spec"]["functionref"]["functionweights"]
    return weights["old"], weights["new"]


def outlast_interval(space: Space) -> None:
    """Returns once a canary that was created after this moment has taken a step."""
    sentinel = Split(space, f"sentinel-{secrets.token_hex(2)}").deploy()
    sentinel.start_canary()
    settles(sentinel.weights, (50, 50))
    space.canaries.delete(sentinel.name)
