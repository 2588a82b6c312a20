// Counts down from ?from=N in server-sent events, one a second.

import { Readable } from "node:stream";
import { setTimeout } from "node:timers/promises";

/** @param {{request: import("express").Request}} context */
export default function countdown({ request }) {
  const body = Readable.from(events(Number(request.query.from ?? 10)));
  return { status: 200, body, headers: { "Content-Type": "text/event-stream" } };
}

/** @param {number} start */
async function* events(start) {
  for (let number = start; number > 0; number--) {
    yield `data: ${number}\n\n`;
    await setTimeout(1000);
  }
  yield "data: liftoff\n\n";
}
