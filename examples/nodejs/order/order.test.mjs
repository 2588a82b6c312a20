// Tests the order with no node. Install the troupe module, and run `node --test` in this folder.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Node } from "troupe/testing";
import order from "./order.mjs";

async function setUp({ isInStock = true } = {}) {
  const node = new Node();
  node.workflow("order", order);
  node.mock("shop", ({ action }) => {
    if (action === "ship" && !isInStock) throw new Error("out of stock");
    return { id: `${action}-1` };
  });
  const run = await node.start("order", { item: "tea", amount: 12 });
  const actions = () => node.calls("shop").map((call) => call.json().action);
  return { node, run, actions };
}

test("an approved order is shipped", async () => {
  const { run, actions } = await setUp();
  assert.deepEqual([run.state, actions()], ["waiting", ["charge"]]);
  await run.signal("approved", true);
  assert.deepEqual(run.output, { state: "shipped", parcel: "ship-1" });
  assert.deepEqual(actions(), ["charge", "ship"]);
});

test("an order that nobody approves is refunded after a day", async () => {
  const { node, run } = await setUp();
  await node.advance("23h");
  assert.equal(run.state, "waiting");
  await node.advance("1h");
  assert.deepEqual(run.output, { state: "refunded" });
  assert.equal(node.calls("shop")[1].json().subject, "charge-1");
});

test("an order that cannot be shipped is refunded", async () => {
  const { node, run, actions } = await setUp({ isInStock: false });
  await run.signal("approved", true);
  await node.advance("1m");
  assert.deepEqual(actions(), ["charge", "ship", "ship", "ship", "ship", "refund"]);
  assert.deepEqual(run.output, { state: "refunded" });
});

test("a cancelled order is refunded", async () => {
  const { run, actions } = await setUp();
  await run.cancel();
  assert.deepEqual([run.state, actions()], ["cancelled", ["charge", "refund"]]);
});
