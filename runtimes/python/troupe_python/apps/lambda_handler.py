"""Calls `handler(event, context)` in surroundings like AWS Lambda's."""

import logging
import os
import sys
import time
import traceback
import uuid
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from troupe_python.apps.entry_point import AppEntryPoint
from troupe_python.apps.lambda_event import ACCOUNT_ID, Answer, make_event, read_result
from troupe_python.causes import note_error
from troupe_runtime.request_headers import stop_reporting_dropped

if TYPE_CHECKING:
    from troupe_python.worker import Worker

NAME_VARIABLE = "AWS_LAMBDA_FUNCTION_NAME"
UNKNOWN_NAME = "function"
FAILURE = Answer(
    "500 Internal Server Error",
    [("Content-Type", "application/json")],
    b'{"message":"Internal Server Error"}',
)


class LambdaContext:
    def __init__(self, request_id: str, seconds: float) -> None:
        get = os.environ.get
        self.aws_request_id = request_id
        self.function_name = name = get(NAME_VARIABLE)
        self.function_version = get("AWS_LAMBDA_FUNCTION_VERSION")
        self.memory_limit_in_mb = get("AWS_LAMBDA_FUNCTION_MEMORY_SIZE")
        self.log_group_name = get("AWS_LAMBDA_LOG_GROUP_NAME")
        self.log_stream_name = get("AWS_LAMBDA_LOG_STREAM_NAME")
        region = get("AWS_REGION", "us-east-1")
        self.invoked_function_arn = f"arn:aws:lambda:{region}:{ACCOUNT_ID}:function:{name}"
        self.identity = self.client_context = self.tenant_id = None
        self._deadline = time.monotonic() + seconds

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self._deadline - time.monotonic()) * 1000))

    def log(self, message: object) -> None:
        sys.stdout.write(str(message))


def prepare_for_lambda(entry: AppEntryPoint, folder: str, function_name: str) -> None:
    """Runs before the import. AWS_REGION is left alone: a guess would send clients astray."""
    name = os.environ.setdefault(NAME_VARIABLE, function_name or UNKNOWN_NAME)
    defaults = {
        "AWS_EXECUTION_ENV": "AWS_Lambda_python{}.{}".format(*sys.version_info),
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "128",
        "AWS_LAMBDA_FUNCTION_TIMEOUT": "60",
        "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
        "AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand",
        "AWS_LAMBDA_LOG_GROUP_NAME": f"/aws/lambda/{name}",
        "AWS_LAMBDA_LOG_STREAM_NAME": f"{time.strftime('%Y/%m/%d')}/[$LATEST]{uuid.uuid4().hex}",
        "LAMBDA_TASK_ROOT": folder,
        # X-Ray's client complains without a trace, and sends nothing for one that is not sampled.
        "_X_AMZN_TRACE_ID": f"Root=1-{0:08}-{0:024};Parent={0:016};Sampled=0",
        "_HANDLER": f"{entry.module}.{entry.name}",
    }
    for variable, value in defaults.items():
        os.environ.setdefault(variable, value)
    # Lambda gives the root logger a handler, so handlers only set its level.
    level = os.environ.get("AWS_LAMBDA_LOG_LEVEL", "WARNING").replace("TRACE", "DEBUG")
    logging.basicConfig(stream=sys.stdout, format="[%(levelname)s]\t%(message)s", level=level)


def serve_lambda(handler: Callable[..., Any], worker: "Worker") -> WSGIApplication:
    seconds = float(os.environ["AWS_LAMBDA_FUNCTION_TIMEOUT"])
    stop_reporting_dropped()

    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request_id = environ.get("HTTP_X_FISSION_REQUEST_ID") or str(uuid.uuid4())
        _learn_name(environ)
        if "asyncio" in sys.modules and not worker.main_thread.is_current():
            from troupe_python.shared_loop import thread_loop

            thread_loop()  # Mangum expects one, and only the main thread gets it by itself.
        event, context = make_event(environ, request_id), LambdaContext(request_id, seconds)
        try:
            answer = read_result(worker.resolve(handler(event, context)))
        except BaseException as error:
            note_error(error)
            traceback.print_exc()
            answer = FAILURE
        sys.stdout.flush()
        headers = answer.headers
        if environ["REQUEST_METHOD"] != "HEAD":
            headers = [field for field in headers if field[0].lower() != "content-length"]
        start_response(answer.status, headers)
        return [answer.body]

    return call


def _learn_name(environ: WSGIEnvironment) -> None:
    """For a load call that did not name the function."""
    name = environ.get("HTTP_X_FISSION_FUNCTION_NAME")
    if name and os.environ.get(NAME_VARIABLE) == UNKNOWN_NAME:
        os.environ[NAME_VARIABLE] = name
