// A shopping cart for each key. One that is left for an hour sends its owner a reminder.

import { actor, send } from "troupe";

/** @param {{request: import("express").Request}} context */
export default async function ({ request }) {
  if (request.method === "POST") {
    const item = request.body?.item;
    if (typeof item !== "string")
      return { status: 400, body: { error: 'send application/json such as {"item": "tea"}' } };
    // A key has one call at a time, so no other can come between this read and this write.
    const items = await actor.state.get("items");
    const counts = new Map(Object.entries(items ?? {}));
    counts.set(item, (counts.get(item) ?? 0) + 1);
    actor.state.set("items", Object.fromEntries(counts));
    actor.setAlarm("1h");
  } else if (request.method === "DELETE") {
    actor.state.clear();
    actor.cancelAlarm();
  }
  return { status: 200, body: { items: await actor.state.get("items", {}) } };
}

export async function alarm() {
  await send("remind", { cart: actor.key, items: await actor.state.get("items") });
  actor.expireIn("30d");
}
