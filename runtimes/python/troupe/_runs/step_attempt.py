"""One attempt at a step: its function's call, and what came of that."""

import sys
import traceback
from collections.abc import Callable
from typing import Any

from troupe._calls import StoredCall
from troupe._changes import MAX_VALUE_BYTES, Outbox, value_text
from troupe._context import MessageKind, current_scope, now
from troupe._errors import PermanentError, TroupeError
from troupe._runs.operations import Step

# The rest of a field is for the record around the result.
MAX_RESULT_BYTES = MAX_VALUE_BYTES - 4096
MAX_ERROR_CHARACTERS = 1000

# Awaits a coroutine, and returns any other value as it is.
Resolver = Callable[[Any], Any]


def error_text(error: BaseException) -> str:
    try:
        message = str(error).strip()
    except Exception:
        message = ""
    return clean_text(f"{type(error).__name__}: {message}" if message else type(error).__name__)


def clean_text(text: str) -> str:
    return text[:MAX_ERROR_CHARACTERS].encode(errors="replace").decode()


class StepAttempt:
    def __init__(self, step: Step, turn: dict[str, Any]) -> None:
        self.step = step
        self.turn = turn
        self.outbox = Outbox()
        self.started_at = now()
        self.result: str | None = None  # JSON, unless the attempt has failed.
        self.error = ""
        self.is_permanent = False
        self._has_ended = False

    def stage(self, kind: MessageKind, name: str, message: dict[str, Any]) -> None:
        if self._has_ended:
            raise TroupeError(
                f"step '{self.step.name}' has ended, so nothing more can go with its commit."
                " Let the step wait for the threads and tasks that it starts",
                "turn_ended",
            )
        self.outbox.add(kind, message)

    def check_request(self, action: str) -> None:
        """A finished step is not replayed, so it may make any request."""

    def run(self, resolve: Resolver) -> None:
        outer = current_scope.set(self)
        try:
            value = resolve(self.step.function())
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            is_nested = isinstance(error, TroupeError) and error.code == "in_step"
            self.fail(error, is_permanent=is_nested or isinstance(error, PermanentError))
            return
        finally:
            self._has_ended = True
            current_scope.reset(outer)
        if isinstance(value, StoredCall):  # As from `lambda: send(...)`. It holds nothing.
            value = None
        try:
            self.result = value_text("the step's result", value, MAX_RESULT_BYTES)
        except (TypeError, ValueError) as error:
            self.fail(error, is_permanent=True)

    def fail(self, error: BaseException, *, is_permanent: bool) -> None:
        self.result, self.error, self.is_permanent = None, error_text(error), is_permanent
        number = self.step.record.get("attempts", 0) + 1
        heading = f"run '{self.turn['key']}': attempt {number} of step '{self.step.name}' failed"
        print(
            heading, "".join(traceback.format_exception(error)), sep="\n", end="", file=sys.stderr
        )
