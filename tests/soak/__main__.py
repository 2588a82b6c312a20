"""Sets the soak up, runs it, and prints what it did and found."""

import argparse
import random
import shutil
import socket
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from harness import resources
from harness.node import Node
from harness.space import Function, Space
from harness.witness import Witness
from soak import timer
from soak.author import Author
from soak.caller import Caller
from soak.faults import Faults
from soak.gauges import Gauges
from soak.programs import Program
from soak.run import Run

# Seconds between the calls of each of a function's callers. A script is a process for each call.
PAUSES = {"python": 0.06, "nodejs": 0.06, "binary": 0.4}
CALLERS = 2
# A run without one of these has not shown what it claims.
EXPECTED = (
    *(f"answers from {language}" for language in PAUSES),
    *("updates", "functions created and deleted", "timer slots"),
    *("killed workers", "restarts by SIGTERM", "restarts by SIGKILL"),
)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def soak(run: Run, node: Node, witness: Witness) -> None:
    space = Space(node, "soak")
    programs = [Program(language, language) for language in PAUSES]
    author = Author(run, space, programs)
    for program in programs:
        space.environments.create(resources.environment(program.language, poolsize=1))
        author.deploy(program)

    timer_calls = witness.counter()
    space.environments.create(resources.environment("puppet"))
    author.deploy(Program("timed", "puppet"), resources.puppet(call_gate=timer_calls))
    space.timers.create(resources.timer("tick", f"@every {timer.INTERVAL}s", "timed"))
    timer_began = time.time()

    for program in programs:
        for number in range(CALLERS):
            caller = Caller(run, node.url, f"{program.name} {number}")
            run.repeat(partial(caller.call, program), PAUSES[program.language])
    run.repeat(author.step, 0.1)
    faults = Faults(run, node, [Function(space, program.name) for program in programs])
    run.repeat(faults.step, min(10, run.seconds / 15))
    gauges = Gauges(run, node)
    run.repeat(gauges.sample, 0.5)
    run.wait()

    if run.findings:
        return
    author.audit()
    timer.check_slots(run, timer_calls, timer_began)
    gauges.check()
    for what in EXPECTED:
        if not run.counts[what]:
            run.find(f"the run had no {what}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", add_help=False)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("flags", nargs="*")
    options = parser.parse_args()
    if options.minutes < 1:
        parser.error("--minutes must be at least 1, for every kind of fault to happen")

    folder = Path(tempfile.mkdtemp(prefix="troupe-soak-"))
    print(f"Soaking for {options.minutes:g} min with --seed {options.seed} in {folder}", flush=True)
    # The same ports after each restart, as a service has.
    listeners = ("--listen", free_address(), "--admin-listen", free_address())
    node = Node(folder / "data", *listeners, "--prune-after", "10s", *options.flags)
    run = Run(options.minutes * 60, options.seed)
    try:
        with closing(Witness(node.witness_host)) as witness, node:
            soak(run, node, witness)
    finally:
        (folder / "node.log").write_text(node.log())
        for what, count in sorted(run.counts.items()):
            print(f"{count:8} {what}")
        for finding in run.findings:
            print(f"FAILED {finding}")
    if run.findings:
        print(f"The node's log and data are in {folder}")
        return 1
    shutil.rmtree(folder)
    print("Passed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
