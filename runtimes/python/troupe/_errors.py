"""What operations raise, apart from TypeError and ValueError for a wrong argument."""

from typing import Any

from troupe._values import Response

_MAX_QUOTED_CHARACTERS = 200


class TroupeError(Exception):
    """`code` is `not_configured`, `not_sent`, `answer_lost` or `timeout`, or a ResponseError's."""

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
