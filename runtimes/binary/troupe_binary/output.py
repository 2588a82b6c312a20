"""Reads a program's standard output, and copies its standard error to the log of its call."""

import contextvars
import os
import select
import subprocess
import sys
import threading
from typing import IO

from troupe_runtime.call_log import finish_lines

BLOCK_BYTES = 64 * 1024


def collect_output(process: subprocess.Popen[bytes], output: IO[bytes]) -> None:
    """Returns once the program has ended. Both of its streams must be pipes."""
    assert process.stdout
    assert process.stderr
    answer, errors = process.stdout.fileno(), process.stderr.fileno()
    open_pipes = {answer, errors}
    poller = select.poll()
    for pipe in open_pipes:
        poller.register(pipe, select.POLLIN)
    while answer in open_pipes:
        for pipe, _ in poller.poll():
            if block := os.read(pipe, BLOCK_BYTES):
                (output.write if pipe == answer else _log)(block)
            else:
                open_pipes.remove(pipe)
                poller.unregister(pipe)
    if errors not in open_pipes or poller.poll(0) == [(errors, select.POLLHUP)]:
        process.wait()
        return

    # The program has closed only its output, or a process in the background has the other pipe.
    copier = threading.Thread(
        target=contextvars.copy_context().run, args=(_log_rest, os.dup(errors)), daemon=True
    )
    copier.start()
    process.wait()
    if any(events & select.POLLHUP for _, events in poller.poll(0)):
        copier.join()


def _log(block: bytes) -> None:
    sys.stderr.buffer.write(block)
    sys.stderr.buffer.flush()


def _log_rest(descriptor: int) -> None:
    with open(descriptor, "rb", buffering=0) as pipe:
        while block := pipe.read(BLOCK_BYTES):
            _log(block)
    finish_lines()
