"""A real Apache Kafka: one process that is both broker and controller."""

import json
import logging
import os
import time
from collections.abc import Iterable
from contextlib import closing
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    NewTopic,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from harness.broker import TOOLS, Broker, Headers, Record
from harness.certificates import Authority, Identity
from harness.waiting import PATIENCE, eventually

JARS = TOOLS / "kafka"
USER = "billing"
PASSWORD = "correct-horse-7351"
# A JVM is slow to start, so one has a listener for each way of connecting.
LISTENERS = {
    "open": "PLAINTEXT",
    "controller": "PLAINTEXT",
    "tls": "SSL",
    "misnamed": "SSL",  # Its certificate is for another host.
    "mutual": "SSL",  # It wants a client's certificate.
    "sasl": "SASL_PLAINTEXT",
    "sasltls": "SASL_SSL",
}
# These favour a short life over a fast one.
JVM_FLAGS = [
    "-Xms256m",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "OPEN",
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "group.initial.rebalance.delay.ms": 0,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "log.cleaner.dedupe.buffer.size": 2**21,
    # A start and a stop each take a few heartbeats.
    "broker.heartbeat.interval.ms": 250,
    "ssl.keystore.type": "PEM",
    "ssl.truststore.type": "PEM",
    "listener.name.mutual.ssl.client.auth": "required",
    "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
}

COORDINATOR_STARTING = (
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
)


class KafkaServer(Broker):
    """Like any Kafka by default, it creates a topic for a client that lets it.

    Given the folder of one that runs, it is another handle on that one, and is not started.
    """

    type = "kafka"
    servers_key = "bootstrapServers"
    consumer_key = "consumerGroup"

    def __init__(self, folder: Path, host: str = "127.0.0.1") -> None:
        super().__init__(folder, host)
        self.authority = Authority(folder / "authority")
        addresses = folder / "listeners.json"
        if not addresses.exists():
            self.listeners = {name: f"{host}:{self._reserve_port()}" for name in LISTENERS}
            self._configure(self.authority)
            addresses.write_text(json.dumps(self.listeners))
        self.listeners = json.loads(addresses.read_text())
        self.address = self.listeners["open"]
        self._partitions: dict[str, int] = {}

    def stop(self) -> None:
        # A client that saw the broker go can take a minute to find the coordinator again.
        vars(self).pop("_admin", None)
        super().stop()

    def add_scram_user(self) -> None:
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            user = UserScramCredentialUpsertion(
                USER, ScramCredentialInfo(mechanism, 4096), PASSWORD.encode(), os.urandom(16)
            )
            self._admin.alter_user_scram_credentials([user])[USER].result(PATIENCE)

    def has_topic(self, topic: str) -> bool:
        # Asking for it by name could create it.
        return topic in self._admin.list_topics(timeout=PATIENCE).topics

    def groups(self) -> set[str]:
        listing = self._admin.list_consumer_groups().result(PATIENCE)
        return {group.group_id for group in listing.valid}

    def count_members(self, group: str) -> int:
        """Including those that wait for a rebalance to admit them."""
        return len(self._admin.describe_consumer_groups([group])[group].result(PATIENCE).members)

    def create_topic(self, topic: str, partitions: int = 1, max_bytes: int | None = None) -> None:
        config = {"max.message.bytes": str(max_bytes)} if max_bytes else {}
        wanted = NewTopic(topic, partitions, config=config)
        self._admin.create_topics([wanted])[topic].result(PATIENCE)
        self._partitions[topic] = partitions
        eventually(lambda: self.has_topic(topic), "the topic to be listed")

    def publish(
        self,
        topic: str,
        bodies: Iterable[bytes | None],
        headers: Headers = (),
        age: timedelta = timedelta(),
        key: bytes | None = None,
        **settings: object,
    ) -> None:
        """`settings` are librdkafka's, with `_` for `.`."""
        stamp = int((time.time() - age.total_seconds()) * 1000)
        failures: list[object] = []
        producer = Producer(
            self._client_settings(
                # Otherwise a retry could repeat a message, or change the order.
                max_in_flight=1,
                delivery_report_only_error=True,
                on_delivery=lambda error, _: failures.append(error),
                **settings,
            )
        )
        for number, body in enumerate(bodies):
            partition = number % self._partitions[topic]
            producer.produce(
                topic, body, key, partition=partition, headers=list(headers), timestamp=stamp
            )
        assert producer.flush(PATIENCE) == 0, "the broker did not take every message"
        assert not failures, failures[0]

    def records(self, topic: str) -> list[Record]:
        found: list[Record] = []
        with self._reader() as reader:
            count = self._count(reader, topic)
            reader.assign([TopicPartition(topic, p.partition, 0) for p in self._parts(topic)])
            while len(found) < count:
                message = reader.poll(PATIENCE)
                assert message is not None, "the broker did not send every message"
                assert not message.error(), message.error()
                headers: Any = message.headers() or []
                found.append(Record(message.value() or b"", headers))
        return found

    def unacknowledged(self, topic: str, consumer: str) -> int:
        offsets = eventually(lambda: self._offsets(topic, consumer), "the group's coordinator")
        committed = sum(max(each.offset, 0) for each in offsets)
        with self._reader() as reader:
            return self._count(reader, topic) - committed

    @cached_property
    def _admin(self) -> AdminClient:
        return AdminClient(self._client_settings())

    def _offsets(self, topic: str, group: str) -> list[TopicPartition] | None:
        request = ConsumerGroupTopicPartitions(group, self._parts(topic))
        try:
            answer = self._admin.list_consumer_group_offsets([request])[group].result(PATIENCE)
        except KafkaException as failure:
            if failure.args[0].code() in COORDINATOR_STARTING:
                return None
            raise
        return list(answer.topic_partitions)

    def _reader(self) -> closing[Consumer]:
        settings = self._client_settings(
            group_id="reader", enable_auto_commit=False, fetch_wait_max_ms=10
        )
        return closing(Consumer(settings))

    def _parts(self, topic: str) -> list[TopicPartition]:
        return [TopicPartition(topic, number) for number in range(self._partitions[topic])]

    def _count(self, reader: Consumer, topic: str) -> int:
        return sum(reader.get_watermark_offsets(p, PATIENCE)[1] for p in self._parts(topic))

    def _client_settings(self, **more: object) -> dict[str, Any]:
        settings = {
            "bootstrap_servers": self.address,
            "logger": logging.getLogger("kafka"),
            "retry_backoff_ms": 10,
            "reconnect_backoff_max_ms": 100,
            **more,
        }
        return {k if k == "on_delivery" else k.replace("_", "."): v for k, v in settings.items()}

    def _configure(self, authority: Authority) -> None:
        data = self.folder / "data"
        data.mkdir()
        # Kafka's own tool for this would take another JVM.
        identity = {"version": 1, "node.id": 1, "cluster.id": "dHJvdXBlLXRlc3QtYnJva2"}
        _write_properties(data / "meta.properties", identity)
        settings = {
            **SETTINGS,
            "log.dirs": data,
            "controller.quorum.voters": f"1@{self.listeners['controller']}",
            "listeners": ",".join(f"{k.upper()}://{v}" for k, v in self.listeners.items()),
            "listener.security.protocol.map": ",".join(
                f"{name.upper()}:{protocol}" for name, protocol in LISTENERS.items()
            ),
            "ssl.truststore.location": authority.certificate,
            "ssl.keystore.location": self._keystore(authority.issue("kafka", self.host)),
            "listener.name.misnamed.ssl.keystore.location": self._keystore(
                authority.issue("misnamed-kafka", "elsewhere.test")
            ),
        }
        modules = "org.apache.kafka.common.security"
        for prefix in ("listener.name.sasl", "listener.name.sasltls"):
            plain = f'{modules}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
            settings[f"{prefix}.plain.sasl.jaas.config"] = plain
            for bits in (256, 512):
                scram = f"{modules}.scram.ScramLoginModule required;"
                settings[f"{prefix}.scram-sha-{bits}.sasl.jaas.config"] = scram
        _write_properties(self.folder / "server.properties", settings)

    def _keystore(self, identity: Identity) -> Path:
        path = self.folder / f"{identity.key.stem}.pem"
        path.write_text(identity.key.read_text() + identity.certificate.read_text())
        return path

    def _command(self) -> list[str]:
        assert JARS.exists(), "there is no Kafka: run scripts/setup --dev"
        properties = str(self.folder / "server.properties")
        return ["java", *JVM_FLAGS, "-cp", f"{JARS}/*", "kafka.Kafka", properties]

    def _ready(self) -> bool:
        return "Kafka Server started" in self.log()


def _write_properties(path: Path, properties: dict[str, object]) -> None:
    path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
