// Tests the cart with no node. Install the troupe module, and run `node --test` in this folder.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Node } from "troupe/testing";
import * as cart from "./cart.mjs";

function setUp() {
  const node = new Node();
  node.function("cart", cart, { keyed: true });
  node.mock("remind");
  return node;
}

test("each key has its own cart", async () => {
  const node = setUp();
  await node.call("cart", { item: "tea" }, { key: "ada" });
  await node.call("cart", { item: "jam" }, { key: "bob" });
  const answer = await node.call("cart", { item: "tea" }, { key: "ada" });

  assert.deepEqual(answer.json(), { items: { tea: 2 } });
  assert.deepEqual(node.state("cart", "bob"), { items: { jam: 1 } });
});

test("a request without an item is refused", async () => {
  const node = setUp();
  await assert.rejects(node.call("cart", {}, { key: "ada" }), /answered 400/);
  assert.deepEqual(node.state("cart", "ada"), {});
});

test("the reminder comes an hour after the last item", async () => {
  const node = setUp();
  await node.call("cart", { item: "tea" }, { key: "ada" });
  await node.advance("59m");
  await node.call("cart", { item: "jam" }, { key: "ada" });
  await node.advance("59m");
  assert.deepEqual(node.calls("remind"), []);

  await node.advance("1m");
  const reminders = node.calls("remind").map((call) => call.json());
  assert.deepEqual(reminders, [{ cart: "ada", items: { tea: 1, jam: 1 } }]);
});

test("an abandoned cart expires", async () => {
  const node = setUp();
  await node.call("cart", { item: "tea" }, { key: "ada" });
  await node.advance("31d");
  assert.deepEqual(node.state("cart", "ada"), {});
});

test("an emptied cart sends no reminder", async () => {
  const node = setUp();
  await node.call("cart", { item: "tea" }, { key: "ada" });
  await node.call("cart", undefined, { key: "ada", method: "DELETE" });
  await node.advance("2h");
  assert.deepEqual(node.calls("remind"), []);
});
