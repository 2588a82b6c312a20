"""`actor`: the key whose turn is running."""

from datetime import UTC, datetime

from troupe._arguments import Duration, milliseconds, time_after
from troupe._context import current_scope, now
from troupe._errors import TroupeError
from troupe._fields import Fields, turn_ended
from troupe._turn import Turn


def current_turn() -> Turn:
    turn = current_scope.get()
    if isinstance(turn, Turn):
        if turn.has_ended:
            raise turn_ended()
        return turn
    if turn:
        message = "a workflow has no actor. Keep its state in variables, which a replay restores"
        raise TroupeError(message, "not_configured")
    raise TroupeError(
        "actor works only in a call of a keyed function. Give the function a key with"
        " 'troupe fn update --name NAME --key-from param:NAME'. Start a thread with"
        " contextvars.copy_context().run, wrap a server's app with troupe.middleware, and use"
        " troupe.testing in a unit test",
        "not_configured",
    )


def as_datetime(time: int) -> datetime:
    return datetime.fromtimestamp(time / 1000, UTC)


class ActorBase:
    """Whatever is changed here takes effect only if the turn commits."""

    __slots__ = ()

    @property
    def key(self) -> str:
        return current_turn().key

    @property
    def alarm(self) -> datetime | None:
        """When the key's alarm is due. In the alarm's own turn there is none."""
        time = current_turn().alarm
        return None if time is None else as_datetime(time)

    def set_alarm(self, when: Duration | datetime) -> None:
        """Has `alarm()` called for this key, in so many seconds or at a time. A key has one."""
        turn = current_turn()
        turn.alarm = turn.settings["alarm"] = time_after("the alarm's delay", when, now())

    def cancel_alarm(self) -> None:
        turn = current_turn()
        turn.alarm = turn.settings["alarm"] = None

    def expire_in(self, length: Duration) -> None:
        """Deletes the key this long after its last change, whatever --key-ttl is. 0 is never."""
        current_turn().settings["expireIn"] = milliseconds("length", length)


class Actor(ActorBase):
    __slots__ = ()

    @property
    def state(self) -> Fields:
        return current_turn().fields


actor = Actor()
