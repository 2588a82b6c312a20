"""gRPC, from grpcio's client to its server in a `server` function."""

import io
import json
import queue
import random
import zipfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import grpc
import pytest
import typing_extensions
from grpc import StatusCode

from harness import grpc_server, own_server, resources
from harness.admin import details_after
from harness.certificates import Authority
from harness.edge import curl
from harness.node import Node
from harness.space import Space
from harness.waiting import PATIENCE, Stopwatch, eventually, settles

local = pytest.mark.local


@cache
def package():
    """The server with grpcio itself, so that nothing has to be built."""
    library = Path(grpc.__file__).parent
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.write(grpc_server.__file__, "server.py")
        archive.write(typing_extensions.__file__, "typing_extensions.py")
        for path in library.rglob("*"):
            archive.write(path, path.relative_to(library.parent))
    return buffer.getvalue()


class Service:
    """A function, and a client that has one connection to it."""

    def __init__(self, function, channel):
        self.function = function
        self.channel = channel

    def call(self, kind, method, request, **options):
        stub = getattr(self.channel, kind)(f"/{self.function.space.namespace}.Test/{method}")
        return stub(request, **{"timeout": PATIENCE, **options})

    def describe(self, **options):
        return json.loads(self.call("unary_unary", "Describe", b"", **options))

    def converse(self, **options):
        """Opens a stream that echoes. Returns a queue to send with, and the answers."""
        outbox = queue.SimpleQueue()
        answers = self.call("stream_stream", "Echo", iter(outbox.get, None), **options)
        answers.add_done_callback(lambda _: outbox.put(None))
        outbox.put(b"hello")
        assert next(answers) == b"hello"
        return outbox, answers


@contextmanager
def serving(space, authority=None, code=None, **spec):
    name = f"{space.namespace}.Test"
    code = code or resources.stored(space.api.upload(package()))
    spec.setdefault("run", f"python server.py {name}")
    function = space.deploy(code=code, env="python", handler="server", **spec)
    space.route("grpc", prefix=f"/{name}", keepPrefix=True, methods=["POST"])
    url = urlsplit(space.installation.url)
    address = f"ipv4:{url.hostname}:{url.port or 80}"
    options = [("grpc.enable_http_proxy", 0), ("grpc.enable_retries", 0)]
    if authority:
        credentials = grpc.ssl_channel_credentials(authority.certificate.read_bytes())
        channel = grpc.secure_channel(address, credentials, options)
    else:
        channel = grpc.insecure_channel(address, options)
    with channel:
        yield Service(function, channel)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """With one worker, on a node with TLS."""
    authority = Authority(tmp_path_factory.mktemp("authority"))
    pair = authority.issue("node", "127.0.0.1")
    flags = ["--tls-cert", pair.certificate, "--tls-key", pair.key]
    with (
        Node(tmp_path_factory.mktemp("node"), *flags) as node,
        serving(Space(node), authority, concurrency=1) as shared,
    ):
        yield shared


def failure_of(action, *arguments, **options):
    with pytest.raises(grpc.RpcError) as failure:
        action(*arguments, **options)
    return failure.value


@pytest.mark.cluster
@pytest.mark.sanitize
def test_all_four_kinds_of_call_reach_a_server(space):
    with serving(space) as service:
        assert service.describe()["worker"]
        assert service.call("stream_unary", "Join", iter([b"a", b"", b"b"])) == b"ab"

        numbers = service.call("unary_stream", "Count", b"3")
        assert [next(numbers) for _ in range(3)] == [b"0", b"1", b"2"]

        outbox, answers = service.converse()
        for word in (b"one", b"two"):
            outbox.put(word)
            assert next(answers) == word
        outbox.put(None)
        assert (list(answers), answers.code()) == ([], StatusCode.OK)


@local
def test_metadata_and_the_deadline_pass(service):
    stub = service.channel.unary_unary(f"/{service.function.space.namespace}.Test/Describe")
    sent = [("colour", "red"), ("colour", "blue"), ("key-bin", b"\0\xff")]

    answer, call = stub.with_call(b"", metadata=sent, timeout=1000)

    account = json.loads(answer)
    received = [tuple(pair) for pair in account["metadata"]]
    assert all((name, repr(value)) in received for name, value in sent), received
    assert ("x-forwarded-proto", "'https'") in received
    assert 0 < account["seconds"] < 1100
    assert {"early", "x-fission-request-id"} <= dict(call.initial_metadata()).keys()
    assert dict(call.trailing_metadata()) == {"late": "2", "late-bin": b"\0\xff"}


@local
@pytest.mark.parametrize("messages", [0, 1000])
def test_a_servers_error_arrives_after_its_messages(service, messages):
    received = []

    error = failure_of(received.extend, service.call("unary_stream", "Count", b"%d" % messages))

    assert received == [b"%d" % number for number in range(messages)]
    assert (error.code(), error.details()) == (StatusCode.OUT_OF_RANGE, "no more: 100% übrig")


def test_only_a_status_that_blames_the_server_counts_as_its_failure(space):
    with serving(space) as service:
        errors = [failure_of(list, service.call("unary_stream", "Count", n)) for n in (b"1", b"x")]

    assert [error.code() for error in errors] == [StatusCode.OUT_OF_RANGE, StatusCode.UNKNOWN]
    [failure] = details_after(service.function, 2)["failures"]
    assert "gRPC status 2" in failure["cause"]


@local
@pytest.mark.sanitize
def test_messages_far_beyond_the_windows_pass_on_several_streams_at_once(service):
    messages = [random.Random(seed).randbytes(2 * 2**20) for seed in range(2)]

    streams = [service.call("stream_stream", "Echo", iter(messages)) for _ in range(3)]

    for answers in reversed(streams):
        assert list(map(resources.digest, answers)) == list(map(resources.digest, messages))


@local
def test_a_connection_to_the_worker_serves_call_after_call(service):
    peers = [service.describe()["peer"] for _ in range(50)]

    # One on which the server has said anything meanwhile, such as a ping, is not used again.
    assert len(set(peers)) < 25


@local
@pytest.mark.sanitize
def test_a_cancel_reaches_the_server_and_frees_the_slot_of_that_call_alone(service, witness):
    ended = witness.counter()
    outbox, bystander = service.converse()
    _, cancelled = service.converse(metadata=[("afterwards", ended.url)])
    settles(service.function.slots_in_use, 2)

    cancelled.cancel()

    assert ended.visit().worker == service.describe()["worker"]
    settles(service.function.slots_in_use, 1)
    outbox.put(b"still here")
    assert next(bystander) == b"still here"
    bystander.cancel()


@local
@pytest.mark.sanitize
def test_a_deadline_ends_the_call_and_frees_its_slot(service):
    worker = service.describe()["worker"]
    silence = queue.SimpleQueue()

    error = failure_of(service.call, "stream_unary", "Join", iter(silence.get, None), timeout=0.2)

    silence.put(None)
    assert error.code() == StatusCode.DEADLINE_EXCEEDED
    settles(service.function.slots_in_use, 0)
    assert service.describe()["worker"] == worker


@local
def test_a_method_or_a_service_that_is_not_there_is_unimplemented(service):
    unrouted = service.channel.unary_unary("/other.Service/Describe")

    errors = [failure_of(service.call, "unary_unary", "Absent", b""), failure_of(unrouted, b"")]

    assert [error.code() for error in errors] == [StatusCode.UNIMPLEMENTED] * 2


@local
@pytest.mark.extended
def test_a_server_that_dies_fails_its_calls_and_is_replaced(service):
    worker = service.describe()["worker"]
    _, answers = service.converse()

    assert failure_of(service.call, "unary_unary", "Die", b"").code() == StatusCode.UNKNOWN

    assert failure_of(next, answers).code() == StatusCode.INTERNAL
    eventually(lambda: not service.function.workers(), "the worker to be given up")
    assert service.describe()["worker"] != worker


@local
@pytest.mark.extended
def test_only_the_functions_limit_ends_a_silent_stream_and_the_worker_is_spared(own_space):
    space = own_space("--client-timeout", "100ms")
    with serving(space, streaming={"idleTimeoutSeconds": 3}) as service:
        worker = service.describe()["worker"]
        clock = Stopwatch()
        _, answers = service.converse()

        assert failure_of(next, answers).code() == StatusCode.INTERNAL

        assert clock.seconds >= 3
        assert service.describe()["worker"] == worker


@pytest.mark.sanitize
def test_a_server_without_http2_fails_the_call_and_keeps_its_worker(space):
    code = resources.zipped({"server.py": Path(own_server.__file__).read_text()})
    with serving(space, code=code, run="python server.py") as service:
        worker = service.function.worker()

        assert failure_of(service.describe).code() == StatusCode.UNKNOWN

        assert service.function.worker() == worker


@local
@pytest.mark.sanitize
def test_a_plain_request_to_a_grpc_server_fails_and_keeps_its_worker(service):
    worker = service.describe()["worker"]
    url = service.function.space.installation.url + service.function.path

    assert curl(url, "--insecure", "--include").startswith(b"HTTP/2 500")

    assert service.describe()["worker"] == worker
