"""Takes the chosen measures and prints their table."""

import argparse
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import report
from bench.measures import (
    alarms,
    apply,
    apps,
    backlog,
    build,
    catalog,
    cluster,
    cold,
    connections,
    crowd,
    durable,
    durable_start,
    failover,
    growth,
    guarded,
    hello,
    http2,
    idle,
    idle_keys,
    jetstream,
    keyed,
    large_package,
    log_cost,
    log_search,
    observed,
    pod_crowd,
    reload,
    routes,
    scale_out,
    split,
    storm,
    stream,
    timers,
    update,
    warm,
    workflows,
)
from bench.report import Row
from bench.trial import Trial

MEASURES: dict[str, Callable[[Trial], Iterator[Row]]] = {
    "warm": warm.measure,
    "http2": http2.measure,
    "observed": observed.measure,
    "guarded": guarded.measure,
    "hello": hello.measure,
    "logging": log_cost.measure,
    "log-search": log_search.measure,
    "apps": apps.measure,
    "reload": reload.measure,
    "update": update.measure,
    "cold": cold.measure,
    "storm": storm.measure,
    "crowd": crowd.measure,
    "scale-out": scale_out.measure,
    "idle": idle.measure,
    "catalog": catalog.measure,
    "connections": connections.measure,
    "routes": routes.measure,
    "growth": growth.measure,
    "stream": stream.measure,
    "large-package": large_package.measure,
    "apply": apply.measure,
    "jetstream": jetstream.measure,
    "durable": durable.measure,
    "durable-start": durable_start.measure,
    "backlog": backlog.measure,
    "keyed": keyed.measure,
    "workflows": workflows.measure,
    "idle-keys": idle_keys.measure,
    "alarms": alarms.measure,
    "timers": timers.measure,
    "cluster": cluster.measure,
    "pod-crowd": pod_crowd.measure,
    "split": split.measure,
    "failover": failover.measure,
    "build": build.measure,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--skip", action="append", default=[], metavar="NAME")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--seconds", type=int, default=2)
    arguments = parser.parse_args()
    for name in arguments.names + arguments.skip:
        if name not in MEASURES:
            parser.error(f"unknown measure '{name}'; choose from {', '.join(MEASURES)}")
    if min(arguments.rounds, arguments.seconds) < 1:
        parser.error("--rounds and --seconds must be at least 1")
    arguments.names = [name for name in arguments.names or MEASURES if name not in arguments.skip]
    if not arguments.names:
        parser.error("every measure is skipped")
    return arguments


def take(name: str, rounds: int, seconds: int) -> Iterator[Row]:
    """Yields a measure's rows. One that breaks ends in a failed row, and the others still run."""
    print(f"==> Measuring {name}", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="troupe-bench-") as scratch:
        try:
            yield from MEASURES[name](Trial(Path(scratch), rounds, seconds))
        except Exception as error:
            traceback.print_exc()
            yield Row(name, [], errors=1, detail=f"did not finish: {type(error).__name__}")


def main() -> int:
    arguments = parse_arguments()
    rows = [
        row for name in arguments.names for row in take(name, arguments.rounds, arguments.seconds)
    ]
    print(report.table(rows), report.hardware(), sep="\n\n")
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
