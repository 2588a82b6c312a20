"""The memory that a kept-alive connection holds on to after its call."""

import ssl
from collections.abc import Iterator
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPException

from bench import nginx
from bench.deployment import add_backend
from bench.processes import allow_descriptors, await_quiet, rss_megabytes
from bench.report import Row, Target
from bench.trial import Trial
from harness.certificates import Authority
from harness.client import connection_to
from harness.node import Node

PLAIN = 10_000
# Fewer, since each takes a handshake, and tens of kilobytes in this process.
SECURE = 2_000


def answers(connection: HTTPConnection, path: str) -> bool:
    """Whether a call succeeds, and leaves the connection open."""
    try:
        connection.request("GET", path)
        with connection.getresponse() as response:
            response.read()
            return response.status == 200 and not response.will_close
    except (ConnectionError, HTTPException, ssl.SSLError):
        return False


def weigh(node: Node, count: int, title: str, target: Target | None) -> Row:
    with node, ExitStack() as held:
        path = add_backend(node, "static", nginx.backend_command())
        node.get(path).ok()
        await_quiet([node.pid])
        before = rss_megabytes(node.pid)
        connections = [
            held.enter_context(closing(connection_to(node.url, node.tls))) for _ in range(count)
        ]
        outcomes = [answers(connection, path) for connection in connections]
        await_quiet([node.pid])
        after = rss_megabytes(node.pid)
        # A connection that the node had dropped would have cost it nothing.
        outcomes += [answers(connection, path) for connection in connections]
    return Row(
        f"Node RSS for each of {count:,} idle {title}",
        [(after - before) * 1000 / count],
        target,
        "KB",
        errors=outcomes.count(False),
        detail=f"from {before:.1f} MB to {after:.1f} MB",
    )


def measure(trial: Trial) -> Iterator[Row]:
    allow_descriptors(PLAIN + 100)
    flags = ("--keep-alive-timeout", "10m", "--sandbox-mount", nginx.executable().parent)
    yield weigh(Node(trial.scratch / "plain", *flags), PLAIN, "connections", Target("≤", 4))

    authority = Authority(trial.scratch / "authority")
    identity = authority.issue("node", "127.0.0.1")
    pair = ("--tls-cert", identity.certificate, "--tls-key", identity.key)
    secure = Node(trial.scratch / "secure", *flags, *pair).trust(authority.certificate)
    yield weigh(secure, SECURE, "TLS connections", None)
