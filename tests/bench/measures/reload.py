"""The time from a save to the new answer in `troupe dev`, against the framework's own reloader.

Each watches its own copy of an app from tests/apps. Only Troupe's failed calls count as errors,
since the others do not promise to answer during a reload.
"""

import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from statistics import median

from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness import apps
from harness.client import request
from harness.framework_index import FrameworkIndex
from harness.projects import Dev
from harness.waiting import PATIENCE, Stopwatch, settles

POLL_SECONDS = 0.005
# `--reload` polls the files instead if watchfiles is missing, so the import makes sure of it.
UVICORN = (
    "python -c 'import watchfiles' &&"
    " exec python -m uvicorn main:app --host $HOST --port $PORT --reload --log-level error"
)
CONTESTS = (
    ("FastAPI", apps.FASTAPI, "uvicorn --reload", UVICORN),
    ("Express", apps.EXPRESS, "node --watch", "exec node --watch server.js >/dev/null"),
)


@dataclass
class Watched:
    app: apps.App
    folder: Path
    url: str
    pause: float
    failed_calls: int = 0

    def answer(self) -> str | None:
        try:
            response = request(self.url, "GET", "/")
        except (ConnectionError, HTTPException):
            return None
        return response.text if response.status == 200 else None

    def milliseconds_to_reload(self) -> float:
        # As between a person's saves. Whatever follows the other side's reload ends meanwhile.
        time.sleep(self.pause)
        edition, stopwatch = secrets.token_hex(8), Stopwatch()
        self.app.edit(self.folder, edition)
        while (answer := self.answer()) != edition:
            self.failed_calls += answer is None
            if stopwatch.seconds > PATIENCE:
                raise TimeoutError(f"the save in {self.folder} was not served")
            time.sleep(POLL_SECONDS)
        return stopwatch.seconds * 1000


def compare(trial: Trial, title: str, app: apps.App, peer: str, command: str) -> Row:
    our_copy, their_copy = (app.copy_to(trial.scratch / app.name / s) for s in ("ours", "peer"))
    with (
        FrameworkIndex() as index,
        Dev(our_copy, **index.variables) as dev,
        apps.serving_by(command, their_copy) as url,
    ):
        ours = Watched(app, our_copy, dev.url, trial.seconds)
        theirs = Watched(app, their_copy, url, trial.seconds)
        for side in (ours, theirs):
            settles(side.answer, apps.FIRST_EDITION)
        contenders = {"ours": ours.milliseconds_to_reload, "peer": theirs.milliseconds_to_reload}
        times = interleave(trial.rounds, contenders)
    return Row(
        f"{title}: from a save to the new answer, as a share of the time of `{peer}`",
        ratios(times["ours"], times["peer"]),
        Target("≤", 0.5),
        errors=ours.failed_calls,
        detail=f"{median(times['ours']):,.0f} against {median(times['peer']):,.0f} ms",
    )


def measure(trial: Trial) -> Iterator[Row]:
    for contest in CONTESTS:
        yield compare(trial, *contest)
