"""Warm calls: Troupe, nginx and HAProxy take turns to proxy the very same static backend."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from bench import arrivals, haproxy, lean, nginx, proxying
from bench.deployment import add_backend
from bench.processes import on_cores, two_cores
from bench.proxying import CONNECTIONS, Sample, costs, errors, rates
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness.servers import Server

PEERS = {"nginx": nginx.proxy, "HAProxy": haproxy.proxy}
# Far below what any of them can take, and within what the client can time.
ARRIVALS_PER_SECOND = 5000
# Ahead by more than the noise of a median.
LEAD = 1.05


def throughput_rows(peer: str, samples: Mapping[str, list[Sample]], how: str = "") -> Iterator[Row]:
    ours, theirs = samples["Troupe"], samples[peer]
    yield Row(
        f"Warm requests/s{how}, as a share of {peer}'s",
        ratios(rates(ours), rates(theirs)),
        Target("≥", LEAD),
        errors=errors(ours + theirs),
        detail=f"{median(rates(ours)):,.0f} against {median(rates(theirs)):,.0f}",
    )
    yield Row(
        f"Warm CPU per request{how}, as a share of {peer}'s",
        ratios(costs(ours), costs(theirs)),
        Target("≤", round(1 / LEAD, 2)),
        detail=f"{median(costs(ours)):.1f} µs against {median(costs(theirs)):.1f} µs",
    )


def latency_row(peer: str, runs: Mapping[str, list[arrivals.Latencies]]) -> Row:
    ours, theirs = ([arrivals.p99(run.seconds) * 1e6 for run in runs[n]] for n in ("Troupe", peer))
    return Row(
        f"Warm p99 at {ARRIVALS_PER_SECOND:,} requests/s, as a share of {peer}'s",
        ratios(ours, theirs),
        Target("≤", 1),
        errors=sum(run.errors for run in runs["Troupe"] + runs[peer]),
        detail=f"{median(ours):.0f} µs against {median(theirs):.0f} µs",
    )


@contextmanager
def proxies_of(backend: list[str], folder: Path) -> Iterator[dict[str, Server]]:
    """Each URL leads to the backend. Meanwhile, the caller is on the backend's core."""
    folder.mkdir()
    with ExitStack() as running:
        with on_cores(two_cores()[0]):
            node = running.enter_context(proxying.new_node(folder / "data"))
            path = add_backend(node, "static", backend)
            backend_port = int(node.get(path).ok().text)
            servers = {"Troupe": Server(node.pid, node.url)} | {
                name: running.enter_context(start(folder, backend_port, CONNECTIONS))
                for name, start in PEERS.items()
            }
        running.enter_context(on_cores(proxying.assign_cores(node)))
        yield {name: Server(one.pid, one.url + path) for name, one in servers.items()}


def measure(trial: Trial) -> Iterator[Row]:
    def briefly(proxy: Server) -> Sample:
        return lean.sample(proxy.pid, proxy.url, trial.seconds)

    def paced(proxy: Server) -> arrivals.Latencies:
        return arrivals.run(proxy.url, CONNECTIONS, ARRIVALS_PER_SECOND, trial.seconds)

    def under_wrk(proxy: Server) -> Sample:
        return proxying.sample(proxy.pid, proxy.url, trial.seconds)

    with proxies_of(lean.backend_command(), trial.scratch / "lean") as proxies:
        samples = interleave(
            trial.rounds * lean.CUTS_PER_ROUND, {n: partial(briefly, p) for n, p in proxies.items()}
        )
        # A p99 is far less steady than a rate.
        runs = interleave(trial.rounds * 2, {n: partial(paced, p) for n, p in proxies.items()})
    for peer in PEERS:
        yield from throughput_rows(peer, samples)
        yield latency_row(peer, runs)

    with proxies_of(nginx.backend_command(), trial.scratch / "usual") as proxies:
        samples = interleave(trial.rounds, {n: partial(under_wrk, p) for n, p in proxies.items()})
    for peer in PEERS:
        yield from throughput_rows(peer, samples, " from wrk to nginx")
