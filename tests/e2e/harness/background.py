"""Runs a test's own server beside the test."""

import threading
from socketserver import BaseServer
from typing import Self


class InBackground:
    """A context in which `_server` serves. On leaving it, the port is free again."""

    _server: BaseServer

    def __enter__(self) -> Self:
        # The interval is how long leaving takes.
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
