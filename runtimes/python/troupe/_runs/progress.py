"""Takes the operations that the history has no outcome for towards one, and records each move."""

import contextlib
import heapq
from _queue import Empty, SimpleQueue
from collections.abc import Callable
from typing import Any

from troupe._arguments import json_text
from troupe._changes import MIB, Changes, parse_json, size_of
from troupe._context import current_stand_in, now
from troupe._errors import ResponseError
from troupe._runs.history import MAX_HISTORY_BYTES, MAX_STEPS, History
from troupe._runs.ids import child_id
from troupe._runs.operations import Child, Operation, Sleep, Step, Wait, describe
from troupe._runs.step_attempt import StepAttempt, clean_text

# Later in a turn no step starts, so that each step has nearly all of the function's timeout.
MAX_START_MILLISECONDS = 5000
# A larger value is shown with its signal only, and not in the record too.
MAX_COPIED_BYTES = 1024
# A long row of waits that end at once would otherwise outgrow one commit.
MAX_UNSTORED_RECORDS = 200

# These statuses say that the node has stored nothing, because of what the checkpoint holds.
_REFUSALS = (400, 404, 413, 422, 429)
_TOO_LARGE = (
    f"the run's history would exceed {MAX_HISTORY_BYTES // MIB} MiB. Store large results elsewhere"
    " and return their addresses, or give parts of the work to child workflows"
)
_ADVICE = (
    "A workflow must take the same path each time, so read clocks, random numbers and other"
    " outside things only in steps"
)


class RunError(Exception):
    """The run cannot go on, whatever its code does about it."""


class Progress:
    """Any TroupeError from here means that the attempt has lost its hold on the run."""

    def __init__(self, turn: dict[str, Any], history: History, started_at: int) -> None:
        self.ended_attempts: SimpleQueue[StepAttempt] = SimpleQueue()
        self._turn = turn
        self._history = history
        self._started_at = started_at
        self._last_start = started_at + min(MAX_START_MILLISECONDS, turn["timeout"] * 1000 / 4)
        self._open: list[Operation] = []  # Neither finished nor running.
        self._finished: list[tuple[int, int, Operation]] = []  # A heap, by the order of their ends.
        self._running = 0
        self._has_started_step = False
        self._new_children: set[Operation] = set()
        was_cancelled = any(one["state"] == "cancelled" for one in history.records.values())
        self._must_cancel = history.is_cancel_asked and not was_cancelled

    def add(self, operation: Operation) -> None:
        if number := self._history.unvisited.pop(operation.path, 0):
            record = self._history.records[number]
            if (record["kind"], record["name"]) != (operation.kind, operation.name):
                raise self._divergence(number, f"is now {describe(operation.kind, operation.name)}")
            operation.number, operation.record = number, record
            if record["state"] != "waiting":
                source = self._history.signals.get(record.get("signal", ""))
                operation.value = source.get("value") if source else record.get("result")
                self._release(operation)
                return
        self._open.append(operation)

    def take_finished(self) -> Operation | None:
        """Branches that share variables get their outcomes in the same order on every replay."""
        return heapq.heappop(self._finished)[2] if self._finished else None

    def check_all_visited(self) -> None:
        """For when the code has had every recorded outcome."""
        if not self._history.unvisited:
            return
        new = next((one for one in self._open if not one.number), None)
        change = f"is now {describe(new.kind, new.name)}" if new else "the code now ends before it"
        raise self._divergence(min(self._history.unvisited.values()), change)

    def _divergence(self, number: int, change: str) -> RunError:
        record = self._history.records[number]
        was = describe(record["kind"], record["name"])
        return RunError(
            f"the code took another path on replay: step {number} was {was}, and {change}."
            f" {_ADVICE}"
        )

    def advance(self, launch: Callable[[StepAttempt], None]) -> bool:
        """For when every branch waits. False if nothing more can happen in this turn."""
        self.check_all_visited()
        if self._history.unstored_count > MAX_UNSTORED_RECORDS:
            self._history.checkpoint()
        if self._must_cancel:
            self._cancel()
            return True
        self._open = [one for one in self._open if not self._settle(one)]
        if self._finished:
            return True
        self._start_steps(launch)
        if not self._running:
            return False
        with contextlib.suppress(Empty):
            self._conclude(self.ended_attempts.get(timeout=self._seconds_to_next_due()))
        return True

    def await_running(self, *, and_record: bool) -> None:
        while self._running:
            attempt = self.ended_attempts.get()
            if and_record:
                self._conclude(attempt)
            else:
                self._running -= 1

    def waiting_changes(self) -> Changes:
        times = [due for one in self._open if (due := self._due_time(one)) is not None]
        changes: Changes = {"run": {"state": "waiting", **({"until": min(times)} if times else {})}}
        # Asked again, the node reports a child that has ended without a word.
        room = MIB
        for child in self._open:
            if isinstance(child, Child) and child not in self._new_children:
                message = child.start_message()
                if (room := room - size_of(message["input"])) >= 0:
                    changes.setdefault("children", []).append(message)
        return changes

    def _due_time(self, operation: Operation) -> int | None:
        due: int | None = operation.record.get("until")
        return now() if due is None and isinstance(operation, Step) else due

    def _seconds_to_next_due(self) -> float | None:
        """Sleeps end and steps are tried again while another branch's step runs."""
        time = now()
        times = [
            one.record["until"]
            for one in self._open
            if isinstance(one, Sleep) or (one.record.get("until", 0) > time and one.kind == "step")
        ]
        return max(0, min(times) - time) / 1000 if times else None

    def _cancel(self) -> None:
        # Clean-up code has to know of a child that had already done its work.
        self._open = [
            one for one in self._open if not (isinstance(one, Child) and self._take_report(one))
        ]
        if self._finished:
            return
        self._must_cancel = False
        for operation in self._open:
            if not operation.number:
                self._begin(operation, now())
            elif isinstance(operation, Child):
                self._history.cancel_child(operation.name, operation.record["child"])
            self._record_end(operation, "cancelled")
            self._release(operation)
        self._open = []

    def _settle(self, operation: Operation) -> bool:
        """Whether the operation has ended now. A step ends only through an attempt."""
        if isinstance(operation, Step):
            return False
        if isinstance(operation, Child):
            if not operation.number:
                return not self._start_child(operation)
            return self._take_report(operation)
        if isinstance(operation, Wait):
            return self._settle_wait(operation)
        assert isinstance(operation, Sleep)
        if not operation.number:
            self._begin(operation, now(), operation.length)
        if operation.record["until"] > now():
            return False
        self._record_end(operation, "succeeded")
        self._release(operation)
        return True

    def _settle_wait(self, wait: Wait) -> bool:
        is_new = not wait.number
        if is_new:
            self._begin(wait, now(), wait.timeout)
        until = wait.record.get("until")
        unread = self._history.unread_signals(wait.name)
        if unread and (is_new or until is None or self._history.signals[unread[0]]["at"] <= until):
            self._end_with_signal(wait, unread.popleft())
            return True
        # A signal that has come since this turn began is not in sight, so the next turn decides.
        if until is None or (until > self._started_at and wait.timeout != 0 and not unread):
            return False
        self._record_end(wait, "succeeded", timedOut=True)
        self._release(wait)
        return True

    def _start_child(self, child: Child) -> bool:
        self._begin(child, now())
        # A cancelled run cannot resume, so a retry needs a new one, which later retries resume.
        last = self._history.forgotten.get(child.path, {})
        if renewal := self._turn["version"] if last.get("isCancelled") else last.get("renewal"):
            child.record["renewal"] = renewal
        child.record["child"] = child_id(self._turn, child)
        self._history.write(child.number)
        if refusal := self._try_checkpoint({"children": [child.start_message()]}):
            self._record_end(child, "failed", error=clean_text(str(refusal)))
            self._release(child)
            return False
        self._new_children.add(child)
        return True

    def _take_report(self, child: Child) -> bool:
        if not (fields := self._history.reports_of(child.record.get("child", ""))):
            return False
        report = self._history.signals[fields[-1]]
        if report["state"] == "succeeded":
            self._end_with_signal(child, fields[-1])
            return True
        if report["state"] == "cancelled":
            child.record["isCancelled"] = True
        self._record_end(child, "failed", error=clean_text(report.get("error") or report["state"]))
        self._release(child)
        return True

    def _end_with_signal(self, operation: Operation, field: str) -> None:
        operation.value = self._history.signals[field].get("value")
        copy = None
        with contextlib.suppress(ValueError):  # A number such as 1e999 has become infinity.
            text = json_text("the signal's value", operation.value)
            copy = text if size_of(text) <= MAX_COPIED_BYTES else None
        self._record_end(operation, "succeeded", copy, signal=field)
        self._release(operation)

    def _start_steps(self, launch: Callable[[StepAttempt], None]) -> None:
        time = now()
        if time >= self._last_start and self._has_started_step:
            return
        due = [
            one
            for one in self._open
            if isinstance(one, Step) and one.record.get("until", 0) <= time
        ]
        if current_stand_in.get():  # One step at a time makes a unit test repeatable.
            due = [] if self._running else due[:1]
        if not due:
            return
        self._check_room(self._running + sum(not step.number for step in due))
        # A step may act on any outcome so far, so no replay must come to another.
        self._history.checkpoint()
        self._open = [one for one in self._open if one not in due]
        self._has_started_step = True
        for step in due:
            self._running += 1
            launch(StepAttempt(step, self._turn))

    def _conclude(self, attempt: StepAttempt) -> None:
        self._running -= 1
        step = attempt.step
        if not step.number:
            self._add_record(step, attempt.started_at)
        before = dict(step.record)
        attempts = before["attempts"] + 1
        if attempt.result is not None and not self._history.has_room(size_of(attempt.result)):
            attempt.fail(ValueError(_TOO_LARGE), is_permanent=True)
        if attempt.result is not None:
            step.record.pop("error", None)
            step.record.pop("until", None)
            self._record_end(step, "succeeded", attempt.result, attempts=attempts)
            if not (refusal := self._try_checkpoint(attempt.outbox.messages)):
                step.value = parse_json(attempt.result)
                self._release(step)
                return
            step.record.clear()
            step.record.update(before)
            attempt.fail(refusal, is_permanent=getattr(refusal, "code", "") != "backlog_full")

        step.record.update(attempts=attempts, error=attempt.error)
        if attempt.is_permanent or attempts > step.retries:
            step.record.pop("until", None)
            self._record_end(step, "failed")
            self._history.checkpoint()
            self._release(step)
        else:
            step.record["until"] = now() + step.pause_after(attempts)
            self._history.write(step.number)
            self._history.checkpoint()
            self._open.append(step)

    def _try_checkpoint(self, messages: Changes) -> Exception | None:
        """Returns a refusal, after which the run can still record that."""
        try:
            self._history.checkpoint(messages)
        except ValueError as error:
            return error
        except ResponseError as error:
            if error.response.status not in _REFUSALS and error.code != "turn_failed":
                raise
            return error
        return None

    def _begin(self, operation: Operation, time: int, length: int | None = None) -> None:
        self._check_room(self._running + 1)
        self._add_record(operation, time)
        if length is not None:
            operation.record["until"] = time + length
        self._history.write(operation.number)

    def _add_record(self, operation: Operation, time: int) -> None:
        operation.record = {
            "kind": operation.kind,
            "name": operation.name,
            "path": operation.path,
            "state": "waiting",
            "attempts": 0 if isinstance(operation, Step) else 1,
            "startedAt": time,
        }
        operation.number = self._history.add(operation.record)

    def _record_end(
        self, operation: Operation, state: str, result: str | None = None, **details: object
    ) -> None:
        order = self._history.next_order()
        operation.record.update(details, state=state, endedAt=now(), order=order)
        self._history.write(operation.number, result)

    def _release(self, operation: Operation) -> None:
        heapq.heappush(self._finished, (operation.record["order"], operation.number, operation))

    def _check_room(self, new_records: int) -> None:
        if len(self._history.records) + new_records > MAX_STEPS:
            raise RunError(
                f"a run may have at most {MAX_STEPS} steps. Give parts of the work to child"
                " workflows, or end the run with a send that starts the next"
            )
        if not self._history.has_room(0):
            raise RunError(_TOO_LARGE)
