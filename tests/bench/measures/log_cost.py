"""A function that logs a line in each call, against a silent one.

As in the hello measure, the worker has a core to itself. The node, which stores the lines, shares
another with wrk.
"""

from collections.abc import Iterator
from functools import partial
from statistics import median

from bench import wrk
from bench.deployment import NAMESPACE, add_environment, add_function, settle
from bench.languages import LANGUAGES, Language
from bench.processes import on_cores, pin, two_cores
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness.node import Node

CONNECTIONS = 8
LINE = "order 1234 of customer 5678 was paid by card"
CODE = {
    "python": """
import time
def main():
    {work}
    {log}
    return "hello"
""",
    "nodejs": """
module.exports = async () => {{
  {work}
  {log}
  return {{ status: 200, body: "hello" }};
}};
""",
}
LOG = {"python": f'print("{LINE}")', "nodejs": f'console.log("{LINE}");'}
WORK = {
    "does nothing else": {"python": "", "nodejs": ""},
    "computes for 1 ms": {
        "python": "end = time.thread_time() + 0.001\n    while time.thread_time() < end: pass",
        "nodejs": "for (const end = performance.now() + 1; performance.now() < end; );",
    },
    "waits for 5 ms": {
        "python": "time.sleep(0.005)",
        "nodejs": "await new Promise((resolve) => setTimeout(resolve, 5));",
    },
}


def compare(trial: Trial, language: Language, number: int, work: str) -> Row:
    function_core, load_core = two_cores()
    runtime = language.runtime
    node = Node(trial.scratch / f"{runtime}-{number}", "--io-threads", 1)
    with on_cores(function_core), node:
        environment = add_environment(node, language)
        contenders = {}
        for name, log in {"logging": LOG[runtime], "silent": ""}.items():
            code = CODE[runtime].format(work=WORK[work][runtime], log=log)
            limits = {"concurrency": 1, "requestsPerPod": CONNECTIONS}
            path = add_function(node, name, environment, code, **limits)
            node.get(path).ok()
            contenders[name] = partial(wrk.run, node.url + path, CONNECTIONS, trial.seconds)
        settle(node, environment)
        pin(node.pid, load_core)
        with on_cores(load_core):
            interleave(1, contenders)  # For the compilers of Node.js to warm up.
            loads = interleave(trial.rounds, contenders)
        log_path = f"/admin/logs/{NAMESPACE}/logging"
        if LINE not in node.api.request("GET", f"{log_path}?tail=1").ok().text:
            raise RuntimeError("the function's lines are not in its log")
        # A node that drops lines would seem to keep up.
        losses = node.api.request("GET", f"{log_path}?grep=^troupe:").ok().text.splitlines()
    loud, silent = ([load.per_second for load in loads[name]] for name in contenders)
    return Row(
        f"{language.title} calls/s of a function that logs a line and {work}, "
        "as a share of a silent one's",
        ratios(loud, silent),
        Target("≥", 0.9),
        errors=len(losses) + sum(load.errors for taken in loads.values() for load in taken),
        detail=f"{median(loud):,.0f} against {median(silent):,.0f}",
    )


def measure(trial: Trial) -> Iterator[Row]:
    for language in LANGUAGES:
        for number, work in enumerate(WORK):
            yield compare(trial, language, number, work)
