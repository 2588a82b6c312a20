// Workflows on the stand-in. The test runner fails any test that leaves a rejection unhandled.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Cancelled, PermanentError, StepError, actor, call, send, workflow } from "troupe";
import { Node } from "troupe/testing";

const { child, sleep, step, waitFor } = workflow;

/** `act(name)` is a step that is logged in `ran`, and fails while its name is in `broken`. */
function setUp(main, ...failing) {
  const node = new Node({ now: new Date(0) });
  const [ran, broken] = [[], new Set(failing)];
  const act = (name) =>
    step(name, () => {
      ran.push(name);
      if (broken.has(name)) throw new PermanentError("no");
      return name;
    });
  const deploy = (code, name = "w") => node.workflow(name, (input) => code(act, input));
  deploy(main);
  return { node, ran, broken, deploy, start: (input) => node.start("w", input, { id: "r" }) };
}

const statesOf = (run) => run.steps.map(({ name, state }) => `${name} ${state}`);

test("a finished step never runs again, and a pause runs no catch or finally", async () => {
  const seen = [];
  const { node, ran, start } = setUp(async (act, input) => {
    try {
      seen.push(await step("first", () => ({ at: new Date(0), n: 2n ** 70n })));
      await act("a");
      await sleep("1d");
      return [input, workflow.id, await step("nothing", () => {})];
    } finally {
      await act("last");
    }
  });
  const run = await start(5);
  assert.deepEqual([run.state, ran], ["waiting", ["a"]]);
  await node.advance("1d");
  assert.deepEqual(
    [run.output, ran],
    [
      [5, "r", null],
      ["a", "last"],
    ],
  );
  assert.deepEqual(seen, Array(2).fill({ at: "1970-01-01T00:00:00.000Z", n: 2n ** 70n }));
  assert.deepEqual((await start(6)).output, [5, "r", null]);
});

test("a step's attempts have growing pauses and one key, and only the last one's sends count", async () => {
  const [times, keys] = [[], new Set()];
  const { node, start } = setUp(async () => {
    await step("flaky", async () => {
      keys.add(workflow.stepKey);
      await send("mailer", times.push(+node.now));
      if (times.length < 4) throw new Error("not yet");
    });
    return step("other", () => keys.add(workflow.stepKey).size);
  });
  node.mock("mailer");
  const run = await start();
  assert.deepEqual([run.steps[0].error, run.steps[0].until], ["Error: not yet", 1000]);
  await node.advance(60);
  assert.deepEqual([times, run.output, run.steps[0].error], [[0, 1000, 3000, 7000], 2, undefined]);
  assert.deepEqual(
    node.calls("mailer").map(({ text }) => text),
    ["4"],
  );
});

test("a step's failure is the same on replay, and fails the run with its place", async () => {
  class Declined extends Error {}
  const caught = [];
  const { node, start } = setUp(async () => {
    const fail = () => Promise.reject(new Declined("no"));
    const error = await step("charge", fail, { retries: 1, backoff: 0 }).catch((error) => error);
    caught.push([error instanceof StepError, error.step, error.attempts, error.error]);
    await sleep(1);
    throw error;
  });
  const run = await start();
  await node.advance(1);
  assert.deepEqual(caught, Array(2).fill([true, "charge", 2, "Declined: no"]));
  assert.match(
    run.cause,
    /^workflow.test.mjs:\d+: step 'charge' failed after 2 attempts: Declined: no$/,
  );
});

test("signals are kept, each is read once, and a wait can time out", async () => {
  const { node, start } = setUp(async () => {
    await sleep(1);
    const early = await Promise.all([waitFor("a"), waitFor("a", { timeout: 5 })]);
    return [...early, await waitFor("a", { timeout: 5, default: "none" }), await waitFor("b")];
  });
  const run = await start();
  for (const [name, value] of ["a1", "b2", "a3"]) await run.signal(name, value);
  await node.advance(5.999);
  assert.equal(run.state, "waiting");
  await node.advance(0.001);
  assert.deepEqual([run.output, run.steps[3].timedOut], [["1", "3", "none", "2"], true]);
  await assert.rejects(run.signal("a"), { code: "conflict" });
});

test("ends are shown in their first order on each replay", async () => {
  const orders = [];
  const { node, start } = setUp(async () => {
    const order = [];
    const fast = Promise.resolve().then(() => step("fast", () => "fast"));
    const slow = step("slow", () => fast.then(() => "slow"));
    const all = [waitFor("go"), sleep(2).then(() => "sleep"), slow, fast];
    for (const one of all) one.then((name) => order.push(name));
    const winner = await Promise.race(all);
    await Promise.allSettled(all);
    orders.push([winner, ...order]);
    await sleep(1);
  });
  const run = await start();
  await node.advance(2);
  await run.signal("go", "signal");
  await node.advance(1);
  assert.deepEqual(orders, Array(2).fill(["fast", "fast", "slow", "sleep", "signal"]));
});

test("a sleep wins against a step that hangs, and a race's losers are closed", async () => {
  let release;
  const { start } = setUp(async () => {
    const hanging = step("hangs", () => new Promise((resolve) => (release = resolve)));
    const winner = await Promise.race([hanging, waitFor("never"), sleep(0.001).then(() => "late")]);
    release();
    step("unawaited", () => {});
    return winner;
  });
  const run = await start();
  assert.equal(run.output, "late");
  const states = ["hangs succeeded", "never cancelled", "sleep succeeded", "unawaited succeeded"];
  assert.deepEqual(statesOf(run), states);
});

test("a cancel reaches each branch once, and all clean-up ends before the run does", async () => {
  const { node, ran, deploy, start } = setUp(async (act) => {
    await act("charge");
    async function branch() {
      try {
        await child("inner");
      } catch (error) {
        await sleep(10);
        await act(error instanceof Cancelled ? "refund" : "wrong");
        throw error;
      }
    }
    await Promise.all([waitFor("never"), branch(), sleep("1d")]);
  });
  deploy((act) => waitFor("never").finally(() => act("undo")), "inner");
  const run = await start();
  await run.cancel();
  await run.cancel();
  assert.deepEqual([run.state, ran], ["waiting", ["charge", "undo"]]);
  await node.advance(10);
  assert.deepEqual([run.state, ran], ["cancelled", ["charge", "undo", "refund"]]);
  assert.equal(node.run("inner", run.steps[2].child).state, "cancelled");
});

test("clean-up that fails is retried without a second cancel", async () => {
  const { ran, broken, start } = setUp((act) => sleep(9).finally(() => act("refund")), "refund");
  const run = await start();
  await run.cancel();
  assert.match(run.cause, /step 'refund' failed/);
  broken.clear();
  await run.retry();
  assert.deepEqual([run.state, ran], ["cancelled", ["refund", "refund"]]);
});

test("a retry redoes the failed step and its clean-up, and no failure that was handled", async () => {
  const { ran, broken, start } = setUp(
    async (act) => {
      await act("optional").catch(() => {});
      await act("charge");
      try {
        await act("ship");
      } catch (cause) {
        await act(`notify ${await waitFor("who")}`);
        throw new Error("not shipped", { cause });
      }
      return act(`notify ${await waitFor("who")}`);
    },
    ...["optional", "ship"],
  );
  const run = await start();
  await run.signal("who", "ada");
  assert.match(run.cause, /^workflow.test.mjs:\d+: Error: not shipped$/);
  await run.retry();
  broken.clear();
  await run.retry();
  const attempts = Array(3).fill(["ship", "notify ada"]).flat();
  assert.deepEqual([run.output, ran], ["notify ada", ["optional", "charge", ...attempts]]);
});

test("a retry keeps other branches' steps, also those that began after the failure", async () => {
  const { ran, broken, start } = setUp(
    async (act) => {
      const branches = [..."abc"].map((item) => act(`${item}1`).then(() => act(`${item}2`)));
      const ends = await Promise.allSettled(branches);
      await act("report");
      const failure = ends.find(({ reason }) => reason);
      if (failure) throw failure.reason;
    },
    ...["a1", "c2"],
  );
  const run = await start();
  assert.deepEqual(ran.splice(0), ["a1", "b1", "c1", "b2", "c2", "report"]);
  broken.clear();
  await run.retry();
  assert.deepEqual([run.state, ran], ["succeeded", ["a1", "c2", "a2", "report"]]);
});

test("a retry gives no step the result of another of the same name", async () => {
  let isBroken = true;
  const { start } = setUp(async () => {
    const [items, results, errors] = [[1, 2, 3, 4, 5], {}, []];
    async function work() {
      for (let item; (item = items.shift());) {
        const square = () => (isBroken && item === 1 ? Promise.reject(new Error()) : item * item);
        results[item] = await step("square", square, { retries: 0 }).catch((e) => errors.push(e));
      }
    }
    await Promise.all([work(), work()]);
    if (errors.length > 0) throw new AggregateError(errors);
    return Object.values(results);
  });
  const run = await start();
  isBroken = false;
  await run.retry();
  assert.deepEqual(run.output, [1, 4, 9, 16, 25]);
});

test("a retry resumes a failed child, and replaces a cancelled one", async () => {
  const { node, ran, broken, deploy, start } = setUp(() => child("inner", 2), "b");
  deploy(async (act, n) => [await act("a"), await act("b"), n * (await waitFor("n"))], "inner");
  const run = await start();
  assert.match(run.cause, /^child 'inner' \(run 'r\.1\.\w{8}'\) failed: .*step 'b' failed/);
  broken.clear();
  await run.retry();
  assert.deepEqual(ran, ["a", "b", "b"]);
  await node.run("inner", run.steps[0].child).cancel();
  assert.match(run.cause, /was cancelled$/);
  await run.retry();
  await node.run("inner", run.steps[0].child).signal("n", 3);
  assert.deepEqual(run.output, ["a", "b", 6]);
});

test("a retry resumes the replacement of a cancelled child", async () => {
  const { node, ran, broken, deploy, start } = setUp(() => child("inner"), "b");
  deploy(async (act) => [await sleep(1), await act("a"), await act("b")], "inner");
  const run = await start();
  await node.run("inner", run.steps[0].child).cancel();
  await run.retry();
  await node.advance(1);
  broken.clear();
  await run.retry();
  assert.deepEqual([run.state, ran], ["succeeded", ["a", "b", "b"]]);
});

test("another path on replay fails the run unseen by the code, and keeps the history", async () => {
  const original = (act) => act("a").then(() => act("b").then(() => waitFor("go")));
  const { ran, deploy, start } = setUp(original);
  const run = await start();
  deploy((act) => act("a").then(() => sleep(1).catch(() => act("swallowed"))));
  await run.signal("go", 1);
  assert.match(run.cause, /^workflow.test.mjs:\d+: .* step 2 was step 'b', and is now sleep\. /);
  deploy((act) => act("a"));
  await run.retry();
  assert.match(run.cause, /step 2 was step 'b', and the code now ends before it\. /);
  deploy(original);
  await run.retry();
  assert.deepEqual([run.output, ran], [1, ["a", "b"]]);
});

test("a send outside a step is one of its own, and mistakes are refused", async () => {
  const { node, start } = setUp(async () => {
    await send("mailer", 1);
    await step("mail", () => send("mailer", 2));
    await sleep(1);
    await assert.rejects(call("mailer"), { code: "outside_step" });
    assert.throws(() => workflow.stepKey, { code: "outside_step" });
    assert.throws(() => actor.key, { code: "not_configured" });
    await assert.rejects(step("a", Promise.resolve()), /needs a function/);
    await assert.rejects(step("a", Number, { retry: 1 }), /no option 'retry'/);
    await assert.rejects(waitFor("a", 60), /an object of options/);
    await assert.rejects(sleep(-1), /seconds from 0/);
    for (const [work, error] of [
      [() => sleep(1), /cannot hold an operation/],
      [() => new Set(), /its result: the Set has no JSON form/],
      [() => "x".repeat(2 ** 20), /its result has \d+ bytes/],
    ])
      await assert.rejects(step("a", work), { attempts: 1, error });
    await step("lost", () => send("nobody")).catch(() => {});
  });
  node.mock("mailer");
  const run = await start();
  await node.advance(1);
  assert.match(run.cause, /^step 'lost' cannot be stored: .*no function 'nobody'/);
  assert.deepEqual([run.steps[0].name, node.calls("mailer").length], ["send mailer", 2]);
});

test("history is bounded, and large changes take several commits", async () => {
  const { deploy, node, start } = setUp(() => Promise.all(Array(10_001).fill(1).map(sleep)));
  assert.match((await start()).cause, /a run may have 10000 steps/);
  deploy(async () => {
    const large = [..."abcdef"].map((name) => step(name, () => name.repeat(1_000_000)));
    return (await Promise.all(large)).join("").length;
  });
  assert.equal((await node.start("w")).output, 6_000_000);
});
