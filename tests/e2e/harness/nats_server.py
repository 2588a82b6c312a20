"""A real `nats-server` with JetStream."""

import base64
import json
import ssl
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import islice
from operator import itemgetter
from pathlib import Path

from harness.api import Object
from harness.broker import TOOLS, Broker, Headers, Record
from harness.certificates import Authority, Identity
from harness.nats_client import NatsClient, frame, record
from harness.nats_operator import Operator

EXECUTABLE = TOOLS / "nats" / "usr" / "sbin" / "nats-server"
# The server drops messages if a publisher gets far ahead of its stream.
BATCH = 5000


class NatsServer(Broker):
    """A topic is a subject with a stream of its own, named by `stream_of`."""

    type = "nats-jetstream"
    servers_key = "natsServer"
    consumer_key = "consumer"

    def __init__(self, folder: Path, host: str = "127.0.0.1") -> None:
        super().__init__(folder, host)
        self.port = self._reserve_port()
        self.address = f"nats://{host}:{self.port}"
        self._settings: Object = {
            "listen": f"{host}:{self.port}",
            "jetstream": {"store_dir": str(folder)},
        }
        self._login: Mapping[str, str] = {}
        self._tls: ssl.SSLContext | None = None

    def require(self, login: Mapping[str, str], **settings: object) -> None:
        """Adds to the next start's configuration. `login` is what our own client then sends."""
        self._login = login
        self._settings |= settings

    def require_password(self, user: str, password: str) -> None:
        self.require(
            {"user": user, "pass": password}, authorization={"user": user, "password": password}
        )

    def require_token(self, token: str) -> None:
        self.require({"auth_token": token}, authorization={"token": token})

    def require_creds(self) -> str:
        """Returns the content of a user's `.creds` file."""
        operator = Operator(self.folder)
        self.require({"jwt": operator.bearer_token()}, **operator.server_settings())
        return operator.creds()

    def require_tls(self, identity: Identity, clients_of: Authority | None = None) -> None:
        files = {"cert_file": str(identity.certificate), "key_file": str(identity.key)}
        # The default of two seconds is too few on a busy machine.
        self._settings["tls"] = {**files, "timeout": 30}
        # Our own client also has to reach a server whose certificate is wrong on purpose.
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.check_hostname = False
        self._tls.verify_mode = ssl.CERT_NONE
        if clients_of:
            self._settings["tls"] |= {"ca_file": str(clients_of.certificate), "verify": True}
            self._tls.load_cert_chain(identity.certificate, identity.key)

    def connect(self) -> closing[NatsClient]:
        return closing(NatsClient(self.host, self.port, self._login, self._tls))

    def ask(self, operation: str, document: Object | None = None) -> Object:
        """Calls JetStream's API."""
        with self.connect() as client:
            return _accepted(client.request(f"$JS.API.{operation}", document))

    def create_stream(self, name: str, *subjects: str, **config: object) -> None:
        self.ask(f"STREAM.CREATE.{name}", {"name": name, "subjects": subjects, **config})

    def create_consumer(self, stream: str, name: str, **config: object) -> None:
        config = {"durable_name": name, "ack_policy": "explicit", **config}
        request = {"stream_name": stream, "config": config}
        self.ask(f"CONSUMER.DURABLE.CREATE.{stream}.{name}", request)

    def consumers(self, stream: str) -> dict[str, Object]:
        return {each["name"]: each for each in self.ask(f"CONSUMER.LIST.{stream}")["consumers"]}

    def count(self, stream: str) -> int:
        return int(self.ask(f"STREAM.INFO.{stream}")["state"]["messages"])

    def create_topic(self, topic: str, partitions: int = 1, max_bytes: int | None = None) -> None:
        self.create_stream(stream_of(topic), topic, max_msg_size=max_bytes or -1)

    def delete_topic(self, topic: str) -> None:
        self.ask(f"STREAM.DELETE.{stream_of(topic)}")

    def has_topic(self, topic: str) -> bool:
        return bool(self.ask("STREAM.NAMES", {"subject": topic})["streams"])

    def publish(self, topic: str, bodies: Iterable[bytes], headers: Headers = ()) -> None:
        remaining = iter(bodies)
        with self.connect() as client:
            while batch := list(islice(remaining, BATCH)):
                # A stream stores in order, so the last one's receipt stands for all.
                frames = [frame(topic, body, headers) for body in batch[:-1]]
                client.send(b"".join([*frames, frame(topic, batch[-1], headers, client.inbox)]))
                _accepted(client.answer())

    def records(self, topic: str) -> list[Record]:
        stream = stream_of(topic)
        numbers = iter(range(1, self.count(stream) + 1))
        stored: list[Object] = []
        with self.connect() as client:
            while batch := [b'{"seq": %d}' % number for number in islice(numbers, BATCH)]:
                subject = f"$JS.API.STREAM.MSG.GET.{stream}"
                client.send(b"".join(frame(subject, each, reply=client.inbox) for each in batch))
                stored += [_accepted(client.answer())["message"] for _ in batch]
        return [
            record(*(base64.b64decode(each.get(part, "")) for part in ("hdrs", "data")))
            for each in sorted(stored, key=itemgetter("seq"))
        ]

    def unacknowledged(self, topic: str, consumer: str) -> int:
        stream = stream_of(topic)
        if state := self.consumers(stream).get(consumer):
            return int(state["num_pending"] + state["num_ack_pending"])
        return self.count(stream)

    def _command(self) -> list[str]:
        assert EXECUTABLE.exists(), "there is no nats-server: run scripts/setup --dev"
        configuration = self.folder / "server.conf"
        configuration.write_text(json.dumps(self._settings, indent=2))
        return [str(EXECUTABLE), "--config", str(configuration)]

    def _ready(self) -> bool:
        return "Server is ready" in self.log()


def stream_of(topic: str) -> str:
    return topic.replace(".", "_")


def _accepted(answer: Object) -> Object:
    assert "error" not in answer, answer
    return answer
