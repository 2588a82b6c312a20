"""A message queue trigger, with topics and a function of its own."""

import json
from collections.abc import Mapping

from harness import resources
from harness.api import Collection, Object
from harness.broker import Broker, Headers, Record
from harness.callee import Callee
from harness.waiting import eventually, settles

SUBSCRIBED = ("True", "Subscribed")
UNAVAILABLE = ("False", "BrokerUnavailable")


def queue_trigger(name: str, function: str, **spec: object) -> Object:
    return {
        "apiVersion": "fission.io/v1",
        "kind": "MessageQueueTrigger",
        "metadata": {"name": name},
        "spec": {**resources.calling(function), **spec},
    }


def numbered(count: int, first: int = 0) -> list[bytes]:
    return [b"%d" % number for number in range(first, first + count)]


class Queue:
    """Nothing exists until it is asked for. `settings` become the trigger's `metadata`."""

    def __init__(self, broker: Broker, callee: Callee) -> None:
        self.broker = broker
        self.callee = callee
        self.space = callee.space
        self.name = callee.name
        self.consumer = f"{self.space.namespace}-{self.name}"
        self.topic = f"{self.consumer}.in"
        self.response_topic = f"{self.consumer}.out"
        self.error_topic = f"{self.consumer}.failed"
        self.settings = {broker.servers_key: broker.address, broker.consumer_key: self.consumer}
        self._spec: Object = {"messageQueueType": broker.type, "topic": self.topic}

    @property
    def triggers(self) -> Collection:
        return self.space.api.collection("messagequeuetriggers", self.space.namespace)

    def prepare(self, partitions: int = 1, **function: object) -> "Queue":
        """Creates the topic and the function. The trigger will start at the first message."""
        self.broker.create_topic(self.topic, partitions)
        self.callee.deploy(**function)
        if self.broker.type == "kafka":
            self.settings["offsetResetPolicy"] = "earliest"
        return self

    def keep_responses(self, max_bytes: int | None = None) -> None:
        self.broker.create_topic(self.response_topic, max_bytes=max_bytes)
        self._spec["respTopic"] = self.response_topic

    def keep_errors(self, max_bytes: int | None = None) -> None:
        self.broker.create_topic(self.error_topic, max_bytes=max_bytes)
        self._spec["errorTopic"] = self.error_topic

    def keep_secret(self, values: Mapping[str, str]) -> None:
        """Creates or replaces the trigger's Secret."""
        secrets = self.space.secrets
        write = secrets.replace if self.name in secrets.names() else secrets.create
        write(resources.secret(self.name, **values))
        self._spec["secret"] = self.name

    def subscribe(self, **spec: object) -> Object:
        spec = {"metadata": self.settings, **self._spec, **spec}
        return self.triggers.create(queue_trigger(self.name, self.callee.name, **spec))

    def publish(self, *bodies: bytes, headers: Headers = ()) -> None:
        self.broker.publish(self.topic, bodies, headers)

    def unacknowledged(self) -> int:
        return self.broker.unacknowledged(self.topic, self.consumer)

    def drain(self) -> None:
        settles(self.unacknowledged, 0)

    def deliver(self, *bodies: bytes, headers: Headers = ()) -> None:
        """Returns once they are acknowledged."""
        expected = len(self.callee.calls) + len(bodies)
        self.publish(*bodies, headers=headers)
        self.callee.call(expected)
        self.drain()

    def responses(self) -> list[Record]:
        return self.broker.records(self.response_topic)

    def errors(self) -> list[Object]:
        return [json.loads(record.body) for record in self.broker.records(self.error_topic)]

    def state(self) -> Object:
        return self.space.state("queue", self.name)

    def await_verdict(self, verdict: tuple[str, str] = SUBSCRIBED) -> None:
        settles(lambda: self.triggers.verdict(self.name, "Ready"), verdict)

    def await_trouble(self, *causes: str) -> str:
        """Waits until the broker is reported unavailable with one of these, in any case."""

        def report() -> str | None:
            seen.update(self.triggers.condition(self.name, "Ready"))
            message = str(seen.get("message", ""))
            named = any(cause.lower() in message.lower() for cause in causes)
            return message if named and (seen["status"], seen["reason"]) == UNAVAILABLE else None

        seen: Object = {}
        try:
            return eventually(report, f"a condition that names one of {causes}")
        except AssertionError as failure:
            raise AssertionError(f"{failure}; last saw {seen}") from None
