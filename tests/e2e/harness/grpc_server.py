"""The program of a `server` function that speaks gRPC, with plain bytes as its messages.

It serves the methods of `METHODS` under the name of the service in its argument.
"""

import json
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.request import urlopen

import grpc


def describe(_: bytes, call: Any) -> bytes:
    call.send_initial_metadata([("early", "1")])
    call.set_trailing_metadata([("late", "2"), ("late-bin", b"\0\xff")])
    account = {
        "worker": WORKER,
        "peer": call.peer(),
        "metadata": [(name, repr(value)) for name, value in call.invocation_metadata()],
        "seconds": call.time_remaining(),
    }
    return json.dumps(account).encode()


def count(request: bytes, call: Any) -> Iterator[bytes]:
    """Sends that many messages, and then fails."""
    yield from (b"%d" % number for number in range(int(request)))
    call.abort(grpc.StatusCode.OUT_OF_RANGE, "no more: 100% übrig")


def join(requests: Iterator[bytes], _: Any) -> bytes:
    return b"".join(requests)


def echo(requests: Iterator[bytes], call: Any) -> Iterator[bytes]:
    """Visits the gate in the metadata `afterwards` once the call has ended, in whatever way."""
    if gate := dict(call.invocation_metadata()).get("afterwards"):
        call.add_callback(lambda: urlopen(f"{gate}?worker={WORKER}").close())
    yield from requests


def die(_: bytes, __: Any) -> bytes:
    os._exit(1)


METHODS = {
    "Describe": grpc.unary_unary_rpc_method_handler(describe),
    "Count": grpc.unary_stream_rpc_method_handler(count),
    "Join": grpc.stream_unary_rpc_method_handler(join),
    "Echo": grpc.stream_stream_rpc_method_handler(echo),
    "Die": grpc.unary_unary_rpc_method_handler(die),
}

if __name__ == "__main__":
    WORKER = os.urandom(8).hex()
    service = grpc.method_handlers_generic_handler(sys.argv[1], METHODS)
    server = grpc.server(ThreadPoolExecutor(32), [service])
    server.add_insecure_port(f"0.0.0.0:{os.environ['PORT']}")
    server.start()
    server.wait_for_termination()
