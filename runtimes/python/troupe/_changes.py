"""What a turn or a step hands to the node to commit, and the node's limits on that."""

import binascii
import json
from typing import Any

from troupe._arguments import json_text
from troupe._context import MessageKind

MIB = 1024 * 1024
MAX_VALUE_BYTES = MIB
MAX_CHANGES_BYTES = 4 * MIB
MAX_MESSAGES = 1000

TURN_VARIABLE = "HTTP_X_TROUPE_TURN"
CHANGES_HEADER = "X-Troupe-Changes"

Changes = dict[str, Any]

parse_json = json.JSONDecoder().decode


class Outbox:
    """The sends, events and signals that happen only if a commit does."""

    def __init__(self) -> None:
        self.messages: Changes = {}
        self._count = 0

    def add(self, kind: MessageKind, message: dict[str, Any]) -> None:
        if self._count == MAX_MESSAGES:
            raise ValueError(
                f"a turn or a step may have at most {MAX_MESSAGES} sends, events and signals."
                " Spread them over several"
            )
        self._count += 1
        self.messages.setdefault(kind, []).append(message)


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def value_text(what: str, value: object, most: int = MAX_VALUE_BYTES) -> str:
    text = json_text(what, value)
    if (size := size_of(text)) > most:
        raise ValueError(
            f"{what} is {size} bytes as JSON, and the limit is {most}. Split it, or store it"
            " elsewhere and keep its address"
        )
    return text


def changes_body(changes: Changes) -> bytes:
    body = json_text("a commit", changes).encode()
    if len(body) > MAX_CHANGES_BYTES:
        fields: dict[str, str] = changes.get("set", {})
        largest = max(fields, key=lambda name: len(fields[name]), default=None)
        raise ValueError(
            f"the changes and sends come to {len(body)} bytes, and one commit takes at most"
            f" {MAX_CHANGES_BYTES}. Spread them over several"
            + (f". The largest field is {largest!r}" if largest else "")
        )
    return body


def changes_header(changes: Changes) -> str:
    return binascii.b2a_base64(changes_body(changes), newline=False).decode()


def read_header(header: str) -> dict[str, Any]:
    fields: dict[str, Any] = parse_json(binascii.a2b_base64(header).decode())
    return fields
