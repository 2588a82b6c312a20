"""One call of a keyed function, from the node's request header to the answer's."""

from typing import Any

from troupe._changes import Changes, Outbox, changes_header, read_header
from troupe._context import MessageKind
from troupe._fields import Fields, turn_ended
from troupe._stored_fields import StoredFields


class Turn:
    def __init__(self, header: str) -> None:
        given = read_header(header)
        self.key: str = given["key"]
        self.is_alarm: bool = given["type"] == "alarm"
        self.alarm: int | None = given.get("alarm")
        self.fields = Fields(StoredFields(given))
        self.settings: Changes = {}  # The alarm and the expiry, where this turn has set them.
        self.has_ended = False
        self._outbox = Outbox()

    def stage(self, kind: MessageKind, name: str, message: dict[str, Any]) -> None:
        if self.has_ended:
            raise turn_ended()
        self._outbox.add(kind, message)

    def check_request(self, action: str) -> None:
        """A turn is not replayed, so it may make any request."""

    def end(self) -> None:
        self.has_ended = self.fields._is_sealed = True

    def seal(self, status: int) -> str:
        """Ends the turn, and gives its X-Troupe-Changes, which is empty if there are none."""
        self.end()
        if status >= 500:
            return ""
        changes = self.fields._changes() | self.settings | self._outbox.messages
        return changes_header(changes) if changes else ""
