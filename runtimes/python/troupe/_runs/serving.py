"""The `workflow` handler format: takes a run's turn from the node, and answers how it stands."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from troupe._changes import (
    CHANGES_HEADER,
    MIB,
    TURN_VARIABLE,
    Changes,
    changes_header,
    parse_json,
    read_header,
    value_text,
)
from troupe._context import now
from troupe._errors import Cancelled, ChildError, StepError, TroupeError
from troupe._runs.history import History
from troupe._runs.progress import Progress, RunError
from troupe._runs.replay import Branch, Replay, Suspended
from troupe._runs.step_attempt import Resolver, clean_text, error_text
from troupe._steps import blocking
from troupe._stored_fields import StoredFields

MAX_OUTPUT_BYTES = 16 * MIB

# Gives `file:line` for the function's own line that an exception came through, or nothing.
Locator = Callable[[BaseException], str]

_FAILED = "500 Internal Server Error"
_read_all = blocking(StoredFields.read_all)


class _Answer(NamedTuple):
    status: str
    body: str
    changes: Changes
    error: BaseException | None = None


def workflow_app(main: Callable[..., Any], locate: Locator, resolve: Resolver) -> WSGIApplication:
    """Raises TypeError if `main` cannot be a workflow.

    A runtime may call this in a copy of the module that the function has installed, so the
    parameters have to stay as they are.
    """
    takes_input = _takes_input(main)

    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        body = environ["wsgi.input"].read()
        turn = read_header(header) if (header := environ.get(TURN_VARIABLE)) else {}
        if turn.get("type") != "run":
            start_response("400 Bad Request", [("Content-Type", "text/plain")])
            return [b"A workflow serves only runs. Start one with 'troupe workflow run'\n"]

        def code() -> Any:
            return main(_input(body, environ.get("CONTENT_TYPE", ""))) if takes_input else main()

        try:
            answer = _attempt(turn, code, locate, resolve)
        except TroupeError as error:
            print(f"run '{turn['key']}': this attempt ends here: {error}", file=sys.stderr)
            answer = _Answer(
                "503 Service Unavailable", '{"error":"the attempt was cut off"}', {}, error
            )
        headers = [("Content-Type", "application/json")]
        if answer.changes:
            headers.append((CHANGES_HEADER, changes_header(answer.changes)))
        cause = answer.error
        start_response(answer.status, headers, cause and (type(cause), cause, cause.__traceback__))  # type: ignore[arg-type]
        return [answer.body.encode()]

    return call


def _takes_input(main: Callable[..., Any]) -> bool:
    name = getattr(main, "__name__", "the workflow")
    if inspect.iscoroutinefunction(main):
        raise TypeError(
            f"{name} is async, and a workflow is a plain def. Its steps may be async, and"
            " workflow.parallel runs them side by side"
        )
    signature = inspect.signature(main, follow_wrapped=False)
    for arguments in ([None], []):
        try:
            signature.bind(*arguments)
        except TypeError:
            continue
        return bool(arguments)
    raise TypeError(f"{name}{signature} is no workflow, which takes the run's input or nothing")


def _input(body: bytes, content_type: str) -> Any:
    if not body:
        return None
    text = body.decode(errors="replace").removeprefix("\ufeff")
    try:
        return parse_json(text)
    except ValueError as error:
        if content_type.partition(";")[0].strip().lower().endswith(("/json", "+json")):
            raise ValueError(f"the run's input is declared as JSON, but is not: {error}") from None
        return text


def _attempt(
    turn: dict[str, Any], code: Callable[[], Any], locate: Locator, resolve: Resolver
) -> _Answer:
    started_at, stored = now(), StoredFields(turn)
    if not stored.is_complete:
        _read_all(stored)
    history = History(turn, stored.texts)
    progress = Progress(turn, history, started_at)
    replay = Replay(turn["key"], progress, resolve)
    main = Branch(replay, code, ())
    main.run()

    def failed(error: BaseException, place: str) -> _Answer:
        is_ours = isinstance(error, RunError | StepError | ChildError)
        text = clean_text(str(error)) if is_ours else error_text(error)
        cause = f"{place}: {text}" if place else text
        details = [] if is_ours else traceback.format_exception(error)
        print(*details, f"run '{turn['key']}' failed: {cause}", sep="", file=sys.stderr)
        changes = history.unstored() | {"run": {"state": "failed", "cause": cause}}
        return _Answer(_FAILED, '{"error":"the run failed"}', changes, error)

    if isinstance(main.error, KeyboardInterrupt):
        raise main.error
    if isinstance(replay.stop, Suspended):
        return _Answer("202 Accepted", "", history.unstored() | replay.stop.changes)
    if isinstance(replay.stop, RunError):
        return failed(replay.stop, locate(replay.first_halt or replay.stop))
    if replay.stop:
        raise replay.stop
    if main.error is not None and not isinstance(main.error, Cancelled):
        # Code that fails before it has caught up with the history has not failed at a step.
        if not history.unvisited:
            history.write_failure(replay.trail.fields_to_redo(main.error, history))
        return failed(main.error, locate(main.error))

    try:
        progress.check_all_visited()
        if main.error:
            return _Answer("200 OK", "null", history.unstored() | {"run": {"state": "cancelled"}})
        output = value_text("the run's output", main.value, MAX_OUTPUT_BYTES)
    except (RunError, TypeError, ValueError) as error:
        return failed(error, "")
    return _Answer("200 OK", output, history.unstored() | {"run": {"state": "succeeded"}})
