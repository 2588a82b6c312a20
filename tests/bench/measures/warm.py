"""Warm calls: Troupe, nginx and HAProxy take turns to proxy the very same static backend."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from statistics import median

from bench import arrivals, haproxy, nginx, proxying
from bench.deployment import add_backend
from bench.processes import on_cores, two_cores
from bench.proxying import CONNECTIONS, Sample, costs, errors, rates
from bench.report import Row, Target
from bench.servers import Server
from bench.trial import Trial, interleave, ratios

PEERS = {"nginx": nginx.proxy, "HAProxy": haproxy.proxy}
# Far below what any of them can take, and within what the client can time.
ARRIVALS_PER_SECOND = 5000
# Ahead by more than the noise of a median.
LEAD = 1.05


def throughput_rows(peer: str, samples: Mapping[str, list[Sample]]) -> Iterator[Row]:
    ours, theirs = samples["Troupe"], samples[peer]
    yield Row(
        f"Warm requests/s, as a share of {peer}'s",
        ratios(rates(ours), rates(theirs)),
        Target("≥", LEAD),
        errors=errors(ours + theirs),
        detail=f"{median(rates(ours)):,.0f} against {median(rates(theirs)):,.0f}",
    )
    yield Row(
        f"Warm CPU per request, as a share of {peer}'s",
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


def measure(trial: Trial) -> Iterator[Row]:
    with ExitStack() as running:
        with on_cores(two_cores()[0]):
            node = running.enter_context(proxying.new_node(trial.scratch / "data"))
            path = add_backend(node, "static", nginx.backend_command())
            backend_port = int(node.get(path).ok().text)
            proxies = {"Troupe": Server(node.pid, node.url)} | {
                name: running.enter_context(start(trial.scratch, backend_port, CONNECTIONS))
                for name, start in PEERS.items()
            }
        running.enter_context(on_cores(proxying.assign_cores(node)))
        flat_out = {
            name: partial(proxying.sample, proxy.pid, proxy.url + path, trial.seconds)
            for name, proxy in proxies.items()
        }
        paced = {
            name: partial(
                arrivals.run, proxy.url + path, CONNECTIONS, ARRIVALS_PER_SECOND, trial.seconds
            )
            for name, proxy in proxies.items()
        }
        samples, runs = interleave(trial.rounds, flat_out), interleave(trial.rounds, paced)
    for peer in PEERS:
        yield from throughput_rows(peer, samples)
        yield latency_row(peer, runs)
