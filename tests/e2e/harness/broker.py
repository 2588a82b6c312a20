"""What a test may know about a message broker without knowing which one it is."""

import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.binary import REPOSITORY
from harness.waiting import PATIENCE, eventually

TOOLS = REPOSITORY / "build" / "tools"
# Of a message's own. Values are bytes, since a broker takes more than HTTP does.
Headers = Sequence[tuple[str, bytes]]


@dataclass(frozen=True)
class Record:
    body: bytes
    headers: Headers

    def header(self, name: str) -> str | None:
        """Looks it up without regard to case."""
        return next((v.decode() for k, v in self.headers if k.lower() == name.lower()), None)


class Broker(ABC):
    """A server process. It keeps its data and its ports from one start to the next.

    As a context manager it starts, and then closes.
    """

    # A trigger's `messageQueueType`, and the keys of its `metadata`.
    type: str
    servers_key: str
    consumer_key: str
    # The value for `servers_key`.
    address: str

    def __init__(self, folder: Path, host: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.host = host
        self._process: subprocess.Popen[bytes] | None = None
        self._reservations: list[socket.socket] = []

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        assert self._process, "the broker is not started"
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def start(self) -> Self:
        """Returns once the broker takes messages."""
        assert not self.running, "the broker is already started"
        with (self.folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                self._command(), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

        def ready() -> bool:
            assert self.running, "the broker exited before it was ready"
            return self._ready()

        try:
            eventually(ready, "the broker to be ready")
        except BaseException as failure:
            self.kill()
            failure.add_note(self.log()[-8000:])
            raise
        return self

    def stop(self) -> None:
        """Lets it write out what it has acknowledged."""
        assert self._process, "the broker is not started"
        self._process.terminate()
        try:
            self._process.wait(PATIENCE)
        finally:
            self.kill()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        self.kill()
        for reservation in self._reservations:
            reservation.close()

    @abstractmethod
    def create_topic(self, topic: str, partitions: int = 1, max_bytes: int | None = None) -> None:
        """`max_bytes` limits each message."""

    @abstractmethod
    def has_topic(self, topic: str) -> bool: ...

    @abstractmethod
    def publish(self, topic: str, bodies: Iterable[bytes], headers: Headers = ()) -> None:
        """Returns once the broker has them all. They go to the partitions in turn."""

    @abstractmethod
    def records(self, topic: str) -> list[Record]:
        """All that the topic holds now."""

    @abstractmethod
    def unacknowledged(self, topic: str, consumer: str) -> int:
        """How many of the topic's messages that consumer or group has yet to acknowledge."""

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _ready(self) -> bool: ...

    def _reserve_port(self) -> int:
        """A socket that does not listen lets the broker have its port, and the kernel give it to
        nobody else while the broker is down."""
        reservation = socket.socket()
        self._reservations.append(reservation)
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind((self.host, 0))
        return int(reservation.getsockname()[1])
