"""A pytest plug-in with the brokers, for the modules that name it in `pytest_plugins`."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from harness.broker import Broker
from harness.callee import Callee
from harness.kafka_server import KafkaServer
from harness.nats_server import NatsServer
from harness.queues import Queue
from harness.space import Space

NewQueue = Callable[..., Queue]


@contextmanager
def _locked(path: Path, mode: int) -> Iterator[None]:
    with path.open("w") as file:
        fcntl.flock(file, mode)
        yield


class SharedKafka:
    """One Kafka for all the processes of a run. The first to need it starts it, and ends it."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._running = folder / "running"
        self._cleanup = cleanup

    @contextmanager
    def use(self) -> Iterator[KafkaServer]:
        with _locked(self._folder / "use.lock", fcntl.LOCK_SH):
            with _locked(self._folder / "start.lock", fcntl.LOCK_EX):
                if not self._running.exists():
                    self._start()
            yield KafkaServer(self._running.resolve())

    def _start(self) -> None:
        server = KafkaServer(Path(tempfile.mkdtemp(dir=self._folder)))
        self._cleanup.enter_context(server)
        server.add_scram_user()
        self._running.symlink_to(server.folder)
        self._cleanup.callback(self._withdraw)

    def _withdraw(self) -> None:
        with _locked(self._folder / "use.lock", fcntl.LOCK_EX):
            self._running.unlink()


@pytest.fixture(scope="session")
def shared_kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SharedKafka]:
    own = tmp_path_factory.getbasetemp()
    common = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with ExitStack() as cleanup:
        yield SharedKafka(common / "kafka", cleanup)


@pytest.fixture
def kafka(shared_kafka: SharedKafka) -> Iterator[KafkaServer]:
    with shared_kafka.use() as server:
        yield server


@pytest.fixture(scope="session")
def nats(tmp_path_factory: pytest.TempPathFactory) -> Iterator[NatsServer]:
    with NatsServer(tmp_path_factory.mktemp("nats")) as server:
        yield server


@pytest.fixture(params=["nats", "kafka"])
def broker(request: pytest.FixtureRequest) -> Broker:
    server: Broker = request.getfixturevalue(request.param)
    return server


@pytest.fixture
def new_nats(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[[], NatsServer]]:
    """Makes a server that is not started yet."""
    with ExitStack() as cleanup:
        yield lambda: cleanup.enter_context(closing(NatsServer(tmp_path_factory.mktemp("nats"))))


@pytest.fixture
def own_nats(new_nats: Callable[[], NatsServer]) -> NatsServer:
    return new_nats()


@pytest.fixture
def new_queue(space: Space) -> Iterator[NewQueue]:
    """Name it after the fixtures of its brokers and nodes, so that it ends before them."""
    with ExitStack() as cleanup:

        def make(broker: Broker, name: str = "orders", within: Space = space) -> Queue:
            return Queue(broker, cleanup.enter_context(Callee(within, name)))

        yield make


@pytest.fixture
def queue(broker: Broker, new_queue: NewQueue) -> Queue:
    """On each broker in turn, and prepared."""
    return new_queue(broker).prepare()


@pytest.fixture
def nats_queue(nats: NatsServer, new_queue: NewQueue) -> Queue:
    """For what is JetStream's own, or does not depend on the broker."""
    return new_queue(nats).prepare()


@pytest.fixture
def kafka_queue(kafka: KafkaServer, new_queue: NewQueue) -> Queue:
    return new_queue(kafka).prepare()
