"""Getting an actor stuck, as a forgotten `sqlite3` shell would."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from harness import resources
from harness.node import Node
from harness.wire import Wire, head

# Each keeps the store for the 5 s that it waits for a lock.
WRITES = 10


@contextmanager
def stuck_store(node: Node) -> Iterator[None]:
    """Holds the database's write lock while writes wait for the store. They end afterwards."""
    path = node.api.collection("configmaps", "default").path
    with ExitStack() as cleanup:
        writes = [cleanup.enter_context(Wire(node.admin_url)) for _ in range(WRITES)]
        with closing(sqlite3.connect(node.data_dir / "store.db")) as database:
            database.execute("BEGIN IMMEDIATE")
            for number, wire in enumerate(writes):
                body = json.dumps(resources.config_map(f"held-{number}")).encode()
                headers = {**node.api.authorization, "Content-Length": len(body)}
                wire.send(head("POST", path, headers) + body)
            yield
        for wire in writes:
            wire.read_response()
