"""Servers that take spans over OTLP, and decode them with OpenTelemetry's own definitions.

Those packages are imported where they are used, so that collecting the tests stays quick.
"""

import ssl
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from harness.background import InBackground
from harness.certificates import Identity
from harness.waiting import eventually


@dataclass(frozen=True)
class Span:
    """Ids are in hex, as in `traceparent`, and times in nanoseconds since the epoch."""

    name: str
    kind: str
    trace: str
    id: str
    parent: str
    start: int
    end: int
    attributes: dict[str, object]
    error: str | None
    resource: dict[str, object]


@dataclass(frozen=True)
class Export:
    path: str
    headers: dict[str, str]  # By their names in lower case.


@dataclass
class Collector:
    """While `answering` is clear, an export is recorded and then hangs."""

    url: str = ""
    exports: list[Export] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    answering: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.answering.set()

    @property
    def variables(self) -> dict[str, str]:
        """Those with which a node sends its spans here at once."""
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url, "OTEL_BSP_SCHEDULE_DELAY": "1"}

    def trace(self, trace_id: str, size: int) -> dict[str, Span]:
        """Waits until the trace has that many spans, and returns them by name."""

        def found() -> list[Span]:
            return [span for span in self.spans if span.trace == trace_id]

        eventually(lambda: len(found()) >= size, f"{size} spans of {trace_id}")
        assert len(found()) == size, found()
        return {span.name: span for span in found()}

    def keep(self, request: Any) -> None:
        for source in request.resource_spans:
            resource = _attributes(source.resource.attributes)
            for scope in source.scope_spans:
                self.spans += [_span(each, resource) for each in scope.spans]


class HttpCollector(InBackground, Collector):
    """Answers with each of `refusals` in turn before it takes any span."""

    def __init__(self, *refusals: int, tls: ssl.SSLContext | None = None) -> None:
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

        super().__init__()
        collector, statuses = self, iter(refusals)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                headers = {name.lower(): value for name, value in self.headers.items()}
                collector.exports.append(Export(self.path, headers))
                collector.answering.wait()
                if (status := next(statuses, 200)) == 200:
                    collector.keep(trace_service_pb2.ExportTraceServiceRequest.FromString(body))
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_: object) -> None:
                pass

        self._server = server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"

    def __exit__(self, *details: object) -> None:
        self.answering.set()
        super().__exit__(*details)


class GrpcCollector(Collector):
    """Answers with each of `refusals`, the names of status codes, before it takes any span.

    With `in_trailers`, a refusal follows the response's headers instead of being among them.
    """

    def __init__(
        self, *refusals: str, identity: Identity | None = None, in_trailers: bool = False
    ) -> None:
        import grpc
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

        super().__init__()
        collector, statuses = self, iter(refusals)

        class Service:
            def Export(self, request: Any, context: Any) -> object:  # noqa: N802
                collector.exports.append(Export("", dict(context.invocation_metadata())))
                if in_trailers:
                    context.send_initial_metadata(())
                if status := next(statuses, None):
                    context.abort(grpc.StatusCode[status], "told to refuse")
                collector.keep(request)
                return trace_service_pb2.ExportTraceServiceResponse()

        self._server = grpc.server(ThreadPoolExecutor(1))
        register: Any = trace_service_pb2_grpc.add_TraceServiceServicer_to_server
        register(Service(), self._server)
        if identity:
            pair = identity.key.read_bytes(), identity.certificate.read_bytes()
            port = self._server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
        else:
            port = self._server.add_insecure_port("127.0.0.1:0")
        self.url = f"{'https' if identity else 'http'}://127.0.0.1:{port}"

    @property
    def variables(self) -> dict[str, str]:
        return {**super().variables, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop(None).wait()


def _attributes(pairs: Iterable[Any]) -> dict[str, object]:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


def _span(span: Any, resource: dict[str, object]) -> Span:
    return Span(
        span.name,
        span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_").lower(),
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex(),
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        _attributes(span.attributes),
        span.status.message if span.status.code == span.status.STATUS_CODE_ERROR else None,
        resource,
    )
