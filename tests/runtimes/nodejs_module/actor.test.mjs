// Keyed functions on the stand-in.

import assert from "node:assert/strict";
import { test } from "node:test";
import { actor, call, publish, send, signal, workflow } from "troupe";
import { withTurns } from "troupe/server";
import { Node } from "troupe/testing";

const START = new Date("2030-01-01T00:00:00Z");

/** Gives a node with the keyed function `f`, and a way to run any code as a turn of it. */
function keyed(options) {
  const node = new Node({ now: START });
  let current;
  node.function("f", () => current(), { keyed: true, format: "payload", ...options });
  async function turn(code, key = "k") {
    current = code;
    return (await node.call("f", undefined, { key })).json();
  }
  return { node, turn };
}

async function count() {
  const n = (await actor.state.get("n", 0)) + 1;
  await new Promise(setImmediate);
  actor.state.set("n", n);
  return n;
}

test("a key's turns run one at a time, and keys are apart", async () => {
  const { node, turn } = keyed();
  const counts = await Promise.all(["a", "a", "b", "a"].map((key) => turn(count, key)));
  assert.deepEqual(counts, [1, 2, 1, 3]);
  assert.deepEqual(node.state("f", "a"), { n: 3 });
  await assert.rejects(node.call("f"), { code: "bad_request" });
});

test("a turn reads its own changes, as copies and in the order of the names' bytes", async () => {
  const { node, turn } = keyed();
  const { state } = actor;
  await turn(() =>
    ["10", "9", "😀", "\uffee", "__proto__"].forEach((name) => state.set(name, [1])),
  );
  await turn(async () => {
    state.delete("9");
    state.set("big", 2n ** 70n);
    (await state.get("10")).push(2);
    assert.deepEqual(await state.keys(), ["10", "__proto__", "big", "\uffee", "😀"]);
    assert.deepEqual(await state.entries("1"), [["10", [1]]]);
    assert.deepEqual([await state.get("9"), await state.get("toString", 0)], [undefined, 0]);
  });
  await turn(async () => {
    assert.equal(await state.get("big"), 2n ** 70n);
    state.set("gone", 1);
    state.clear();
    state.set("kept", "\\ud800");
    state.set("kept", null);
    assert.deepEqual([await state.get("10"), await state.get("kept", 0)], [undefined, null]);
  });
  assert.deepEqual(node.state("f", "k"), { kept: null });
});

test("what cannot be stored throws where it is set, with the field's name", async () => {
  const { node, turn } = keyed();
  const circle = {};
  circle.self = circle;
  await turn(() => {
    for (const value of [undefined, NaN, { a: new Map() }, circle, Promise.resolve(), "😀"[0]])
      assert.throws(() => actor.state.set("cart", value), /^TypeError: field 'cart': /);
    for (const name of ["", 1, "a\n", "é".repeat(513)])
      assert.throws(() => actor.state.set(name, 1), /a field's name must be/);
    assert.throws(() => actor.state.set("cart", "é".repeat(2 ** 19)), /field 'cart' has 1048578/);
    const large = "x".repeat(1_000_000);
    for (const name of "aaaabcd") actor.state.set(name, large);
    assert.throws(() => actor.state.set("e", large), /field 'e': .* exceed 4 MiB/);
    assert.throws(() => actor.setAlarm("367d"), /more than 366 days ahead/);
    assert.throws(() => actor.setAlarm("soon"), /text such as '90s'/);
  });
  assert.deepEqual(Object.keys(node.state("f", "k")), [..."abcd"]);
});

test("sends, events and signals happen only if the turn commits", async () => {
  const { node, turn } = keyed();
  node.mock("mailer");
  node.workflow("order", () => workflow.waitFor("paid"));
  const run = await node.start("order", null, { id: "7" });
  async function act() {
    actor.state.set("n", 1);
    const receipt = await send("mailer", { to: "ada" }, { delay: "1m30s", query: { a: 1 } });
    assert.throws(() => receipt.id, { code: "in_turn" });
    await assert.rejects(receipt.result(), { code: "in_turn" });
    assert.equal(await publish("orders", [1]), undefined);
    await signal("order", "7", "paid", 5);
  }
  const failure = new Error("no");
  const failing = turn(() => act().then(() => Promise.reject(failure)));
  await assert.rejects(failing, { code: "function_status", cause: failure });
  assert.deepEqual([node.state("f", "k"), node.sent(), node.events("orders")], [{}, [], []]);
  assert.equal(run.state, "waiting");

  await turn(act);
  assert.deepEqual([run.output, node.events("orders")[0].json()], [5, [1]]);
  assert.deepEqual([node.sent("mailer")[0].dueAt - START, node.calls("mailer")], [90_000, []]);
  await node.advance(90);
  const [mail] = node.calls("mailer");
  assert.deepEqual([mail.path, mail.json()], ["/?a=1", { to: "ada" }]);
});

test("a send to nobody fails the turn", async () => {
  const { node, turn } = keyed();
  const sending = turn(() => (actor.state.set("n", 1), send("nobody")));
  await assert.rejects(sending, { code: "turn_failed", message: /no function 'nobody'/ });
  assert.deepEqual(node.state("f", "k"), {});
});

test("an alarm is replaced or cancelled, and holds off the key's expiry", async () => {
  const rung = [];
  const { node, turn } = keyed({
    alarm: () => rung.push([actor.key, actor.alarm, node.now - START]),
  });
  await turn(() => actor.setAlarm(10));
  await turn(() => {
    assert.equal(actor.alarm - START, 10_000);
    actor.setAlarm(new Date(+START + 20_000));
    actor.state.set("n", 1);
    actor.expireIn(5);
  });
  await turn(() => actor.setAlarm(1), "other");
  await turn(() => actor.cancelAlarm(), "other");
  await node.advance(19);
  assert.deepEqual(
    [rung, node.state("f", "k"), node.alarm("f", "k") - START],
    [[], { n: 1 }, 20_000],
  );
  await node.advance("1h");
  assert.deepEqual([rung, node.state("f", "k")], [[["k", undefined, 20_000]], {}]);
});

test("an alarm that fails is not missed", async () => {
  const { node, turn } = keyed();
  await turn(() => actor.setAlarm(1));
  await assert.rejects(node.advance(1), /alarm of 'f\/k': .*has no alarm\(\)/);
});

test("a cycle of calls is named, and an idempotency key stops a repeat", async () => {
  const node = new Node();
  const pass = ([key, ...rest]) => key && call("plain", rest, { query: { key } });
  node.function("f", pass, { keyed: true, format: "payload" });
  const errors = [];
  node.function("plain", async ({ request: { body, query } }) => {
    await call("f", body, query).catch((error) => errors.push(error));
    return { status: 204 };
  });
  await node.call("f", ["b", "a"], { key: "a" });
  assert.equal(errors[0].code, "call_cycle");
  assert.match(errors[0].message, /f\/a -> f\/b -> f\/a/);

  node.function("counter", count, { keyed: true, format: "payload" });
  for (const idempotencyKey of "aab") await node.call("counter", 0, { key: "k", idempotencyKey });
  assert.deepEqual(node.state("counter", "k"), { n: 2 });
  for (const [payload, key] of ["0l", "1k"]) {
    const reuse = node.call("counter", Number(payload), { key, idempotencyKey: "a" });
    await assert.rejects(reuse, { code: "key_reused" });
  }
});

test("a stored call commits only if it succeeds", async () => {
  for (const status of [303, 404]) {
    const node = new Node();
    node.function("f", async () => ({ status, body: await count() }), { keyed: true });
    await assert.rejects(node.send("f", 0, { key: "k" }), /stored call to 'f'/);
    assert.deepEqual(node.state("f", "k"), {});
  }
});

test("each format has the turn, which ends with the answer's head", async () => {
  let late;
  function listener(request, response) {
    request.resume().on("end", async () => {
      response.end(String(await count()));
      late = await count().catch((error) => error.code);
    });
  }
  const formats = {
    fission: async () => ({ status: 200, body: String(await count()) }),
    fetch: { fetch: async () => Response.json(await count()) },
    "node-http": withTurns(listener),
  };
  const node = new Node();
  for (const [format, handler] of Object.entries(formats)) {
    node.function(format, { default: handler }, { keyed: true, format });
    assert.equal((await node.call(format, [1], { key: "k" })).json(), 1);
    assert.deepEqual(node.state(format, "k"), { n: 1 });
  }
  assert.equal(late, "turn_ended");
});

test("a plain function gets receipts, and no actor", async () => {
  const node = new Node();
  node.workflow("double", (n) => 2 * n);
  node.mock("plain", async () => {
    assert.throws(() => actor.key, { code: "not_configured", message: /--key-from/ });
    await assert.rejects(workflow.sleep(1), { code: "not_configured", message: /--workflow/ });
    const [soon, late] = [
      await send("double", 4, { key: "a" }),
      await send("plain", 0, { delay: 9 }),
    ];
    return [soon.runId, (await soon.result()).json(), await late.done(), await late.cancel()];
  });
  assert.deepEqual((await node.call("plain")).json(), ["a", 8, false, "cancelled"]);
});
