"""Tells from a callable's parameters how it wants to be called."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

APP_FORMATS = ("wsgi", "asgi")
DESCRIPTIONS = {
    "wsgi": "a WSGI app",
    "asgi": "an ASGI app",
    "flask-request": "a Functions Framework function",
    "lambda": "a Lambda handler",
}


def accepts(function: Callable[..., Any], arguments: int) -> bool:
    signature = _signature(function)
    if signature is None:
        return True
    try:
        signature.bind(*range(arguments))
    except TypeError:
        return False
    return True


def required_parameters(function: Callable[..., Any]) -> list[str]:
    signature = _signature(function)
    return [
        name
        for name, parameter in (signature.parameters.items() if signature else ())
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def format_of(function: Callable[..., Any]) -> str | None:
    """The handler format that `function` is written for, if it shows."""
    # Functions Framework's decorators hide the parameters, but list what they decorate.
    registry = sys.modules.get("functions_framework._function_registry")
    if getattr(function, "__name__", None) in getattr(registry, "REGISTRY_MAP", ()):
        return "flask-request"
    return format_of_parameters(required_parameters(function))


def format_of_parameters(names: list[str]) -> str | None:
    match [name.strip("_") for name in names]:
        case ["ws" | "websocket" | "socket", _]:
            return None
        case [_, "start_response"] | ["environ", _]:
            return "wsgi"
        case ["scope", _, _] | [_, "receive", "send"]:
            return "asgi"
        case ["event" | "evt", _] | [_, "context" | "lambda_context"]:
            return "lambda"
        case ["request" | "req"]:
            return "flask-request"
    return None


def wrong_format(name: str, actual: str) -> str:
    return f"{name} is {DESCRIPTIONS[actual]}. Use --handler {actual}"


def _signature(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        # A decorator may supply the arguments of the function that it wraps.
        return inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # Compiled functions may have no signature.
        return None
