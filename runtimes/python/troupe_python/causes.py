"""Finds what a failed call raised, and describes it as `file:line: error`."""

import logging
import sys
import traceback
from contextvars import ContextVar
from typing import Any

from troupe_python.own_code import loaded_code, places_of
from troupe_runtime.cause_header import headers_for_cause

_noted: ContextVar[BaseException | None] = ContextVar("troupe_noted_error", default=None)


def note_error(error: BaseException) -> None:
    """Makes `error` the cause, if the present call goes on to fail."""
    _noted.set(error)


def note_logged_errors() -> None:
    """Flask, Django and others catch what a view raises, and show it only to `logging`."""
    make_record = logging.getLogRecordFactory()

    def make_and_note(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        if isinstance(record.exc_info, tuple) and isinstance(record.exc_info[1], BaseException):
            note_error(record.exc_info[1])
        return record

    logging.setLogRecordFactory(make_and_note)


def cause_headers(given: BaseException | None = None) -> list[tuple[str, str]]:
    """For the failed answer that begins now. Empty if no exception is known."""
    for error in (given, sys.exception(), _noted.get()):
        if error is not None:
            return headers_for_cause(_describe(error))
    return []


def place_of(error: BaseException) -> str:
    """The innermost line of the function's own that `error` came through, or nothing."""
    places = places_of(traceback.walk_tb(error.__traceback__))
    while isinstance(error, BaseExceptionGroup):  # Task groups wrap what a view raised.
        error = error.exceptions[0]
        places += places_of(traceback.walk_tb(error.__traceback__))
    code = loaded_code()
    place = code.innermost(places)
    return code.show(place) if place else ""


def _describe(error: BaseException) -> str:
    place = place_of(error)
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    try:
        message = str(error).strip().partition("\n")[0].rstrip()
    except Exception:
        message = ""
    return ": ".join(filter(None, [place, type(error).__name__, message]))
