"""Unwinds a workflow's code when its turn is over, even if the code catches every exception."""

import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any


class Halt(BaseException):
    """Only takes the code off the stack. How the turn ends was decided before it was raised."""


def leave_loops(outermost: CodeType) -> None:
    """Raises Halt again as soon as a caller, up to `outermost`, goes back to the top of a loop.

    A bare `except:` in `while True:` would otherwise hold the worker until the timeout. The top of
    the loop is outside that `try`. Whoever runs `outermost` restores the thread's trace function.
    """
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not outermost:
        frame.f_trace = _tracer(frame.f_lasti)
        frame = frame.f_back
    sys.settrace(lambda *_: None)


def _tracer(call_offset: int) -> Callable[[FrameType, str, Any], Any]:
    def trace(frame: FrameType, event: str, _: Any) -> Any:
        if event == "line" and frame.f_lasti < call_offset:
            raise Halt
        return trace

    return trace
