"""HTTP/2: Troupe and nginx take turns to proxy h2load's requests to the very same backend."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from bench import h2load, lean, nginx, proxying
from bench.deployment import add_backend
from bench.processes import cpu_seconds, on_cores, two_cores
from bench.proxying import CONNECTIONS, Sample, costs, errors, rates
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness.certificates import Authority
from harness.node import Node
from harness.servers import Server

# On each connection, so that as many calls are open as in the measure `warm`.
STREAMS = 8


@contextmanager
def proxies_in(folder: Path, is_secure: bool) -> Iterator[dict[str, Server]]:
    """Each URL leads to the backend. Meanwhile, the caller is on the backend's core."""
    authority = Authority(folder)
    pair = authority.issue("proxy", "127.0.0.1") if is_secure else None
    flags = ["--tls-cert", pair.certificate, "--tls-key", pair.key] if pair else []
    node = Node(folder / "data", "--io-threads", 1, *flags).trust(authority.certificate)
    with ExitStack() as running:
        with on_cores(two_cores()[0]):
            running.enter_context(node)
            path = add_backend(node, "static", lean.backend_command())
            backend_port = int(node.get(path).ok().text)
            peer = running.enter_context(nginx.http2_proxy(folder, backend_port, CONNECTIONS, pair))
        running.enter_context(on_cores(proxying.assign_cores(node)))
        peer_url = peer.url.replace("http:", "https:") if pair else peer.url
        yield {
            "Troupe": Server(node.pid, node.url + path),
            "nginx": Server(peer.pid, peer_url + path),
        }


def sample(proxy: Server, seconds: int) -> Sample:
    before = cpu_seconds(proxy.pid)
    load = h2load.run(proxy.url, CONNECTIONS // STREAMS, STREAMS, seconds)
    return Sample(load, (cpu_seconds(proxy.pid) - before) * 1e6 / load.requests)


def measure(trial: Trial) -> Iterator[Row]:
    for how, is_secure in (("without TLS", False), ("with TLS", True)):
        with proxies_in(trial.scratch / ("tls" if is_secure else "plain"), is_secure) as proxies:
            samples = interleave(
                trial.rounds, {n: partial(sample, p, trial.seconds) for n, p in proxies.items()}
            )
        ours, theirs = samples["Troupe"], samples["nginx"]
        yield Row(
            f"HTTP/2 requests/s {how}, as a share of nginx's",
            ratios(rates(ours), rates(theirs)),
            Target("≥", 1),
            errors=errors(ours + theirs),
            detail=f"{median(rates(ours)):,.0f} against {median(rates(theirs)):,.0f}; "
            f"CPU per request {median(costs(ours)):.1f} µs against {median(costs(theirs)):.1f} µs",
        )
