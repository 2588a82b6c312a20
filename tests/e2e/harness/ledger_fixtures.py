"""A pytest plug-in that runs a test on each back end of the ledger.

The `space` of a test that uses `backend` is in a node with that ledger. PostgreSQL's turn is
`extended`, unless the test is marked `on_both`.
"""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.ledger import POSTGRESQL, SQLITE, Receiver, change
from harness.node import Node
from harness.postgres_server import PostgresServer
from harness.small_disk import SmallDisk, small_disk
from harness.space import Space


@dataclass
class OwnLedger:
    """A node that one test has to itself, and where its ledger is."""

    node: Node
    server: PostgresServer | None = None
    url: str = ""
    disk: SmallDisk | None = None

    def __post_init__(self) -> None:
        self.space = Space(self.node.start())

    @property
    def file(self) -> Path:
        return self.node.data_dir / "ledger.db"

    def edit(self, *statements: str) -> None:
        """Runs SQL while the node is stopped."""
        self.node.stop()
        if self.server:
            self.server.psql(";".join(statements), self.url)
        else:
            with closing(sqlite3.connect(self.file)) as database:
                database.executescript(";".join(statements))
        self.node.start()

    def size(self) -> int:
        """In bytes. PostgreSQL is vacuumed first, as it would be within a minute."""
        if not self.server:
            return sum(file.stat().st_size for file in self.node.data_dir.glob("ledger.db*"))
        self.server.psql("VACUUM", self.url)
        return int(self.server.psql("SELECT pg_database_size(current_database())", self.url))


@pytest.fixture(params=[SQLITE, pytest.param(POSTGRESQL, marks=pytest.mark.extended)])
def backend(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture(scope="session")
def shared_postgres() -> Iterator[PostgresServer]:
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def shared_postgresql_node(
    shared_postgres: PostgresServer, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Node]:
    variables = {"TROUPE_LEDGER": shared_postgres.url}
    with Node(tmp_path_factory.mktemp("node"), "--io-threads", 2, env=variables) as node:
        yield node


@pytest.fixture
def own_ledger(
    request: pytest.FixtureRequest, backend: str, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., OwnLedger]]:
    """Starts a node with these flags. With `megabytes`, its ledger is on a disk of that size.

    A test that stops or changes PostgreSQL asks for `own_server`.
    """
    with ExitStack() as cleanup:
        new_node = request.getfixturevalue("new_node")

        def on_sqlite(flags: tuple[object, ...], megabytes: int) -> OwnLedger:
            if not megabytes:
                return OwnLedger(new_node(*flags))
            folder = tmp_path_factory.mktemp("disk")
            disk = cleanup.enter_context(small_disk(folder, f"size={megabytes}m"))
            node = new_node(*flags, data_dir=disk.inside / "data")
            node.data_dir, node.under = disk.outside / "data", disk.enter
            return OwnLedger(node, disk=disk)

        def on_postgresql(flags: tuple[object, ...], megabytes: int, own_server: bool) -> OwnLedger:
            disk = None
            if own_server or megabytes:
                server = cleanup.enter_context(PostgresServer())
            else:
                server = request.getfixturevalue("shared_postgres")
            if megabytes:
                disk = cleanup.enter_context(small_disk(_folder_of(server), f"size={megabytes}m"))
                server.psql(f"CREATE TABLESPACE small LOCATION '{disk.outside}'")
                server.psql("ALTER SYSTEM SET default_tablespace = small")
                server.restart()
            url = server.new_database()
            return OwnLedger(new_node(*flags, env={"TROUPE_LEDGER": url}), server, url, disk)

        def make(*flags: object, megabytes: int = 0, own_server: bool = False) -> OwnLedger:
            if backend == SQLITE:
                ledger = on_sqlite(flags, megabytes)
            else:
                ledger = on_postgresql(flags, megabytes, own_server)
            cleanup.callback(ledger.node.stop)
            cleanup.callback(ledger.space.hang_up)
            return ledger

        yield make


@pytest.fixture
def new_receiver(request: pytest.FixtureRequest) -> Iterator[Callable[..., Receiver]]:
    """Deploys one, by default in `space`."""
    # Set up after the nodes, to end before them: a node that stops waits for held calls.
    own_nodes = {"new_node", "own_space", "own_ledger"} & set(request.fixturenames)
    for name in own_nodes:
        request.getfixturevalue(name)
    with ExitStack() as cleanup:

        def make(name: str = "orders", within: Space | None = None, **spec: object) -> Receiver:
            space = within or request.getfixturevalue("space")
            if not (within and own_nodes):
                # A shared node would keep them after their function has gone.
                for action in ("/admin/dlq/purge", "/admin/stored-calls/cancel"):
                    cleanup.callback(change, space, action, function=name)
            receiver = cleanup.enter_context(Receiver(space, name))
            receiver.deploy(**spec)
            return receiver

        yield make


@pytest.fixture
def orders(space: Space, new_receiver: Callable[..., Receiver]) -> Receiver:
    return new_receiver()


def _folder_of(server: PostgresServer) -> Path:
    """An empty one, with the owner and group of the server's processes."""
    folder, owner = server.folder / "disk", Path(f"/proc/{server.pid}").stat()
    folder.mkdir()
    shutil.chown(folder, owner.st_uid, owner.st_gid)
    return folder
