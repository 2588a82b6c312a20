"""A request to the node's function listener: its credential, its chain and its retries."""

import functools
import os
import random
import re
import sys
import time
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from troupe._connection import Address, AnswerLostError, DeadlineError, NotSentError, exchange
from troupe._context import current_headers, current_stand_in
from troupe._errors import TroupeError, error_for
from troupe._steps import Steps
from troupe._values import Response

# What a request takes over from the call that the function is serving.
CHAIN_HEADERS = (
    *("x-fission-request-id", "traceparent", "tracestate"),
    *("x-fission-invocation-depth", "x-troupe-chain"),
)
DEFAULT_TIMEOUT_SECONDS = 30
RETRY_SECONDS = 10
FIRST_PAUSE_SECONDS = 0.02
LONGEST_PAUSE_SECONDS = 1

_is_plain = re.compile(r"[ -~]+").fullmatch


class Request(NamedTuple):
    action: str  # What errors call it.
    method: str
    target: str
    headers: Mapping[str, str] = {}  # With names in lower case.
    body: bytes = b""
    is_repeatable: bool = False  # Whether arriving twice does no harm.


class Listener(NamedTuple):
    url: str
    token: str


def function_listener() -> Listener:
    if current_stand_in.get():
        return Listener("", "")
    url, token_path = os.environ.get("TROUPE_URL"), os.environ.get("TROUPE_TOKEN_PATH")
    if not url or not token_path:
        raise TroupeError(
            "the troupe module needs TROUPE_URL and TROUPE_TOKEN_PATH, which a node gives to its"
            " functions. Run this code with 'troupe dev' or 'troupe deploy'. On a cluster, the"
            " nodes need --function-url",
            "not_configured",
        )
    try:
        with open(token_path, "rb", buffering=0) as file:
            token = file.read().decode().strip()
    except OSError:
        token = ""
    if not token:
        raise TroupeError(
            f"there is no token in {token_path}. The node writes it as it loads a function, so use"
            " the troupe module only from a function's code",
            "not_configured",
        )
    return Listener(url, token)


def perform(listener: Listener, request: Request, timeout: float | None) -> Steps[Response]:
    """Raises for a status of 400 or more."""
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    if stand_in := current_stand_in.get():
        if (response := stand_in.exchange(request)).status >= 400:
            raise error_for(request.action, response) from getattr(response, "cause", None)
        return response
    address, message = _address(listener.url), _message(listener, request)
    start = time.monotonic()
    deadline = None if timeout is None else start + timeout
    give_up_at = start + min(RETRY_SECONDS, timeout or RETRY_SECONDS)
    pause = FIRST_PAUSE_SECONDS
    # Once an attempt has left, a later failure to connect must not say that nothing was sent.
    error: TroupeError | None = None
    while True:
        wait = pause * random.uniform(0.5, 1)
        try:
            response = yield from exchange(address, message, deadline)
        except NotSentError as cause:
            may_repeat, error = True, error or _not_sent(request, listener, cause)
        except AnswerLostError as cause:
            may_repeat, error = request.is_repeatable, _answer_lost(request, cause)
        except DeadlineError:
            may_repeat, error = False, _timed_out(request, timeout)
        else:
            if response.status < 400:
                return response
            # A stored call's result may be a 503 of the function's own.
            is_passing = response.status == 503 and "x-troupe-call-state" not in response.headers
            error = error_for(request.action, response)
            # A turn that lost to another owner of its key has committed nothing.
            may_repeat = is_passing and (request.is_repeatable or error.code == "turn_conflict")
            if (asked := response.headers.get("retry-after", "")).isdecimal():
                wait += int(asked)
        if not may_repeat or time.monotonic() + wait >= give_up_at:
            raise error
        yield wait
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def _not_sent(request: Request, listener: Listener, cause: Exception) -> TroupeError:
    return TroupeError(
        f"{request.action}: the node at {listener.url} cannot be reached ({cause}), so nothing was"
        " sent. Check that it runs, and that no network policy is in the way",
        "not_sent",
    )


def _answer_lost(request: Request, cause: Exception) -> TroupeError:
    return TroupeError(
        f"{request.action}: the connection ended before the answer was complete ({cause})."
        " The request may have taken effect, so repeat it only if that does no harm",
        "answer_lost",
    )


def _timed_out(request: Request, timeout: float | None) -> TroupeError:
    return TroupeError(
        f"{request.action}: there was no answer within {timeout} s, though the request may have"
        " taken effect. To wait longer, raise timeout",
        "timeout",
    )


@functools.cache
def _address(url: str) -> Address:
    parts = urlsplit(url)
    if parts.scheme != "http" or not parts.hostname:
        message = f"the node's URL, {url!r}, is not http://HOST:PORT. Correct its --function-url"
        raise TroupeError(message, "not_configured")
    return parts.hostname, parts.port or 80


def _message(listener: Listener, request: Request) -> bytes:
    headers = {
        "host": urlsplit(listener.url).netloc,
        **_chain(),
        **request.headers,
        "authorization": f"Bearer {listener.token}",
    }
    if request.body or request.method not in ("GET", "HEAD", "DELETE"):
        headers["content-length"] = str(len(request.body))
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    head = f"{request.method} {request.target} HTTP/1.1\r\n{lines}\r\n"
    return head.encode(errors="surrogateescape") + request.body


def _chain() -> dict[str, str]:
    # A `server` command, and a program that a function starts, have no runtime to ask.
    runtime = sys.modules.get("troupe_runtime.call_log")
    header_of = current_headers.get() or (runtime.header_of_call if runtime else None)
    if header_of is None:
        return {}
    return {name: text for name in CHAIN_HEADERS if (text := header_of(name)) and _is_plain(text)}
