"""What operations raise, apart from TypeError and ValueError for a wrong argument."""

from typing import Any

from troupe._values import Response

_MAX_QUOTED_CHARACTERS = 200


class TroupeError(Exception):
    """`code` names the kind of failure, such as `not_configured` or `timeout`."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[Any, ...]:
        """For multiprocessing, which would otherwise pass only the message."""
        return type(self), (str(self), self.code)


class ResponseError(TroupeError):
    """A status of 400 or more. `code` is the node's, or `function_status` if the function chose."""

    def __init__(self, message: str, code: str, response: Response) -> None:
        super().__init__(message, code)
        self.response = response

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.code, self.response)


class VersionConflictError(ResponseError):
    """A key's version is not the one that `if_version` named."""


class StepError(TroupeError):
    """A workflow's step has failed for good. `error` is its last exception, as `Type: message`."""

    def __init__(self, step: str, attempts: int, error: str) -> None:
        count = f" after {attempts} attempts" if attempts > 1 else ""
        super().__init__(f"step '{step}' failed{count}: {error}", "step_failed")
        self.step, self.attempts, self.error = step, attempts, error

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.step, self.attempts, self.error)


class ChildError(TroupeError):
    """A child workflow gave no output. `code` is `child_failed` or `child_cancelled`."""

    def __init__(self, workflow: str, run_id: str, error: str, code: str) -> None:
        ending = "was cancelled" if code == "child_cancelled" else f"failed: {error}"
        super().__init__(f"child '{workflow}' (run '{run_id}') {ending}", code)
        self.workflow, self.run_id, self.error = workflow, run_id, error

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.workflow, self.run_id, self.error, self.code)


class PermanentError(Exception):
    """Raise this in a step that another attempt would not help."""


class Cancelled(BaseException):
    """The run is being cancelled. Clean up, with steps if need be, and raise this again.

    As with asyncio's CancelledError, `except Exception` does not catch it.
    """


def error_for(action: str, response: Response) -> ResponseError:
    headers, status = response.headers, response.status
    if code := headers.get("x-troupe-error"):
        cause = _fields(response).get("error") or code
    elif "x-fission-component" in headers and "reason" in (fields := _fields(response)):
        code = str(fields["reason"])
        cause = fields.get("message") or code
    else:
        quoted = " ".join(response.text[:_MAX_QUOTED_CHARACTERS].split())
        message = f"{action}: the function answered {status}{quoted and ': '}{quoted}"
        hint = ". Its log says why" if status >= 500 else ""
        return ResponseError(message + hint, "function_status", response)
    kind = VersionConflictError if code == "version_conflict" else ResponseError
    return kind(f"{action}: {cause} ({status} {code})", code, response)


def _fields(response: Response) -> dict[str, Any]:
    try:
        fields = response.json()
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}
