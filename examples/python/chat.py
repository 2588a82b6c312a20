"""Passes each WebSocket message on to every client of this worker, the sender included."""

from typing import Any


def main(ws: Any, clients: list[Any]) -> None:
    while (message := ws.receive()) is not None:
        for client in clients:
            client.send(message)
