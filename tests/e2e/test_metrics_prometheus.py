"""Prometheus' own tools take a node's metrics, and the panels of Fission's dashboards work."""

import re

import pytest

from harness import resources
from harness.binary import REPOSITORY
from harness.ledger import ASYNC, LATER
from harness.metrics import metrics
from harness.prometheus import Prometheus, promtool_remarks
from harness.waiting import settles

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local

MANUAL = REPOSITORY / "docs" / "monitoring.md"


def documented_queries():
    return re.findall(r"\? \| `(.*)` \|", MANUAL.read_text())


def documented_metrics():
    tables = "\n".join(line for line in MANUAL.read_text().splitlines() if line.startswith("| `"))
    return set(re.findall(r"`((?:fission|troupe|http|process)_\w+)`", tables))


def test_promtool_accepts_every_metric_and_the_manual_lists_them(own_space, nats, new_queue):
    space = own_space()
    assert promtool_remarks(metrics(space).text) == []
    space.deploy().call(do="die")
    space.deploy("broken", "not JSON").call()
    queue = new_queue(nats, within=space).prepare()
    queue.subscribe()
    queue.deliver(b"one")
    space.get("/fn/hello", ASYNC | LATER).ok()

    def families_with_series():
        now = metrics(space)
        families = re.findall(r"^# TYPE (\w+)", now.text, re.MULTILINE)
        return {name for name in families if now.select(name) or now.select(f"{name}_count")}

    settles(lambda: families_with_series() ^ documented_metrics(), set())
    assert promtool_remarks(metrics(space).text) == []


def test_promtool_would_object():
    assert promtool_remarks("# TYPE calls counter\ncalls 1\n") != []


@pytest.mark.extended
def test_prometheus_answers_the_questions_of_fissions_dashboards(own_space, witness, tmp_path):
    space = own_space()
    hello = space.deploy(requestsPerPod=2)
    space.deploy("unused", secrets=space.references("absent"))
    space.timers.create(resources.timer("yearly", "@yearly"))
    space.api.upload(b"a" * 1000)
    space.get("/fn/hello", {"X-Fission-Invoke-Mode": "async", "X-Troupe-Delay": "1h"})
    mine = f'{{function_name=~"hello", function_namespace=~"{space.namespace}"}}'
    overhead, duration = "fission_function_overhead_seconds", "http_requests_duration_seconds"

    with Prometheus(tmp_path, space.installation.admin_url, namespace="fission") as prometheus:
        hello.call(status=500)
        hello.call(do="die")
        hello.call().ok()
        prometheus.catch_up()
        # From here on, each counter grows.
        hello.call(do="die")
        for _ in range(3):
            hello.call(do="linger", seconds=0.11).ok()
        gate = witness.gate()
        hello.begin(visit=gate)
        gate.visit()
        prometheus.catch_up()

        value, by = prometheus.value, prometheus.by
        assert by("code", f"fission_function_calls_total{mine}") == {"200": 4, "500": 3}
        assert by("code", f"fission_function_errors_total{mine}") == {"500": 3}
        assert value(f"fission_function_cold_starts_total{mine}") == 3
        for counter in ("calls", "errors", "cold_starts"):
            assert value(f"min(increase(fission_function_{counter}_total{mine}[1m]))") >= 1
        assert by("function_name", "count by (function_name) (fission_function_calls_total)") == {
            "hello": 2
        }

        buckets = f'sum by (le, code) (rate({overhead}_bucket{{code="200"}}[1m]))'
        assert value(f"histogram_quantile(0.99, {buckets})") > 0.1
        assert value(f"sum({overhead}_sum / {overhead}_count)") > 0.33 / 4
        assert by("path", f"{duration}_sum / {duration}_count")[hello.path] > 0.33 / 7
        good, every = 'http_requests_total{code=~"20.*"}', "http_requests_total"
        assert value(f"sum({good}) / sum({every})") == pytest.approx(4 / 7)
        assert 0 < value(f"sum(rate({good}[1m])) / sum(rate({every}[1m]))") < 1
        assert value('sum(http_requests_in_flight{namespace="fission"})') == 1

        assert (value("fission_archives"), value("sum(fission_archive_memory_bytes)")) == (1, 1000)
        assert value("fission_mqt_subscriptions") == 0
        unfiltered = [re.sub(r" (>|==) \d+", "", each) for each in documented_queries()]
        assert [bool(prometheus.query(each)) for each in unfiltered] == [True] * 10
        assert "level=warn" not in prometheus.log()
