"""Restate, DBOS and workerd, set up for throughput. Like Troupe, each syncs before it answers.

Start them in `own_network`, where their fixed ports are free.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.peer_tools import MODULES, NODE, RESTATE, SOURCES, WORKERD
from bench.stored_calls import Intake
from harness.client import Response, request
from harness.postgres_server import PostgresServer
from harness.servers import free_port, serving
from harness.waiting import eventually

RESTATE_INGRESS = "http://127.0.0.1:8080"
RESTATE_ADMIN_PORT = 9070
RESTATE_SETTINGS = """
bind-ip = "127.0.0.1"
advertised-host = "127.0.0.1"
listen-mode = "tcp"
disable-telemetry = true
# No setting turns off its check for updates, which fails in this network.
log-filter = "error,octocrab=off"
# On two cores this costs less CPU a call than 2, 4 or the default 24.
default-num-partitions = 1

[log-server]
rocksdb-disable-wal-fsync = false
"""


@dataclass(frozen=True)
class Peer:
    intake: Callable[[str], Intake]
    # By the peer's own records, which are not asked while the clock runs.
    succeeded: Callable[[], int]
    # By its app's tally.
    finished: Callable[[], int]


@contextmanager
def restate(folder: Path, service: str = "bench") -> Iterator[Peer]:
    """A call counts when its handler returns, before Restate has stored the result."""

    def ask(path: str, document: object) -> Response:
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        return request(admin.url, "POST", path, json.dumps(document).encode(), headers)

    def succeeded() -> int:
        query = "SELECT count(*) AS n FROM sys_invocation WHERE completion_result = 'success'"
        return int(ask("/query", {"query": query}).ok().json()["rows"][0]["n"])

    folder.mkdir()
    (folder / "restate.toml").write_text(RESTATE_SETTINGS)
    command = [str(RESTATE), "--no-logo", "--config-file=restate.toml"]
    with (
        # The SDK would log every call.
        _app("restate_app.cjs", RESTATE_LOGGING="ERROR") as (url, finished),
        serving(command, RESTATE_ADMIN_PORT, folder, {"DO_NOT_TRACK": "1"}) as admin,
    ):
        eventually(lambda: ask("/deployments", {"uri": url}).status < 300, "Restate's service")
        eventually(lambda: ask("/query", {"query": "SELECT 1 FROM state"}).status == 200, "Restate")
        yield Peer(
            lambda work: Intake(f"{RESTATE_INGRESS}/{service}/{work}/send", finished),
            succeeded,
            finished,
        )


@contextmanager
def dbos(server: PostgresServer) -> Iterator[Peer]:
    def succeeded() -> int:
        query = "SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'"
        return int(server.psql(query, database))

    database = new_database(server)
    with _app("dbos_app.cjs", DATABASE_URL=database) as (url, finished):
        yield Peer(lambda work: Intake(f"{url}/{work}", finished), succeeded, finished)


@contextmanager
def workerd(folder: Path) -> Iterator[str]:
    """Yields the URL below which its Durable Objects count."""
    folder.mkdir()
    port = free_port()
    command = [str(WORKERD), "serve", "workerd.capnp", f"--socket-addr=http=127.0.0.1:{port}"]
    with serving([*command, f"--directory-path=storage={folder}"], port, SOURCES) as server:
        yield server.url


@contextmanager
def postgres() -> Iterator[PostgresServer]:
    """Its clients need no TLS, which nobody would pay for on loopback."""
    with PostgresServer(fsync="on", synchronous_commit="on", shared_buffers="512MB") as server:
        Path(server.psql("SHOW hba_file")).write_text("host all all 127.0.0.1/32 scram-sha-256\n")
        server.psql("SELECT pg_reload_conf()")
        yield server


def new_database(server: PostgresServer) -> str:
    return f"{server.new_database()}?sslmode=disable"


@contextmanager
def _app(name: str, **settings: str) -> Iterator[tuple[str, Callable[[], int]]]:
    """Yields its URL, and a function that tells how many calls it has finished."""
    port, tally_port = free_port(), free_port()
    settings |= {"PORT": str(port), "TALLY_PORT": str(tally_port)}
    settings |= {"NODE_PATH": str(MODULES), "NODE_ENV": "production"}
    with serving([str(NODE), "--no-deprecation", name], tally_port, SOURCES, settings) as tally:
        yield f"http://127.0.0.1:{port}", lambda: int(request(tally.url, "GET", "/").ok().text)
