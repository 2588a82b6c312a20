"""`workflow`: the operations whose outcomes a run records, and gets back on every replay."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from troupe import _errors
from troupe._arguments import (
    Duration,
    delay_milliseconds,
    function_name,
    key_text,
    time_after,
)
from troupe._changes import value_text
from troupe._context import current_scope, now
from troupe._errors import TroupeError
from troupe._runs.ids import step_key
from troupe._runs.operations import Child, Operation, Sleep, Step, Wait
from troupe._runs.replay import DEFAULT_BACKOFF_SECONDS, DEFAULT_RETRIES, Branch
from troupe._runs.step_attempt import StepAttempt


class Workflow:
    """To resume, a run's code starts again from the top, and has to take the same path."""

    __slots__ = ()

    Cancelled = _errors.Cancelled
    ChildError = _errors.ChildError
    PermanentError = _errors.PermanentError
    StepError = _errors.StepError

    @property
    def id(self) -> str:
        scope = _scope()
        return scope.replay.run_id if isinstance(scope, Branch) else str(scope.turn["key"])

    @property
    def step_key(self) -> str:
        """An idempotency key for the running step, which is the same in each of its attempts."""
        if isinstance(scope := _scope(), Branch):
            raise TroupeError(
                "only a step has a step_key. Read it in the step's function", "outside_step"
            )
        return step_key(scope.turn, scope.step)

    def step(
        self,
        name: str,
        function: Callable[[], Any],
        *,
        retries: int = DEFAULT_RETRIES,
        backoff: Duration = DEFAULT_BACKOFF_SECONDS,
    ) -> Any:
        """Calls `function`, stores its result as JSON, and returns that on every replay.

        An exception is followed by up to `retries` more attempts, after a pause that begins at
        `backoff` and doubles. Then this raises StepError.
        """
        name = key_text("a step's name", name)
        _check_callable(f"step '{name}'", function)
        if type(retries) is not int or retries < 0:
            raise ValueError(f"retries must be an integer from 0, not {retries!r}")
        return _perform(Step(name, function, retries, delay_milliseconds("backoff", backoff)))

    def sleep(self, length: Duration | datetime) -> None:
        """Waits for so many seconds, or until a time, and holds no worker meanwhile."""
        time = now()
        _perform(Sleep(time_after("a sleep", length, time) - time))

    def wait_for(self, name: str, timeout: Duration | None = None, *, default: Any = None) -> Any:
        """Returns the value of the next signal of that name, or `default` at the timeout."""
        length = None if timeout is None else delay_milliseconds("timeout", timeout)
        wait = Wait(key_text("a signal's name", name), length)
        value = _perform(wait)
        return default if wait.record.get("timedOut") else value

    def child(self, name: str, input: object = None) -> Any:
        """Runs another workflow, and returns its output or raises ChildError."""
        return _perform(Child(function_name(name), value_text("the child's input", input)))

    def parallel(self, *functions: Callable[[], Any]) -> list[Any]:
        """Runs the functions side by side, and returns their results in the order given.

        Each may use any of these operations. If some raise, the others still run to their ends.
        Then this raises Cancelled if one did, or else the first one's exception.
        """
        for function in functions:
            _check_callable("workflow.parallel", function)
        branch = _branch("workflow.parallel")
        return branch.replay.parallel(branch, functions)


def _check_callable(what: str, function: object) -> None:
    if not callable(function):
        raise TypeError(
            f"{what} takes a function to call, such as lambda: charge(order),"
            f" not {type(function).__name__}"
        )


def _perform(operation: Operation) -> Any:
    branch = _branch(f"a {operation.kind}")
    return branch.replay.perform(branch, operation)


def _branch(what: str) -> Branch:
    if isinstance(scope := _scope(), StepAttempt):
        raise TroupeError(
            f"{what} cannot be inside step '{scope.step.name}', which a replay skips."
            " Move it out of the step",
            "in_step",
        )
    return scope


def _scope() -> Branch | StepAttempt:
    if isinstance(scope := current_scope.get(), Branch | StepAttempt):
        return scope
    raise TroupeError(
        "workflow works only in a run. Create the function with --workflow. Use workflow.parallel"
        " in place of threads, and troupe.testing in a unit test",
        "not_configured",
    )


workflow = Workflow()
