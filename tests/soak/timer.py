"""A timer must fire once for each slot, except that a restart may cost slots."""

import itertools
import json
import time
from datetime import datetime

from harness.witness import Gate
from soak.run import Run

INTERVAL = 2
# A slot's call may wait this long for its function to load, and so meet a later restart.
LATENESS = 2 * INTERVAL


def check_slots(run: Run, calls: Gate, began: float) -> None:
    slots = [_slot_of(visit.note) for visit in calls.visits]
    run.counts["timer slots"] = len(slots)
    for earlier, later in itertools.pairwise(slots):
        if later <= earlier:
            run.find(f"the timer fired its slot at {later - began:.1f} s twice, or out of order")
    for earlier, later in itertools.pairwise([began, *slots, time.time() - LATENESS]):
        if later - earlier > 1.9 * INTERVAL and not run.was_disturbed(earlier, later):
            run.find(f"the timer missed a slot after {earlier - began:.1f} s, outside any restart")


def _slot_of(report: str) -> float:
    _, _, headers, _ = json.loads(report)
    return datetime.fromisoformat(dict(headers)["X-Troupe-Scheduled-Time"]).timestamp()
