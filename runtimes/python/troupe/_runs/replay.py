"""Runs a workflow's code for one turn.

Each branch of a `parallel` has a thread, but only one thread at a time runs the workflow's own
code, so the branches interleave in the same way on every replay. Only steps run side by side.
Whenever `main` waits, its thread resumes the branches and records their progress.
"""

import contextvars
import sys
from _queue import SimpleQueue
from _thread import get_ident, start_new_thread
from collections import deque
from collections.abc import Callable, Sequence
from types import CoroutineType
from typing import Any, NamedTuple, NoReturn

from troupe._changes import Changes
from troupe._context import MessageKind, current_scope
from troupe._errors import Cancelled, TroupeError
from troupe._runs.halt import Halt, leave_loops
from troupe._runs.operations import Operation, Step
from troupe._runs.paths import Path, path_text
from troupe._runs.progress import Progress, RunError
from troupe._runs.redo import ErrorTrail
from troupe._runs.step_attempt import Resolver, StepAttempt

MAX_BRANCHES = 1000
DEFAULT_RETRIES = 3
DEFAULT_BACKOFF_SECONDS = 1


class Suspended(NamedTuple):
    changes: Changes


# Why the code is taken off the stack. Any exception but RunError fails only this attempt.
Stop = Suspended | Exception


def _start_thread(function: Callable[..., object], *arguments: object) -> None:
    """A greenlet, as gevent's patches would start, could not run while `main` waits."""
    monkey = sys.modules.get("gevent.monkey")
    start = monkey.get_original("_thread", "start_new_thread") if monkey else start_new_thread
    start(function, arguments)


class Branch:
    """`main`, or a function that was given to `parallel`."""

    def __init__(self, replay: "Replay", function: Callable[[], Any], path: Path) -> None:
        self.replay = replay
        self.path = path
        self.parent: Branch | None = None
        self.value: Any = None
        self.error: BaseException | None = None
        self.context = contextvars.copy_context()
        self.thread: int | None = None
        self.mailbox: SimpleQueue[Callable[[], None] | None] = SimpleQueue()  # None resumes it.
        self.open_children = 0
        self.position = 0
        self.setbacks = 0  # How many failures the code has met on its way here.
        self.was_halted = False
        self._function = function
        self._callers_exception: BaseException | None = None

    def run(self) -> None:
        self.thread = get_ident()
        self._callers_exception = sys.exception()
        outer, tracer = current_scope.set(self), sys.gettrace()
        try:
            self.value = self._function()
            if isinstance(self.value, CoroutineType):
                self.value.close()
                raise TypeError("a workflow and its branches are not async. Only steps may be")
        except BaseException as error:
            self.error = error
        finally:
            if self.was_halted:
                sys.settrace(tracer)
            current_scope.reset(outer)

    def handled_exception(self) -> BaseException | None:
        error = sys.exception()
        return None if error is self._callers_exception else error

    def stage(self, kind: MessageKind, name: str, message: dict[str, Any]) -> None:
        """A step of its own keeps a replay from sending the message again."""

        def stage_in_step() -> None:
            attempt = current_scope.get()
            assert attempt
            attempt.stage(kind, name, message)

        backoff = DEFAULT_BACKOFF_SECONDS * 1000
        self.replay.perform(self, Step(f"{kind} {name}", stage_in_step, DEFAULT_RETRIES, backoff))

    def check_request(self, action: str) -> None:
        raise TroupeError(
            f"{action}: outside a step this would be done again at every replay."
            ' Put it in one: workflow.step("NAME", lambda: ...)',
            "outside_step",
        )


class Replay:
    def __init__(self, run_id: str, progress: Progress, resolve: Resolver) -> None:
        self.run_id = run_id
        self.stop: Stop | None = None
        self.first_halt: Halt | None = None  # Its traceback shows where the code stood.
        self.trail = ErrorTrail()
        self._progress = progress
        self._resolve = resolve
        self._waiting: dict[Operation, Branch] = {}
        self._runnable: deque[Branch] = deque()
        self._paused: SimpleQueue[None] = SimpleQueue()  # A branch now waits, or has ended.
        self._branch_count = 0

    def perform(self, branch: Branch, operation: Operation) -> Any:
        path, setbacks = self._next_place(branch)
        operation.path = path_text(path)
        operation.label = f"{operation.path}-{setbacks}" if setbacks else operation.path
        try:
            self._progress.add(operation)
        except RunError as error:
            self.stop = error
        else:
            self._waiting[operation] = branch
            self._wait(branch)
        if self.stop:
            self._halt(branch)
        if (failure := operation.error()) is None:
            return operation.value
        branch.setbacks += 1
        self.trail.note_origin(failure, path)
        raise failure

    def parallel(self, parent: Branch, functions: Sequence[Callable[[], Any]]) -> list[Any]:
        path, setbacks = self._next_place(parent)
        if self._branch_count + len(functions) > MAX_BRANCHES:
            raise ValueError(
                f"a run may have at most {MAX_BRANCHES} branches at once. Go through the work in"
                " batches, or give parts of it to child workflows"
            )
        if not functions:
            return []
        branches = [Branch(self, one, (*path, index)) for index, one in enumerate(functions, 1)]
        for branch in branches:
            branch.parent, branch.setbacks = parent, setbacks
        parent.open_children = len(branches)
        self._branch_count += len(branches)
        self._runnable += branches
        self._wait(parent)
        if self.stop:
            self._halt(parent)

        errors = [branch.error for branch in branches if branch.error is not None]
        if not errors:
            return [branch.value for branch in branches]
        parent.setbacks += 1
        raised = next((one for one in errors if isinstance(one, Cancelled)), errors[0])
        self.trail.note_siblings(raised, errors)
        raise raised

    def _next_place(self, branch: Branch) -> tuple[Path, int]:
        if branch.thread != get_ident():
            raise TroupeError(
                "a replay could not repeat the order in which threads of your own use workflow."
                " Run the work side by side with workflow.parallel",
                "not_configured",
            )
        if self.stop:
            self._halt(branch)
        branch.position += 1
        path = (*branch.path, branch.position)
        if (error := branch.handled_exception()) is None:
            return path, branch.setbacks
        self.trail.note_clean_up(error, path)
        return path, branch.setbacks + 1

    def _halt(self, branch: Branch) -> NoReturn:
        was_swallowed = branch.was_halted and not isinstance(sys.exception(), Halt)
        if was_swallowed:
            leave_loops(Branch.run.__code__)
        branch.was_halted = True
        halt = Halt()
        self.first_halt = self.first_halt or halt
        raise halt

    def _wait(self, branch: Branch) -> None:
        if branch.parent is None:
            while (resumed := self._next_runnable()) is not branch:
                self._switch_to(resumed)
            return
        self._paused.put(None)
        while work := branch.mailbox.get():
            work()

    def _next_runnable(self) -> Branch:
        while not self._runnable:
            if self.stop:
                self._release_all()
            elif operation := self._progress.take_finished():
                self._runnable.append(self._waiting.pop(operation))
            else:
                self._advance()
        return self._runnable.popleft()

    def _advance(self) -> None:
        try:
            if not self._progress.advance(self._launch):
                self.stop = Suspended(self._progress.waiting_changes())
        except Exception as error:
            self.stop = error

    def _release_all(self) -> None:
        """Steps that are under way run to their ends, and keep their results if they still can."""
        try:
            self._progress.await_running(and_record=isinstance(self.stop, RunError))
        except Exception as error:
            self.stop = error
            return
        self._runnable += self._waiting.values()
        self._waiting.clear()

    def _launch(self, attempt: StepAttempt) -> None:
        def work() -> None:
            try:
                attempt.run(self._resolve)
            finally:
                self._progress.ended_attempts.put(attempt)

        branch = self._waiting[attempt.step]
        if branch.parent is None:
            work()
        else:
            branch.mailbox.put(work)

    def _switch_to(self, branch: Branch) -> None:
        """Returns once the branch waits again, or has ended."""
        if branch.thread is not None:
            branch.mailbox.put(None)
        elif self.stop:
            self._end(branch)
        else:
            try:
                _start_thread(branch.context.run, self._run_to_end, branch)
            except RuntimeError as error:
                self.stop = error
                self._end(branch)
        self._paused.get()

    def _run_to_end(self, branch: Branch) -> None:
        branch.run()
        self._end(branch)

    def _end(self, branch: Branch) -> None:
        assert branch.parent
        self._branch_count -= 1
        branch.parent.open_children -= 1
        if not branch.parent.open_children:
            self._runnable.append(branch.parent)
        self._paused.put(None)
