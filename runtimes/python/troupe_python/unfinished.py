"""Says in the log which of the function's own threads and tasks a stop finds at work."""

import contextlib
import os
import sys
import threading
import traceback
from types import FrameType

from troupe_python.own_code import Place, loaded_code, places_of

MAX_NAMED = 5


def report_abandoned() -> None:
    """For a process that is about to end."""
    _report(
        "the worker was stopped while the function's own work still ran",
        [*_threads(), *_tasks()],
    )


def report_awaited() -> None:
    """For an app, which is killed without a word if these outlast the grace period."""
    _report(
        "the worker is stopping, and waits up to its grace period for the function's own work",
        _threads(with_daemons=False),
    )


def _report(what: str, work: list[str]) -> None:
    if len(work) > MAX_NAMED:
        work = [*work[:MAX_NAMED], f"and {len(work) - MAX_NAMED} more"]
    if work:
        # A signal may have interrupted a `print`, which holds the stream's lock.
        with contextlib.suppress(OSError):
            os.write(2, f"troupe: {what}: {', '.join(work)}\n".encode(errors="replace"))


def _threads(*, with_daemons: bool = True) -> list[str]:
    frames = sys._current_frames()
    found = []
    for thread in threading.enumerate():
        # The main thread and the connections' bare threads are the runtime's.
        is_ours = thread is threading.main_thread() or isinstance(thread, threading._DummyThread)
        frame = frames.get(thread.ident or 0)
        if is_ours or frame is None or (thread.daemon and not with_daemons):
            continue
        own = loaded_code().written(places_of(traceback.walk_stack(frame)))
        if own or _has_work(thread, frame):
            found.append(_name("thread", thread.name, own))
    return found


def _has_work(thread: threading.Thread, frame: FrameType) -> bool:
    """Outside the function's code, this leaves out idle pools and libraries' housekeeping."""
    if isinstance(thread, threading.Timer):
        return True
    callers = [caller.f_code for caller, _ in traceback.walk_stack(frame)]
    if any(code.co_filename.endswith("concurrent/futures/thread.py") for code in callers):
        return frame.f_code.co_name != "_worker"
    return type(thread) is threading.Thread and not thread.daemon


def _tasks() -> list[str]:
    asyncio = sys.modules.get("asyncio")
    if asyncio is None:
        return []
    # The loop rests for a moment after the first call, and every public way to ask would make one.
    state = getattr(asyncio.get_event_loop_policy(), "_local", None)
    loop = asyncio._get_running_loop() or getattr(state, "_loop", None)
    if loop is None:
        return []
    found = []
    for task in asyncio.all_tasks(loop):
        frames = [(frame, frame.f_lineno) for frame in reversed(task.get_stack())]
        if own := loaded_code().written(places_of(frames)):
            found.append(_name("task", task.get_name(), own))
    return found


def _name(kind: str, name: str, innermost_first: list[Place]) -> str:
    where = f" at {loaded_code().show(innermost_first[0])}" if innermost_first else ""
    return f"{kind} '{name}'{where}"
