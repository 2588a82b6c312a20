"""What a workflow's code can ask for, and what the code then gets from each one's record."""

from collections.abc import Callable
from typing import Any, ClassVar

from troupe._errors import Cancelled, ChildError, StepError
from troupe._runs.history import Record

MAX_PAUSE_MILLISECONDS = 3_600_000


def describe(kind: str, name: str) -> str:
    return kind if kind == "sleep" else f"{kind} '{name}'"


class Operation:
    kind: ClassVar[str]

    def __init__(self, name: str) -> None:
        self.name = name
        self.path = ""
        self.label = ""  # Stays the same after `retry`, and sets clean-up apart from other work.
        self.number = 0  # 0 until there is a record.
        self.record: Record = {}
        self.value: Any = None

    def error(self) -> BaseException | None:
        """Made from the record alone, so that it is the same on every replay."""
        if self.record["state"] == "cancelled":
            return Cancelled(f"the run was cancelled at {describe(self.kind, self.name)}")
        return self._failure() if self.record["state"] == "failed" else None

    def _failure(self) -> BaseException:
        return StepError(self.name, self.record["attempts"], self.record["error"])


class Step(Operation):
    kind = "step"

    def __init__(self, name: str, function: Callable[[], Any], retries: int, backoff: int) -> None:
        super().__init__(name)
        self.function = function
        self.retries = retries
        self._backoff = backoff

    def pause_after(self, attempts: int) -> int:
        doubled: int = self._backoff * 2 ** min(attempts - 1, 32)
        return min(doubled, max(self._backoff, MAX_PAUSE_MILLISECONDS))


class Sleep(Operation):
    kind = "sleep"

    def __init__(self, length: int) -> None:
        super().__init__("sleep")
        self.length = length


class Wait(Operation):
    kind = "wait"

    def __init__(self, name: str, timeout: int | None) -> None:
        super().__init__(name)
        self.timeout = timeout


class Child(Operation):
    kind = "child"

    def __init__(self, name: str, input_text: str) -> None:
        super().__init__(name)
        self.input_text = input_text

    def start_message(self) -> dict[str, str]:
        return {"function": self.name, "id": self.record["child"], "input": self.input_text}

    def _failure(self) -> BaseException:
        code = "child_cancelled" if self.record.get("isCancelled") else "child_failed"
        return ChildError(self.name, self.record["child"], self.record["error"], code)
