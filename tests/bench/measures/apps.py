"""An app in Troupe's runtime, against the same app under its own server as a `server` function.

So both are behind the router and in the sandbox. `troupe deploy` makes both, with its defaults.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from statistics import median

from bench import wrk
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness.framework_index import FrameworkIndex
from harness.node import Node
from harness.projects import write_files

# Fewer than an app's slots, so that one worker serves them all.
CONNECTIONS = 32
HANDLERS = {"empty": "is empty", "compute": "computes", "wait": "waits 10 ms"}

STARLETTE_APP = """
import asyncio

from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

async def empty(request):
    return PlainTextResponse("hello")

async def compute(request):
    return PlainTextResponse(str(sum(n * n % 7 for n in range(10_000))))

async def wait(request):
    await asyncio.sleep(0.01)
    return PlainTextResponse("hello")

app = Starlette(routes=[Route(f"/{each.__name__}", each) for each in (empty, compute, wait)])
"""

HONO_APP = """
import { setTimeout } from "node:timers/promises";
import { Hono } from "hono";

const app = new Hono();
app.get("/empty", (c) => c.text("hello"));
app.get("/compute", (c) => {
  let sum = 0;
  for (let n = 0; n < 100_000; n++) sum += (n * n) % 7;
  return c.text(String(sum));
});
app.get("/wait", async (c) => c.text(await setTimeout(10, "hello")));
export default app;
"""

HONO_SERVER = """
import { serve } from "@hono/node-server";
import app from "./app.mjs";

serve({ fetch: app.fetch, hostname: process.env.HOST, port: Number(process.env.PORT) });
"""


@dataclass(frozen=True)
class Contest:
    handler: str
    entry: str
    peer: str
    peer_command: str
    files: Mapping[str, str]


CONTESTS = (
    Contest(
        handler="asgi",
        entry="main:app",
        peer="uvicorn",
        peer_command="python -m uvicorn main:app --host $HOST --port $PORT"
        " --http httptools --loop uvloop --no-access-log",
        files={
            "main.py": STARLETTE_APP,
            "requirements.txt": "starlette\nuvicorn\nhttptools\nuvloop\n",
        },
    ),
    Contest(
        handler="fetch",
        entry="app.mjs",
        peer="Hono's server",
        peer_command="node server.mjs",
        files={
            "app.mjs": HONO_APP,
            "server.mjs": HONO_SERVER,
            "package.json": json.dumps({"dependencies": {"hono": "*", "@hono/node-server": "*"}}),
        },
    ),
)


def compare(trial: Trial, contest: Contest) -> Iterator[Row]:
    folder = write_files(trial.scratch / contest.handler, contest.files)
    sides = {
        "ours": ["--handler", contest.handler, "--entrypoint", contest.entry],
        "peer": ["--run", contest.peer_command],
    }
    with FrameworkIndex() as index, Node(trial.scratch / f"{contest.handler}-node") as node:
        for side, flags in sides.items():
            place = ["--name", side, "--prefix", f"/{side}"]
            node.cli("deploy", folder, *place, *flags, *index.builder_flags)
        for path, title in HANDLERS.items():
            contenders = {
                side: partial(wrk.run, f"{node.url}/{side}/{path}", CONNECTIONS, trial.seconds)
                for side in sides
            }
            interleave(1, contenders)  # For workers to start, and for compilers to warm up.
            loads = interleave(trial.rounds, contenders)
            ours, peer = ([load.per_second for load in loads[side]] for side in sides)
            yield Row(
                f"`{contest.handler}` calls/s against {contest.peer}, if the handler {title}",
                ratios(ours, peer),
                Target("≥", 0.9),
                errors=sum(load.errors for side in sides for load in loads[side]),
                detail=f"{median(ours):,.0f} against {median(peer):,.0f}",
            )


def measure(trial: Trial) -> Iterator[Row]:
    for contest in CONTESTS:
        yield from compare(trial, contest)
